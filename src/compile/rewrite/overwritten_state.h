// A scan fills its results with zeros and then writes every row of them.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace keel::compile {

// For each member of a loop's state, the dynamic_update_slice that is its only use, or else null.
std::vector<const ir::Op*> UnreadUpdates(const ir::Op& loop);

// Starts the state that a loop overwrites whole, and never reads, from nothing. Leaves dead ops
// behind.
void DropOverwrittenStarts(ir::Block& program);

}  // namespace keel::compile
