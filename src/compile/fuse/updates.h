// Ops that overwrite an operand, and an order of ops that lets them do so without a copy.
#pragma once

#include <utility>
#include <vector>

#include "ir/graph.h"

namespace keel::compile {

// Pairs of a result and the operand that it starts out as.
std::vector<std::pair<int, int>> UpdatedOperands(const ir::Op& op);

// Moves each such op after the other readers of what it overwrites, where their dependences allow.
// Ops with side effects keep their order. Does the same in loops and branches.
void ReadBeforeUpdating(ir::Block& block);

}  // namespace keel::compile
