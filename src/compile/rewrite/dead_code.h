// Removes what no result and no effect depends on: ops, results of branches, and state of loops.
#pragma once

#include "ir/graph.h"

namespace keel::compile {

void RemoveDeadCode(ir::Block& program);

}  // namespace keel::compile
