#include "compile/emit/duration.h"

#include "base/arithmetic.h"
#include "base/cost_model.h"

namespace keel::compile {
namespace {

void Add(Duration& total, const Duration& part) {
  total.nanoseconds = SaturatingAdd(total.nanoseconds, part.nanoseconds);
  total.is_bounded = total.is_bounded && part.is_bounded;
}

}  // namespace

Duration DurationOf(const Tasks& tasks, const Flow& flow, const MemoryPlan& memory) {
  Duration total;
  for (const Task& task : tasks) Add(total, DurationOf(task, flow, memory));
  return total;
}

Duration DurationOf(const Task& task, const Flow& flow, const MemoryPlan& memory) {
  Duration total;
  switch (task.kind) {
    case Task::Kind::kNest:
      return {task.nest->nanoseconds};
    case Task::Kind::kRoutine:
      return {task.routine->traits().nanoseconds, !task.is_foreign};
    case Task::Kind::kMark:
      return total;
    case Task::Kind::kCopy:
      if (!memory.Moves(task)) return total;
      [[fallthrough]];
    case Task::Kind::kCollective:
      for (const Touch& touch : task.touches)
        Add(total, {1 + static_cast<int64_t>(static_cast<double>(flow.tensors[touch.tensor].bytes) *
                                             cost::kCopyByte)});
      return total;
    case Task::Kind::kCase:
    case Task::Kind::kWhile:
      break;
  }
  total.nanoseconds = 1;
  for (const Tasks& region : task.regions) Add(total, DurationOf(region, flow, memory));
  if (task.kind == Task::Kind::kCase) return total;
  return {SaturatingMul(total.nanoseconds, task.trip_count.value_or(1)),
          total.is_bounded && task.trip_count};
}

}  // namespace keel::compile
