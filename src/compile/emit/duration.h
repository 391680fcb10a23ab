// Rough times on one core, which decide what is too small for threads and when a loop pauses.
#pragma once

#include <cstdint>

#include "compile/memory/memory_plan.h"
#include "compile/tile/flow.h"

namespace keel::compile {

struct Duration {
  int64_t nanoseconds = 0;  // Counts one iteration of a loop with no known bound.
  bool is_bounded = true;
};

Duration DurationOf(const Tasks& tasks, const Flow& flow, const MemoryPlan& memory);
Duration DurationOf(const Task& task, const Flow& flow, const MemoryPlan& memory);

}  // namespace keel::compile
