// Where slices read only parts of a value, computes only those parts, and so on through whatever
// produces it: the last row of logits takes one row of the product.
#pragma once

#include "ir/graph.h"

namespace keel::compile {

// The program must have no dead ops. Leaves some behind.
void NarrowReads(ir::Block& program);

}  // namespace keel::compile
