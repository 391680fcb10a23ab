#include "compile/emit/steps.h"

#include <algorithm>
#include <iterator>

#include "base/status.h"
#include "compile/emit/passing.h"
#include "compile/emit/row_chains.h"
#include "compile/emit/small_loops.h"
#include "compile/emit/trips_at_once.h"

namespace keel::compile {
namespace {

using runtime::BranchStep;
using runtime::JumpStep;

class KernelWithEpilogue final : public runtime::Kernel {
 public:
  // The epilogue's buffers follow the kernel's.
  KernelWithEpilogue(std::shared_ptr<const Kernel> kernel, size_t buffers,
                     std::shared_ptr<const Kernel> epilogue)
      : Kernel({.chunks = kernel->traits().chunks,
                .scratch_bytes = kernel->traits().scratch_bytes,
                .nanoseconds = kernel->traits().nanoseconds + epilogue->traits().nanoseconds,
                .fetched_buffer = kernel->traits().fetched_buffer}),
        kernel_(std::move(kernel)),
        buffers_(buffers),
        epilogue_(std::move(epilogue)) {
    KEEL_CHECK(epilogue_->traits().chunks == traits().chunks);
  }

  absl::Status Run(const runtime::KernelCall& call, int64_t chunk) const override {
    KEEL_RETURN_IF_ERROR(kernel_->Run(call, chunk));
    runtime::KernelCall rest = call;
    rest.buffers += buffers_;
    return epilogue_->Run(rest, chunk);
  }

  runtime::FirstRead FirstReadOf(const void* buffer, int64_t chunk) const override {
    return kernel_->FirstReadOf(buffer, chunk);
  }

 private:
  std::shared_ptr<const Kernel> kernel_;
  size_t buffers_;
  std::shared_ptr<const Kernel> epilogue_;
};

class StepWriter {
 public:
  StepWriter(const Flow& flow, const MemoryPlan& memory, int64_t spare_bytes,
             codegen::Generator& generator)
      : flow_(flow),
        memory_(memory),
        spare_bytes_(spare_bytes),
        generator_(generator),
        passing_(flow, memory) {}

  std::vector<runtime::Step> Take() { return std::move(steps_); }

  void Write(std::span<const Task> tasks) {
    passing_.Fence();
    while (!tasks.empty()) {
      Nests nests = ChainByRows(tasks, flow_, memory_);
      if (tasks.size() > 1 && tasks[1].is_epilogue) nests = {nullptr, tasks[1].nest};
      const size_t count = std::max<size_t>(nests.size(), 1);
      const int32_t first = next();
      count == 1 ? Write(tasks[0]) : WriteTogether(tasks.first(count), nests);
      if (next() > first) steps_.back().may_pass = passing_.Add(tasks.first(count));
      tasks = tasks.subspan(count);
    }
  }

 private:
  int32_t next() const { return static_cast<int32_t>(steps_.size()); }

  template <typename Action>
  int32_t Append(const Task& task, Action action) {
    steps_.push_back({std::move(action), task.name, task.location});
    return next() - 1;
  }

  std::vector<runtime::Slot> SlotsOf(const Task& task) const {
    std::vector<runtime::Slot> slots;
    slots.reserve(task.touches.size());
    for (const Touch& touch : task.touches) slots.push_back(memory_.SlotOf(touch));
    return slots;
  }

  // The tasks have equally many chunks. `nests` take the place of theirs.
  void WriteTogether(std::span<const Task> tasks, const Nests& nests) {
    runtime::KernelStep step = {nests[0] ? generator_.Add(nests[0]) : tasks[0].routine,
                                SlotsOf(tasks[0])};
    std::string name = tasks[0].name;
    for (size_t i = 1; i < tasks.size(); ++i) {
      step.kernel = std::make_shared<KernelWithEpilogue>(step.kernel, step.buffers.size(),
                                                         generator_.Add(nests[i]));
      std::ranges::copy(SlotsOf(tasks[i]), std::back_inserter(step.buffers));
      name += Cat("+", tasks[i].name);
    }
    steps_.push_back({std::move(step), std::move(name), tasks[0].location});
  }

  void Write(const Task& task) {
    std::vector<runtime::Slot> slots = SlotsOf(task);
    switch (task.kind) {
      case Task::Kind::kNest:
        Append(task, runtime::KernelStep{generator_.Add(task.nest), std::move(slots)});
        break;
      case Task::Kind::kRoutine:
        Append(task, runtime::KernelStep{task.routine, std::move(slots)});
        break;
      case Task::Kind::kCopy:
        if (!memory_.Moves(task)) break;
        Append(task,
               runtime::CopyStep{slots[0], slots[1], flow_.tensors[task.touches[0].tensor].bytes});
        break;
      case Task::Kind::kCollective: {
        runtime::CollectiveStep step = task.collective;
        for (size_t i = 0; i < step.parts.size(); ++i) {
          step.parts[i].input = slots[2 * i];
          step.parts[i].output = slots[(2 * i) + 1];
        }
        last_collective_ = Append(task, std::move(step));
        break;
      }
      case Task::Kind::kWhile:
        WriteWhile(task, slots[0]);
        break;
      case Task::Kind::kCase:
        WriteCase(task, slots[0]);
        break;
      case Task::Kind::kMark:
        if (!task.ends_exchange) break;
        std::get<runtime::CollectiveStep>(steps_[last_collective_].action).steps_beside =
            next() - last_collective_ - 1;
        break;
    }
  }

  void WriteWhile(const Task& task, runtime::Slot condition) {
    if (std::optional<SmallLoop> small = AsSmallLoop(task, flow_, memory_)) {
      Append(task, runtime::NativeLoopStep{generator_.Add(std::move(small->loop)),
                                           std::move(small->buffers), std::move(small->parts)});
      return;
    }
    const int32_t top = next();
    Write(task.regions[0]);
    const int32_t test = Append(task, BranchStep{condition, true});
    Write(task.regions[1]);
    if (auto joined =
            TripsAtOnce(task, std::span(steps_).subspan(test + 1), flow_, memory_, spare_bytes_)) {
      steps_.resize(top);
      steps_.push_back(*std::move(joined));
      return;
    }
    Append(task, JumpStep{top});
    std::get<BranchStep>(steps_[test].action).targets = {next(), test + 1};
  }

  void WriteCase(const Task& task, runtime::Slot index) {
    const int32_t choice = Append(task, BranchStep{index, false});
    std::vector<int32_t> exits;
    for (const Tasks& branch : task.regions) {
      std::get<BranchStep>(steps_[choice].action).targets.push_back(next());
      Write(branch);
      if (&branch != &task.regions.back()) exits.push_back(Append(task, JumpStep{}));
    }
    for (const int32_t exit : exits) std::get<JumpStep>(steps_[exit].action).target = next();
  }

  const Flow& flow_;
  const MemoryPlan& memory_;
  const int64_t spare_bytes_;
  codegen::Generator& generator_;
  Passing passing_;
  int32_t last_collective_ = 0;
  std::vector<runtime::Step> steps_;
};

}  // namespace

std::vector<runtime::Step> MakeSteps(const Flow& flow, const MemoryPlan& memory,
                                     int64_t spare_bytes, codegen::Generator& generator) {
  StepWriter writer(flow, memory, spare_bytes, generator);
  writer.Write(flow.tasks);
  return writer.Take();
}

}  // namespace keel::compile
