#include "compile/emit/small_loops.h"

#include "base/cores.h"
#include "base/cost_model.h"
#include "base/units.h"
#include "compile/emit/duration.h"
#include "compile/emit/loop_parts.h"

namespace keel::compile {
namespace {

using codegen::Statement;

// LLVM's time for one function grows faster than its size.
constexpr int64_t kMaxExpressions = 8000;
constexpr int64_t kMaxCopyBytes = 512 * kKiB;
constexpr int64_t kMaxNanosecondsWithoutPause = cost::kBetweenPauses / 2;
// Each part of a loop counts the trips for itself. A count that depends on data may be too low to
// pay for waking a thread.
constexpr int64_t kLeastTripOfPart = 50;
constexpr int64_t kLeastTripOfPartIfFew = 250;

class Translator {
 public:
  Translator(const Flow& flow, const MemoryPlan& memory) : flow_(flow), memory_(memory) {}

  bool IsSmall(const Task& task) {
    switch (task.kind) {
      case Task::Kind::kRoutine:
      case Task::Kind::kCollective:
        return false;
      case Task::Kind::kNest:
        expressions_ += task.nest->exprs->size();
        return task.nest->chunks() == 1 && expressions_ <= kMaxExpressions;
      case Task::Kind::kCopy:
        return !memory_.Moves(task) || flow_.tensors[task.touches[0].tensor].bytes <= kMaxCopyBytes;
      default:
        break;
    }
    for (const Tasks& region : task.regions) {
      for (const Task& inner : region) {
        if (!IsSmall(inner)) return false;
      }
    }
    return true;
  }

  SmallLoop Translate(const Task& loop) {
    NumberBuffers(loop);
    result_.loop.root = ToStatement(loop, true);
    const Duration duration = DurationOf(loop, flow_, memory_);
    result_.loop.nanoseconds = duration.nanoseconds;
    const int64_t most = result_.loop.root.iteration_nanoseconds /
                         (duration.is_bounded ? kLeastTripOfPart : kLeastTripOfPartIfFew);
    if (most > 1 && (!duration.is_bounded || duration.nanoseconds >= cost::kWorthWaking))
      result_.parts = CutIntoParts(result_.loop, std::min<int64_t>(most, PlannedCores()));
    return std::move(result_);
  }

 private:
  bool DoesSomething(const Task& task) const {
    return task.kind == Task::Kind::kCopy ? memory_.Moves(task) : task.kind != Task::Kind::kMark;
  }

  void NumberBuffers(const Task& task) {
    if (!DoesSomething(task)) return;
    for (const Touch& touch : task.touches) {
      const TensorId leader = memory_.Leader(touch.tensor);
      if (!numbers_.try_emplace(leader, leaders_.size()).second) continue;
      leaders_.push_back(leader);
      result_.buffers.push_back(memory_.SlotOf({leader}));
      result_.loop.buffer_bytes.push_back(flow_.tensors[leader].bytes);
    }
    for (const Tasks& region : task.regions) {
      for (const Task& inner : region) NumberBuffers(inner);
    }
  }

  Statement ToStatement(const Task& task, bool is_root) {
    Statement statement = {.nest = task.nest};
    if (task.kind == Task::Kind::kCopy) statement.kind = Statement::Kind::kCopy;
    if (task.kind == Task::Kind::kCase) statement.kind = Statement::Kind::kCase;
    for (const Touch& touch : task.touches) {
      statement.buffers.push_back(numbers_.at(memory_.Leader(touch.tensor)));
      statement.offsets.push_back(touch.offset);
    }
    for (const Tasks& region : task.regions) {
      std::vector<Statement>& statements = statement.regions.emplace_back();
      for (const Task& inner : region) {
        if (DoesSomething(inner)) statements.push_back(ToStatement(inner, false));
      }
    }
    if (task.kind != Task::Kind::kWhile) return statement;

    statement.kind = Statement::Kind::kWhile;
    const Duration whole = DurationOf(task, flow_, memory_);
    if (!is_root && whole.is_bounded && whole.nanoseconds <= kMaxNanosecondsWithoutPause)
      return statement;
    statement.iteration_nanoseconds = 1;
    for (const Tasks& region : task.regions) {
      // An inner loop that pauses counts its own time.
      statement.iteration_nanoseconds +=
          std::min(DurationOf(region, flow_, memory_).nanoseconds, kMaxNanosecondsWithoutPause);
    }
    for (int buffer = 0; buffer < std::ssize(leaders_); ++buffer) {
      if (memory_.IsAliveAt(leaders_[buffer], task)) statement.live.push_back(buffer);
    }
    return statement;
  }

  const Flow& flow_;
  const MemoryPlan& memory_;
  int64_t expressions_ = 0;
  absl::flat_hash_map<TensorId, int> numbers_;
  std::vector<TensorId> leaders_;
  SmallLoop result_;
};

}  // namespace

std::optional<SmallLoop> AsSmallLoop(const Task& loop, const Flow& flow, const MemoryPlan& memory) {
  Translator translator(flow, memory);
  if (!translator.IsSmall(loop)) return std::nullopt;
  return translator.Translate(loop);
}

}  // namespace keel::compile
