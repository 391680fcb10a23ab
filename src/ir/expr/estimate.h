// Values of expressions at compile time, to choose an algorithm by and never as results: their last
// bits may differ from those of generated code.
#pragma once

#include <optional>

#include "ir/expr/expr.h"

namespace keel::ir {

// None if the expression depends on more than constants, or on a primitive that is not known here.
std::optional<double> Estimate(Expr root);

}  // namespace keel::ir
