// The rules of simplification. Each looks at one op whose operands are already simplified, and
// either builds what replaces it or leaves it. What a rule builds is simplified in its turn.
#pragma once

#include <optional>

#include "ir/builder.h"
#include "ir/graph.h"

namespace keel::compile {

using Replacement = std::optional<ir::Values>;

// Ops with an empty operand or result, which no later stage has to think of.
Replacement RemoveEmpty(ir::Builder& builder, const ir::Op& op);

// These give null to leave the op. None changes a result's bits, except in the payload of a NaN.
// Constants, and identities of elementwise ops.
ir::Value* SimplifyArithmetic(ir::Builder& builder, const ir::Op& op);
// Chains of ops that only move data.
ir::Value* SimplifyMovement(ir::Builder& builder, const ir::Op& op);

}  // namespace keel::compile
