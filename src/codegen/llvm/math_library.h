// Calls into SLEEF, whose functions are within 1 ulp over their whole range.
#pragma once

#include "codegen/llvm/builder.h"
#include "ir/expr/expr.h"

namespace keel::codegen {

// On any number of lanes. `b` is null for a function of one argument.
Value EmitMathCall(const LlvmBuilder& llvm, ir::MathFunction function, ir::ElementType type,
                   Value a, Value b);

}  // namespace keel::codegen
