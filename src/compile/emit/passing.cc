#include "compile/emit/passing.h"

#include <algorithm>

#include "base/cost_model.h"
#include "compile/emit/duration.h"

namespace keel::compile {

uint32_t Passing::Add(std::span<const Task> tasks) {
  const Task& first = tasks[0];
  const bool is_kernel =
      first.kind == Task::Kind::kNest || (first.kind == Task::Kind::kRoutine && !first.is_foreign);
  if (is_kernel && DurationOf(first, flow_, memory_).nanoseconds > cost::kSmallKernel) {
    since_long_step_ = 0;
  } else if ((!is_kernel && first.kind != Task::Kind::kCopy) || earlier_.empty() ||
             ++since_long_step_ > runtime::kStepsInWindow) {
    // Only a long step is worth passing.
    Fence();
    return 0;
  }

  Extents own;
  for (const Task& task : tasks) {
    for (const Extent& extent : ExtentsOf(task, flow_, memory_)) {
      const runtime::Slot::Space space = extent.start.space;
      if (space == runtime::Slot::Space::kArena || space == runtime::Slot::Space::kOutput)
        own.push_back(extent);
    }
  }
  uint32_t may_pass = 0;
  for (size_t i = 0; i < earlier_.size(); ++i) {
    if (std::ranges::find_first_of(own, earlier_[i], &Extent::CollidesWith) == own.end())
      may_pass |= 1U << i;
  }
  if (earlier_.size() == runtime::kStepsInWindow) earlier_.pop_back();
  earlier_.push_front(std::move(own));
  return may_pass;
}

}  // namespace keel::compile
