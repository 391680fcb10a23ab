#include "compile/emit/steps.h"

#include "compile/emit/side_by_side.h"
#include "compile/emit/small_loops.h"

namespace keel::compile {
namespace {

using runtime::BranchStep;
using runtime::JumpStep;

class StepWriter {
 public:
  StepWriter(const Flow& flow, const MemoryPlan& memory, codegen::Generator& generator)
      : flow_(flow), memory_(memory), generator_(generator) {}

  std::vector<runtime::Step> Take() { return std::move(steps_); }

  void Write(std::span<const Task> tasks) {
    while (!tasks.empty()) {
      const SideBySide group = FindSideBySide(tasks, flow_, memory_);
      if (group.strands.empty()) {
        for (const Task& task : tasks.first(group.tasks)) Write(task);
      } else {
        steps_.push_back(AsOneStep(group, flow_, memory_, generator_));
      }
      tasks = tasks.subspan(group.tasks);
    }
  }

 private:
  int32_t next() const { return static_cast<int32_t>(steps_.size()); }

  template <typename Action>
  int32_t Append(const Task& task, Action action) {
    steps_.push_back({std::move(action), task.name, task.location});
    return next() - 1;
  }

  void Write(const Task& task) {
    std::vector<runtime::Slot> slots;
    slots.reserve(task.touches.size());
    for (const Touch& touch : task.touches) slots.push_back(memory_.SlotOf(touch));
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
        Append(task, std::move(step));
        break;
      }
      case Task::Kind::kWhile:
        WriteWhile(task, slots[0]);
        break;
      case Task::Kind::kCase:
        WriteCase(task, slots[0]);
        break;
      case Task::Kind::kMark:
        break;
    }
  }

  void WriteWhile(const Task& task, runtime::Slot condition) {
    if (std::optional<SmallLoop> small = AsSmallLoop(task, flow_, memory_)) {
      Append(task, runtime::NativeLoopStep{generator_.Add(std::move(small->loop)),
                                           std::move(small->buffers)});
      return;
    }
    const int32_t top = next();
    Write(task.regions[0]);
    const int32_t test = Append(task, BranchStep{condition, true});
    Write(task.regions[1]);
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
  codegen::Generator& generator_;
  std::vector<runtime::Step> steps_;
};

}  // namespace

std::vector<runtime::Step> MakeSteps(const Flow& flow, const MemoryPlan& memory,
                                     codegen::Generator& generator) {
  StepWriter writer(flow, memory, generator);
  writer.Write(flow.tasks);
  return writer.Take();
}

}  // namespace keel::compile
