// A kernel's combiner is one expression. One with a loop, an array or a value from outside runs as
// the body of a loop over the elements instead, in their order.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace keel::compile {

// For a reduce, a reduce_window or a scatter with such a combiner: a block that computes its
// results from its operands.
std::optional<ir::Block> AsElementLoop(const ir::Op& op);

}  // namespace keel::compile
