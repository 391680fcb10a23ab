// Finds the loops that are better off as one native function: those whose kernels are all too
// small to share among threads.
#pragma once

#include <optional>
#include <vector>

#include "codegen/llvm/native_loop.h"
#include "compile/memory/memory_plan.h"
#include "compile/tile/flow.h"

namespace keel::compile {

struct SmallLoop {
  codegen::NativeLoop loop;
  std::vector<runtime::Slot> buffers;
  runtime::LoopParts parts;
};

std::optional<SmallLoop> AsSmallLoop(const Task& loop, const Flow& flow, const MemoryPlan& memory);

}  // namespace keel::compile
