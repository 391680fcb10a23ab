// Leaves only ops that have a kernel or a routine, in the forms that those take.
#pragma once

#include "ir/graph.h"

namespace keel::compile {

// Simplifies as it goes, and leaves dead ops behind.
void Lower(ir::Block& program);

}  // namespace keel::compile
