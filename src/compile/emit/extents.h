// The memory that a task touches.
#pragma once

#include <cstdint>
#include <vector>

#include "compile/memory/memory_plan.h"

namespace keel::compile {

struct Extent {
  runtime::Slot start;
  int64_t end = 0;
  bool is_written = false;

  int64_t bytes() const { return end - start.offset; }
  bool Overlaps(const Extent& other) const {
    return start.space == other.start.space && start.index == other.start.index &&
           start.offset < other.end && other.start.offset < end;
  }
  bool CollidesWith(const Extent& other) const {
    return (is_written || other.is_written) && Overlaps(other);
  }
};
using Extents = std::vector<Extent>;

// One for each touch.
Extents ExtentsOf(const Task& task, const Flow& flow, const MemoryPlan& memory);

}  // namespace keel::compile
