// Finds which of the steps before it a step may pass: those with which it shares no memory that
// either writes.
#pragma once

#include <cstdint>
#include <deque>
#include <span>

#include "compile/emit/extents.h"

namespace keel::compile {

class Passing {
 public:
  Passing(const Flow& flow, const MemoryPlan& memory) : flow_(flow), memory_(memory) {}

  // For the next step, which does these tasks: its runtime::Step::may_pass.
  uint32_t Add(std::span<const Task> tasks);
  // The next step passes none, since it can be reached in another way.
  void Fence() { earlier_.clear(); }

 private:
  const Flow& flow_;
  const MemoryPlan& memory_;
  std::deque<Extents> earlier_;  // The latest first.
  int since_long_step_ = 0;
};

}  // namespace keel::compile
