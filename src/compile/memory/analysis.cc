#include "compile/memory/analysis.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "compile/memory/memory_plan.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

class Analyzer {
 public:
  Analyzer(const Flow& flow, const MemoryPlan& memory)
      : flow_(flow), memory_(memory), liveness_(FindLiveness(flow)) {}

  Analysis Run(const ir::Block& block, const std::vector<ir::ParameterInfo>& parameters) {
    for (const auto& argument : block.arguments) {
      const std::string& name = parameters[argument->index].name;
      const int64_t bytes = argument->type.bytes();
      result_.live_at_peak.push_back({argument->type.ToString(),
                                      Cat("argument ", name.empty() ? Cat(argument->index) : name),
                                      nullptr, bytes});
      result_.argument_bytes = SaturatingAdd(result_.argument_bytes, bytes);
      arguments_.insert(argument.get());
    }
    FindOwnStorage();
    result_.temporary_bytes = memory_.arena_bytes();
    Walk(flow_.tasks, 0);
    CountLiveBytes();
    ListLiveAtPeak();
    return std::move(result_);
  }

 private:
  // The storages that are neither an argument's nor a constant's.
  void FindOwnStorage() {
    is_own_.assign(flow_.tensors.size(), false);
    for (TensorId id = 0; id < std::ssize(is_own_); ++id) {
      const auto& home = flow_.tensors[id].home;
      is_own_[id] =
          memory_.Leader(id) == id && (!home || home->space == runtime::Slot::Space::kOutput);
    }
    for (const auto& [donated, output] : flow_.ties) {
      if (flow_.tensors[output].home && arguments_.contains(flow_.tensors[donated].value)) {
        is_own_[output] = false;
      }
    }
    for (TensorId id = 0; id < std::ssize(is_own_); ++id) {
      if (!is_own_[id] || !flow_.tensors[id].home) continue;
      result_.output_bytes = SaturatingAdd(result_.output_bytes, flow_.tensors[id].bytes);
    }
  }

  // Counts ticks as FindLiveness does.
  void Walk(const Tasks& tasks, int loops) {
    for (const Task& task : tasks) {
      if (task.regions.empty()) AddStep(task, loops);
      now_ += 2;
      for (const Tasks& region : task.regions) {
        Walk(region, loops + (task.kind == Task::Kind::kWhile ? 1 : 0));
      }
    }
  }

  void AddStep(const Task& task, int loops) {
    using enum Analysis::Step::Kind;
    if (task.kind == Task::Kind::kMark) return;
    if (task.kind == Task::Kind::kCopy && !memory_.Moves(task)) return;
    Analysis::Step step = {kKernel, task.name, task.location, loops};
    if (task.kind == Task::Kind::kRoutine) step.kind = kLibrary;
    if (task.kind == Task::Kind::kCopy) step.kind = kCopy;
    for (const Touch& touch : task.touches) {
      if (touch.writes) step.bytes = SaturatingAdd(step.bytes, flow_.tensors[touch.tensor].bytes);
    }
    if (task.kind == Task::Kind::kCollective) {
      step.kind = kCollective;
      step.bytes = task.collective.InputBytes();
    }
    result_.steps.push_back(std::move(step));
    ticks_.push_back(now_);
  }

  void CountLiveBytes() {
    std::vector<Lifetime> lifetimes(flow_.tensors.size());
    for (TensorId id = 0; id < std::ssize(lifetimes); ++id) {
      for (const auto& [begin, end] : liveness_.tensors[id].ranges()) {
        lifetimes[memory_.Leader(id)].Add(begin / 2 * 2, RoundUp(end, 2));
      }
    }
    // Wide, so that sizes which saturate can be taken away again.
    __extension__ std::vector<__int128> changes(ticks_.size() + 1);
    const auto step_at = [&](int64_t tick) {
      return std::ranges::lower_bound(ticks_, tick) - ticks_.begin();
    };
    for (TensorId id = 0; id < std::ssize(lifetimes); ++id) {
      if (!is_own_[id]) continue;
      for (const auto& [begin, end] : lifetimes[id].ranges()) {
        changes[step_at(begin)] += flow_.tensors[id].bytes;
        changes[step_at(end)] -= flow_.tensors[id].bytes;
      }
    }
    for (size_t i = 0; i < ticks_.size(); ++i) {
      result_.steps[i].live_bytes =
          changes[i] > kSaturated ? kSaturated : static_cast<int64_t>(changes[i]);
      changes[i + 1] += changes[i];
    }
  }

  void ListLiveAtPeak() {
    if (!ticks_.empty()) {
      result_.peak_step = std::ranges::max_element(result_.steps, {}, &Analysis::Step::live_bytes) -
                          result_.steps.begin();
    }
    // Of two tensors that share a storage during the step, the one that it writes is named.
    for (int64_t half = 1; half >= 0 && !ticks_.empty(); --half) {
      for (TensorId id = 0; id < std::ssize(flow_.tensors); ++id) {
        if (!liveness_.tensors[id].Contains(ticks_[result_.peak_step] + half) ||
            !is_own_[memory_.Leader(id)]) {
          continue;
        }
        is_own_[memory_.Leader(id)] = false;
        result_.live_at_peak.push_back(Describe(flow_.tensors[id]));
      }
    }
    std::ranges::sort(result_.live_at_peak, [](const auto& a, const auto& b) {
      return std::tie(b.bytes, a.source) < std::tie(a.bytes, b.source);
    });
  }

  static Analysis::Tensor Describe(const Tensor& tensor) {
    if (tensor.value == nullptr) return {"", "workspace", nullptr, tensor.bytes};
    const ir::Op* op = tensor.value->op;
    return {tensor.value->type.ToString(), op != nullptr ? NameForUsers(op->kind) : "copy",
            op != nullptr ? op->location : nullptr, tensor.bytes};
  }

  const Flow& flow_;
  const MemoryPlan& memory_;
  const Liveness liveness_;
  absl::flat_hash_set<const ir::Value*> arguments_;
  std::vector<bool> is_own_;    // By leader.
  std::vector<int64_t> ticks_;  // By step.
  int64_t now_ = 0;
  Analysis result_;
};

}  // namespace

Analysis Analyze(const Flow& flow, const MemoryPlan& memory, const ir::Block& block,
                 const std::vector<ir::ParameterInfo>& parameters) {
  return Analyzer(flow, memory).Run(block, parameters);
}

}  // namespace keel::compile
