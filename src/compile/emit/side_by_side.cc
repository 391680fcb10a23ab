#include "compile/emit/side_by_side.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "base/status.h"
#include "compile/emit/duration.h"
#include "base/cost_model.h"

namespace keel::compile {
namespace {

constexpr size_t kMostStrands = 8;
constexpr size_t kMostTasksInStrand = 4;

bool IsLongAndSerial(const Task& task) {
  if (task.kind != Task::Kind::kNest) return false;
  const codegen::LoopNest& nest = *task.nest;
  return nest.nanoseconds >= cost::kWakeWorker && nest.nanoseconds <= cost::kTimeSlice.count() &&
         (nest.chunks() == 1 || nest.has_ordered_chunks());
}

bool Conflict(const Task& first, const Task& second, const Flow& flow, const MemoryPlan& memory) {
  const auto overlap = [&](TensorId a, TensorId b) {
    const runtime::Slot at_a = memory.SlotOf({.tensor = a});
    const runtime::Slot at_b = memory.SlotOf({.tensor = b});
    return at_a.space == at_b.space && at_a.index == at_b.index &&
           at_a.offset < at_b.offset + flow.tensors[b].bytes &&
           at_b.offset < at_a.offset + flow.tensors[a].bytes;
  };
  for (const Touch& a : first.touches) {
    for (const Touch& b : second.touches) {
      if ((a.writes || b.writes) && overlap(a.tensor, b.tensor)) return true;
    }
  }
  return false;
}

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

SideBySide FindSideBySide(std::span<const Task> tasks, const Flow& flow, const MemoryPlan& memory) {
  if (!IsLongAndSerial(tasks[0])) return {};
  SideBySide group = {.strands = {{tasks.data()}}, .tasks = 1};
  const auto must_wait = [&](const Task& task) {
    return std::ranges::any_of(group.strands, [&](const auto& strand) {
      return std::ranges::any_of(
          strand, [&](const Task* earlier) { return Conflict(*earlier, task, flow, memory); });
    });
  };
  std::vector<const Task*> strand;
  for (size_t i = 1; i < tasks.size() && group.strands.size() < kMostStrands; ++i) {
    const Task& task = tasks[i];
    const bool is_copy = task.kind == Task::Kind::kCopy;
    if (is_copy && !memory.Moves(task)) continue;
    if ((!is_copy && task.kind != Task::Kind::kNest) || must_wait(task)) break;
    strand.push_back(&task);
    if (IsLongAndSerial(task)) {
      group.strands.push_back(std::exchange(strand, {}));
      group.tasks = i + 1;
    } else if (DurationOf(task, flow, memory).nanoseconds >= cost::kWakeWorker ||
               strand.size() == kMostTasksInStrand) {
      break;
    }
  }
  return group;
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
    name += (name.empty() ? "" : " beside ") + tasks.back()->name;
  }
  auto kernel = std::make_shared<StrandsKernel>(std::move(strands), nanoseconds);
  return {runtime::KernelStep{std::move(kernel), std::move(slots)}, std::move(name),
          group.strands[0][0]->location};
}

}  // namespace keel::compile
