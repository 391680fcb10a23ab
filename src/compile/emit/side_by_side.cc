#include "compile/emit/side_by_side.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "base/cost_model.h"
#include "base/status.h"
#include "compile/emit/duration.h"

namespace keel::compile {
namespace {

constexpr size_t kLongestStretch = 32;
constexpr size_t kMostNames = 3;

// With what it would take by itself. None for a task that needs more than a strand can give it.
std::optional<int64_t> TimeInStrand(const Task& task, const Flow& flow, const MemoryPlan& memory) {
  if (task.kind != Task::Kind::kNest && task.kind != Task::Kind::kCopy &&
      task.kind != Task::Kind::kMark)
    return std::nullopt;
  const int64_t nanoseconds = DurationOf(task, flow, memory).nanoseconds;
  const bool is_serial = task.kind == Task::Kind::kNest &&
                         (task.nest->chunks() == 1 || task.nest->has_ordered_chunks());
  return is_serial || nanoseconds < cost::kWorthWaking ? std::optional(nanoseconds) : std::nullopt;
}

// The tasks of a stretch so far, joined wherever two touch the same memory and one writes it.
class Strands {
 public:
  Strands(const Flow& flow, const MemoryPlan& memory) : flow_(flow), memory_(memory) {}

  void Add(const Task& task, int64_t nanoseconds) {
    Strand own = {{}, {}, nanoseconds};
    for (const Touch& touch : task.touches) {
      const runtime::Slot slot = memory_.SlotOf({.tensor = touch.tensor});
      own.ranges.push_back({slot, slot.offset + flow_.tensors[touch.tensor].bytes, touch.writes});
    }
    const auto joined = std::ranges::partition(
        strands_, [&](const Strand& strand) { return !Conflict(strand, own); });
    for (const Strand& strand : joined) {
      own.tasks.insert(own.tasks.end(), strand.tasks.begin(), strand.tasks.end());
      own.ranges.insert(own.ranges.end(), strand.ranges.begin(), strand.ranges.end());
      own.nanoseconds += strand.nanoseconds;
    }
    own.tasks.push_back(&task);
    strands_.erase(joined.begin(), joined.end());
    strands_.push_back(std::move(own));
  }

  int64_t LongestNanoseconds() const {
    return std::ranges::max_element(strands_, {}, &Strand::nanoseconds)->nanoseconds;
  }

  std::vector<std::vector<const Task*>> Tasks() const {
    std::vector<std::vector<const Task*>> all;
    all.reserve(strands_.size());
    for (const Strand& strand : strands_) all.push_back(strand.tasks);
    return all;
  }

 private:
  struct Range {
    runtime::Slot start;
    int64_t end;
    bool is_written;
  };
  struct Strand {
    std::vector<const Task*> tasks;
    std::vector<Range> ranges;
    int64_t nanoseconds;
  };

  static bool Conflict(const Strand& first, const Strand& second) {
    return std::ranges::find_first_of(
               first.ranges, second.ranges, [](const Range& a, const Range& b) {
                 return (a.is_written || b.is_written) && a.start.space == b.start.space &&
                        a.start.index == b.start.index && a.start.offset < b.end &&
                        b.start.offset < a.end;
               }) != first.ranges.end();
  }

  const Flow& flow_;
  const MemoryPlan& memory_;
  std::vector<Strand> strands_;
};

class CopyKernel final : public runtime::Kernel {
 public:
  explicit CopyKernel(int64_t bytes) : Kernel({}), bytes_(bytes) {}

  absl::Status Run(const runtime::KernelCall& call, int64_t /*chunk*/) const override {
    std::memcpy(call.buffers[1], call.buffers[0], bytes_);
    return absl::OkStatus();
  }

 private:
  int64_t bytes_;
};

class StrandsKernel final : public runtime::Kernel {
 public:
  struct Part {
    std::shared_ptr<const Kernel> kernel;
    size_t first_buffer = 0;
  };
  using Strands = std::vector<std::vector<Part>>;

