// Gradients are full of transposed matrix products, and (a b)' is b' a', which needs no copy.
#pragma once

#include "ir/graph.h"

namespace keel::compile {

// Before partitioning, which may put a collective between the two ops.
void FoldTransposedProducts(ir::Block& block);

}  // namespace keel::compile
