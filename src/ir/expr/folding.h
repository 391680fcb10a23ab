// Rewrites of one scalar primitive that change no result.
#pragma once

#include "ir/expr/expr.h"

namespace keel::ir {

// A simpler expression with the same value, or an empty one.
Expr Fold(Primitive primitive, ElementType type, Expr a, Expr b, Expr c);

// The value of a constant.
std::optional<double> NumberIn(Expr x);

}  // namespace keel::ir
