// Slices that may collide are applied by one thread. Where many meet in a small target, runs of
// them go to copies of their own, which threads fill side by side and which are then combined.
#pragma once

#include "ir/builder.h"

namespace keel::compile {

// For a scatter whose operands have its combiner's types. Null if it is best left whole.
ir::Value* ScatterInParts(ir::Builder& builder, const ir::Op& scatter);

}  // namespace keel::compile
