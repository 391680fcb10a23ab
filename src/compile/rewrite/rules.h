// The rewrite rules. Each looks at one op whose operands are already in their final form, and
// either builds what replaces it or leaves it. What a rule builds is rewritten in its turn.
#pragma once

#include <optional>

#include "ir/builder.h"
#include "ir/graph.h"

namespace keel::compile {

using Replacement = std::optional<ir::Values>;

// Ops with an empty operand or result, which no later stage has to think of.
Replacement RemoveEmpty(ir::Builder& builder, const ir::Op& op);

// Constants, identities and chains of ops that only move data. No rule changes a result's bits,
// except in the payload of a NaN.
Replacement SimplifyAlgebra(ir::Builder& builder, const ir::Op& op);

// These bring an op into the form that its kernel or library routine takes. One that is in that
// form carries the attribute kLowered.
inline constexpr const char* kLowered = "lowered";
// On a dot_general or a convolution that the library runs: a ConvolutionRoutine, or 1.
inline constexpr const char* kLibrary = "library";
enum class ConvolutionRoutine : uint8_t { kForward = 1, kKernelGradient };

Replacement LowerDot(ir::Builder& builder, const ir::Op& op, bool in_loop);
Replacement LowerConvolution(ir::Builder& builder, const ir::Op& op);
Replacement LowerReduce(ir::Builder& builder, const ir::Op& op);
Replacement LowerReduceWindow(ir::Builder& builder, const ir::Op& op);
Replacement LowerScatter(ir::Builder& builder, const ir::Op& op);
Replacement LowerSelectAndScatter(ir::Builder& builder, const ir::Op& op);
Replacement LowerSort(ir::Builder& builder, const ir::Op& op);
Replacement LowerTopK(ir::Builder& builder, const ir::Op& op);
Replacement LowerCollective(ir::Builder& builder, const ir::Op& op);
Replacement LowerCustomCall(ir::Builder& builder, const ir::Op& op);

// The inputs of a reduce_window, with its padding and its base dilations applied.
ir::Values PaddedInputs(ir::Builder& builder, const ir::Op& window);
// The slices of `source` that a scatter into it would meet. One out of range is read elsewhere.
ir::Value* GatherLike(ir::Builder& builder, const ir::Op& scatter, ir::Value* source);

// A copy of the op, with its regions, on other operands and marked as lowered.
std::unique_ptr<ir::Op> Lowered(const ir::Op& op, ir::Values operands,
                                std::span<const ir::Type> types);

}  // namespace keel::compile
