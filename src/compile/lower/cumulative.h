// Windows that all reach one end of a dimension, which is how JAX and PyTorch/XLA write a prefix
// sum.
#pragma once

#include "compile/lower/lowerings.h"

namespace keel::compile {

// For a reduce_window whose operands have the types of its results: the same in linear time, if its
// windows are of that kind.
Replacement AsCumulative(ir::Builder& builder, const ir::Op& op);

}  // namespace keel::compile
