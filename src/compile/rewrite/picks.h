// Where a gather or a dynamic slice is all that reads a product, multiplies only the rows and
// columns that it picks: the diagonal of a product is a sum over rows. A scatter that is read so
// becomes an update that fusion can see through.
#pragma once

#include "ir/graph.h"

namespace keel::compile {

// Leaves dead ops behind.
void PushPicks(ir::Block& program);

}  // namespace keel::compile