  StrandsKernel(Strands strands, int64_t nanoseconds)
      : Kernel({.chunks = std::ssize(strands), .nanoseconds = nanoseconds}),
        strands_(std::move(strands)) {}

  absl::Status Run(const runtime::KernelCall& call, int64_t strand) const override {
    for (const Part& part : strands_[strand]) {
      runtime::KernelCall own = call;
      own.buffers += part.first_buffer;
      for (int64_t chunk = 0; chunk < part.kernel->traits().chunks; ++chunk) {
        if (call.cancelled->load(std::memory_order_relaxed)) return absl::OkStatus();
        KEEL_RETURN_IF_ERROR(part.kernel->Run(own, chunk));
      }
    }
    return absl::OkStatus();
  }

 private:
  Strands strands_;
};

}  // namespace

// The stretch that saves the most over running its tasks one after the other.
SideBySide FindSideBySide(std::span<const Task> tasks, const Flow& flow, const MemoryPlan& memory) {
  std::vector<std::pair<size_t, int64_t>> stretch;  // Each task that does something, with its time.
  int64_t total = 0;
  for (size_t i = 0; i < tasks.size() && stretch.size() < kLongestStretch; ++i) {
    const std::optional<int64_t> nanoseconds = TimeInStrand(tasks[i], flow, memory);
    if (!nanoseconds || *nanoseconds > cost::kTimeSlice.count()) break;
    if (*nanoseconds > 0) stretch.emplace_back(i, *nanoseconds);
    total += *nanoseconds;
    if (stretch.empty()) return {};
  }
  SideBySide best = {.tasks = stretch.empty() ? 1 : stretch[stretch.size() / 2].first + 1};
  if (total < 2 * cost::kWakeWorker) return best;

  best.tasks = 1;
  Strands strands(flow, memory);
  int64_t most_saved = cost::kWakeWorker;
  int64_t one_by_one = 0;
  for (const auto& [i, nanoseconds] : stretch) {
    strands.Add(tasks[i], nanoseconds);
    // A task that threads can share gains nothing here.
    const bool is_shared = tasks[i].kind == Task::Kind::kCopy ||
                           (tasks[i].nest->chunks() > 1 && !tasks[i].nest->has_ordered_chunks());
    one_by_one += is_shared ? nanoseconds / 2 : nanoseconds;
    // A strand keeps its worker to the end, so it must fit a time slice.
    const int64_t longest = strands.LongestNanoseconds();
    if (longest > cost::kTimeSlice.count()) break;
    if (one_by_one - longest <= most_saved) continue;
    most_saved = one_by_one - longest;
    best = {strands.Tasks(), i + 1};
  }
  return best;
}

runtime::Step AsOneStep(const SideBySide& group, const Flow& flow, const MemoryPlan& memory,
                        codegen::Generator& generator) {
  StrandsKernel::Strands strands;
  std::vector<runtime::Slot> slots;
  std::string name;
  int64_t nanoseconds = 0;
  for (const auto& tasks : group.strands) {
    auto& strand = strands.emplace_back();
    for (const Task* task : tasks) {
      const int64_t bytes = flow.tensors[task->touches[0].tensor].bytes;
      strand.push_back({task->kind == Task::Kind::kCopy ? std::make_shared<const CopyKernel>(bytes)
                                                        : generator.Add(task->nest),
                        slots.size()});
      for (const Touch& touch : task->touches) slots.push_back(memory.SlotOf(touch));
      nanoseconds += DurationOf(*task, flow, memory).nanoseconds;
    }
    if (strands.size() <= kMostNames) name += (name.empty() ? "" : " beside ") + tasks.back()->name;
  }
  auto kernel = std::make_shared<StrandsKernel>(std::move(strands), nanoseconds);
  return {runtime::KernelStep{std::move(kernel), std::move(slots)}, std::move(name),
          group.strands[0][0]->location};
}

}  // namespace keel::compile
