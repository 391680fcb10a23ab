// Shares a small loop among cores, where its state falls into parts that never meet: the examples
// of a recurrent network's batch, or the members of an ensemble. Each core takes its part through
// all trips, and counts them for itself. No sum changes its order.
#pragma once

#include "codegen/llvm/native_loop.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

// Into as many as its addresses allow, up to `most`. One part is the loop as it was.
runtime::LoopParts CutIntoParts(codegen::NativeLoop& loop, int64_t most);

}  // namespace keel::compile
