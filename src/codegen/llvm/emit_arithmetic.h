// The LLVM instructions for the primitives that compute.
#pragma once

#include <array>

#include "codegen/llvm/builder.h"
#include "ir/expr/expr.h"

namespace keel::codegen {

// `inputs` have one number of lanes, or are null. `input_type` is that of the first.
Value EmitArithmetic(const LlvmBuilder& llvm, const ir::Node& node, ir::ElementType input_type,
                     const std::array<Value, 3>& inputs);

}  // namespace keel::codegen
