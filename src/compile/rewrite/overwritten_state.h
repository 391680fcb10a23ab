// A scan fills its results with zeros and then writes every row of them.
#pragma once

#include "ir/graph.h"

namespace keel::compile {

// Starts the state that a loop overwrites whole, and never reads, from nothing. Leaves dead ops
// behind.
void DropOverwrittenStarts(ir::Block& program);

}  // namespace keel::compile
