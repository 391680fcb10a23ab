#include "compile/tile/build_flow.h"

#include <algorithm>

#include "base/cost_model.h"
#include "base/status.h"
#include "codegen/nest/narrow_buffers.h"
#include "compile/fuse/fusibility.h"
#include "compile/fuse/updates.h"
#include "compile/rewrite/induction.h"
#include "compile/tile/collective_step.h"
#include "compile/tile/epilogue.h"
#include "compile/tile/kernels.h"
#include "compile/tile/routines.h"
#include "compile/tile/sliding.h"
#include "ir/op_def.h"
#include "ir/strided_copy.h"

namespace keel::compile {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;
using Space = runtime::Slot::Space;

constexpr size_t kMaxOpsInName = 4;

// "multiply+add+tanh": the ops that compute something, in order, each once.
std::string NameOf(const Group& group) {
  std::vector<OpKind> kinds;
  for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
    const OpKind kind = (*member)->kind;
    if (DefOf(kind).cost != ir::Cost::kFree && std::ranges::find(kinds, kind) == kinds.end())
      kinds.push_back(kind);
  }
  if (kinds.empty()) return NameForUsers(group.root->kind);
  std::string name = kinds.size() > kMaxOpsInName ? "..." : "";
  for (const OpKind kind : std::span(kinds).last(std::min(kinds.size(), kMaxOpsInName))) {
    name += Cat(name.empty() ? "" : "+", NameForUsers(kind));
  }
  return name;
}

class FlowBuilder {
 public:
  FlowBuilder(const Fusion& fusion, Kernels kernels, codegen::Generator& generator)
      : fusion_(fusion), kernels_(std::move(kernels)), generator_(generator) {}

  absl::StatusOr<Flow> Build(const ir::Block& block,
                             std::span<const runtime::Parameter> parameters) {
    std::vector<TensorId> outputs;
    for (const Value* result : block.results) {
      outputs.push_back(
          NewTensor(result, {{Space::kOutput, static_cast<int32_t>(outputs.size())}}));
    }
    std::vector<TensorId> donated;
    for (const auto& argument : block.arguments) {
      const std::optional<int> output = parameters[argument->index].donated_to;
      const TensorId tensor = tensors_[argument.get()] = NewTensor(argument.get());
      if (output) {
        flow_.ties.emplace_back(tensor, outputs[*output]);
        donated.push_back(tensor);
      } else {
        flow_.tensors[tensor].home = {Space::kParameter, argument->index};
      }
    }
    Mark(flow_.tasks, donated, true);
    KEEL_RETURN_IF_ERROR(AddBlock(block, flow_.tasks));
    Yield(block, outputs, flow_.tasks);
    return std::move(flow_);
  }

 private:
  struct Tiled {
    const Value* result;
    library::OutputTiles tiles;
  };

  TensorId NewTensor(const Value* value, std::optional<runtime::Slot> home = {}) {
    flow_.tensors.push_back({value->type.bytes(), Underlying(value), home});
    return static_cast<TensorId>(flow_.tensors.size()) - 1;
  }

  TensorId NewWorkspace(int64_t bytes) {
    flow_.tensors.push_back({bytes});
    return static_cast<TensorId>(flow_.tensors.size()) - 1;
  }

  TensorId TensorOf(const Value* value) {
    value = Underlying(value);
    const auto found = tensors_.find(value);
    return found != tensors_.end() ? found->second : tensors_[value] = NewTensor(value);
  }

  static void Mark(Tasks& tasks, const std::vector<TensorId>& tensors, bool writes) {
    Task& mark = tasks.emplace_back();
    for (const TensorId tensor : tensors) mark.touches.push_back({tensor, writes});
  }

  void Copy(Tasks& tasks, TensorId source, TensorId target) const {
    const Value* value = flow_.tensors[source].value;
    tasks.push_back({Task::Kind::kCopy,
                     {{source, false, true}, {target, true, true}},
                     "copy",
                     value->op != nullptr ? value->op->location : nullptr});
  }

  // Puts a block's results in `targets`. One may still be another's source, so all are first set
  // aside.
  void Yield(const ir::Block& block, const std::vector<TensorId>& targets, Tasks& tasks) {
    std::vector<TensorId> aside;
    for (const Value* result : block.results) {
      aside.push_back(NewTensor(result));
      Copy(tasks, TensorOf(result), aside.back());
    }
    for (size_t i = 0; i < aside.size(); ++i) Copy(tasks, aside[i], targets[i]);
    Mark(tasks, targets, false);
  }

  absl::Status AddBlock(const ir::Block& block, Tasks& tasks) {
    for (const auto& op : block.ops) {
      if (AddConstant(*op)) continue;
      const bool is_standalone = fusion_.standalone.contains(op.get());
      const auto groups = fusion_.groups_by_root.find(op.get());
      if (!is_standalone && groups == fusion_.groups_by_root.end()) continue;
      for (const auto& [result, operand] : UpdatedOperands(*op)) {
        Copy(tasks, TensorOf(op->operands[operand]), TensorOf(op->result(result)));
      }
      const std::optional<Tiled> before = std::exchange(just_tiled_, std::nullopt);
      if (is_standalone) {
        KEEL_RETURN_IF_ERROR(AddStandalone(*op, tasks));
      } else if (!before || !AddEpilogue(*groups->second[0], *before, tasks)) {
        for (const Group* group : groups->second)
          AddGroup(*group, kernels_.by_group.at(group), tasks);
      }
    }
    just_tiled_.reset();
    return absl::OkStatus();
  }

  bool AddConstant(const Op& op) {
    if (op.kind != OpKind::kConstant || RoleOf(op) != Role::kData ||
        !fusion_.stored.contains(op.result()))
      return false;
    ir::Literal literal = *AsConstant(op.result());
    if (literal.is_splat()) {
      std::string bytes;
      while (std::ssize(bytes) < op.type().bytes()) bytes += literal.bytes();
      literal = ir::Literal(op.type(), std::move(bytes));
    }
    tensors_[op.result()] =
        NewTensor(op.result(), {{Space::kConstant, static_cast<int32_t>(flow_.constants.size())}});
    flow_.constants.push_back(std::move(literal));
    return true;
  }

  bool AddEpilogue(const Group& group, const Tiled& routine, Tasks& tasks) {
    std::optional<GroupNests> nests =
        AsEpilogue(group, routine.result, routine.tiles, fusion_, kernels_);
    if (!nests) return false;
    std::vector<TensorId> inputs;
    for (const Touch& touch : tasks.back().touches) {
      if (touch.tensor != TensorOf(routine.result)) inputs.push_back(touch.tensor);
    }
    AddGroup(group, *nests, tasks);
    tasks.back().is_epilogue = true;
    // The routine still reads these while the first tiles are being finished.
    Mark(tasks, inputs, false);
    return true;
  }

  void AddGroup(const Group& group, GroupNests& built, Tasks& tasks) {
    const Op& principal = group.reduction != nullptr ? *group.reduction : *group.root;
    for (std::vector<codegen::LoopNest>& piece : built.pieces) {
      std::vector<Touch> touches;
      touches.reserve(built.operands.size());
      for (size_t i = 0; i < built.operands.size(); ++i)
        touches.push_back({.tensor = TensorOf(built.operands[i]), .in_step = built.in_step[i]});
      for (codegen::LoopNest& nest : piece) {
        tasks.push_back({Task::Kind::kNest, {}, NameOf(group), principal.location});
        tasks.back().joins_pieces = &nest != piece.data();
        Bind(std::move(nest), touches, tasks.back());
        if (built.pieces.size() == 1 && !tasks.back().joins_pieces) MoveUpToSibling(tasks);
      }
    }
  }

  // Puts the last task right after a reduction over the same large tensor, ahead of what joins the
  // pieces of that, so that the two can be one step.
  void MoveUpToSibling(Tasks& tasks) const {
    const auto shares = [&](const Task& other, bool if_written) {
      return std::ranges::any_of(tasks.back().touches, [&](const Touch& own) {
        return std::ranges::any_of(other.touches, [&](const Touch& touch) {
          return touch.tensor == own.tensor &&
                 (if_written ? touch.writes || own.writes
                             : flow_.tensors[own.tensor].bytes >= cost::kCacheBytes);
        });
      });
    };
    const auto last = tasks.end() - 1;
    auto place = last;
    while (place != tasks.begin() && place[-1].joins_pieces && !shares(place[-1], true)) --place;
    if (place != last && !place[-1].joins_pieces && shares(place[-1], false))
      std::rotate(place, last, tasks.end());
  }

  // `touches` has an entry for each buffer of the piece's earlier nests.
  void Bind(codegen::LoopNest nest, std::vector<Touch>& touches, Task& task) {
    for (size_t i = touches.size(); i < nest.buffers.size(); ++i)
      touches.push_back({NewWorkspace(nest.buffers[i].bytes())});
    for (const codegen::BufferPart& part : NarrowBuffers(nest)) {
      Touch& touch = task.touches.emplace_back(touches[part.buffer]);
      touch.writes = nest.buffers[task.touches.size() - 1].is_written;
      touch.offset = part.offset_bytes;
    }
    task.nest = std::make_shared<codegen::LoopNest>(std::move(nest));
  }

  absl::Status AddStandalone(const Op& op, Tasks& tasks) {
    Task task = {.name = NameForUsers(op.kind), .location = op.location};
    switch (op.kind) {
      case OpKind::kWhile:
        return AddWhile(op, std::move(task), tasks);
      case OpKind::kCase:
        return AddCase(op, std::move(task), tasks);
      case OpKind::kAfterAll:
        return absl::OkStatus();
      case OpKind::kUninitialized:
        Mark(tasks, {TensorOf(op.result())}, true);
        return absl::OkStatus();
      case OpKind::kDeviceIndex:
        tensors_[op.result()] = NewTensor(op.result(), {{Space::kDeviceIndex}});
        return absl::OkStatus();
      case OpKind::kOptimizationBarrier:
        for (const Value& result : op.results)
          Copy(tasks, TensorOf(op.operands[result.index]), TensorOf(&result));
        return absl::OkStatus();
      default:
        break;
    }
    if (!IsCollective(op.kind)) return AddRoutine(op, std::move(task), tasks);
    task.kind = Task::Kind::kCollective;
    task.collective = CollectiveStepFor(op);
    for (const Value& result : op.results) {
      task.touches.push_back({TensorOf(op.operands[result.index])});
      task.touches.push_back({TensorOf(&result), true});
    }
    tasks.push_back(std::move(task));
    return absl::OkStatus();
  }

  absl::Status AddRoutine(const Op& op, Task task, Tasks& tasks) {
    KEEL_ASSIGN(const library::Routine routine, RoutineFor(op, kernels_.arrangement, generator_));
    task.kind = Task::Kind::kRoutine;
    task.is_foreign = op.kind == OpKind::kCustomCall;
    if (task.is_foreign) task.name = op.Get(ir::attr::kCallTargetName);
    for (const Value* operand : op.operands) {
      const Value* value = Underlying(operand);
      task.touches.push_back(
          {TensorOf(fusion_.windows.contains(value) ? value->op->operands[0] : value)});
    }
    for (const Value& result : op.results) task.touches.push_back({TensorOf(&result), true});
    for (const auto& [result, operand] : UpdatedOperands(op))
      task.touches[operand] = {TensorOf(op.result(result)), true};
    if (routine.workspace_bytes > 0)
      task.touches.push_back({NewWorkspace(routine.workspace_bytes), true});
    const auto buffers = static_cast<int>(task.touches.size());
    const std::vector<Slide> slides = PlaceWindows(op, task);
    for (const auto& phase : routine.phases) {
      tasks.push_back(task);
      tasks.back().routine = WithSlides(phase, buffers, slides);
    }
    if (routine.tiles) just_tiled_ = {op.result(), *routine.tiles};
    return absl::OkStatus();
  }

  // Moves the touches of slices to their starts, or appends those of the indexes that will.
  std::vector<Slide> PlaceWindows(const Op& op, Task& task) {
    std::vector<Slide> slides;
    for (int i = 0; i < std::ssize(op.operands); ++i) {
      if (!fusion_.windows.contains(Underlying(op.operands[i]))) continue;
      const Op& slice = *Underlying(op.operands[i])->op;
      const ir::Ints strides = DenseByteStrides(slice.operand_type(0));
      for (int d = 0; d < slice.type().rank(); ++d) {
        const int64_t last = slice.operand_type(0).dims[d] - slice.type().dims[d];
        if (slice.kind == OpKind::kSlice) {
          task.touches[i].offset += slice.Get(ir::attr::kStartIndices)[d] * strides[d];
        } else if (last > 0) {
          slides.push_back({i, static_cast<int>(task.touches.size()),
                            slice.operand_type(1 + d).element, last, strides[d]});
          task.touches.push_back({TensorOf(slice.operands[1 + d])});
        }
      }
    }
    return slides;
  }

  absl::Status AddWhile(const Op& op, Task task, Tasks& tasks) {
    task.kind = Task::Kind::kWhile;
    task.trip_count = CountTrips(op);
    task.independent = IndependentTrips::Of(op);
    std::vector<TensorId> next;
    for (const Value& result : op.results) {
      const TensorId state = NewTensor(&result);
      Copy(tasks, TensorOf(op.operands[result.index]), state);
      for (const ir::Block& region : op.regions)
        tensors_[region.arguments[result.index].get()] = state;
      task.carried.push_back(state);
      next.push_back(NewTensor(&result));
      flow_.ties.emplace_back(state, next.back());
    }
    task.regions.resize(2);
    for (size_t i = 0; i < 2; ++i) KEEL_RETURN_IF_ERROR(AddBlock(op.regions[i], task.regions[i]));
    task.touches = {{TensorOf(op.regions[0].results[0])}};
    // The loop ends here, and its state must then be whole.
    Mark(task.regions[0], task.carried, false);
    Mark(task.regions[0], {task.touches[0].tensor}, false);
    Yield(op.regions[1], next, task.regions[1]);
    tasks.push_back(std::move(task));
    DefineResults(op, next, tasks);
    return absl::OkStatus();
  }

  absl::Status AddCase(const Op& op, Task task, Tasks& tasks) {
    task.kind = Task::Kind::kCase;
    task.touches = {{TensorOf(op.operands[0])}};
    std::vector<TensorId> targets;
    for (const ir::Block& branch : op.regions) {
      const std::vector<TensorId> earlier = std::exchange(targets, {});
      for (const Value& result : op.results) {
        targets.push_back(NewTensor(&result));
        if (!earlier.empty()) flow_.ties.emplace_back(earlier[result.index], targets.back());
      }
      KEEL_RETURN_IF_ERROR(AddBlock(branch, task.regions.emplace_back()));
      Yield(branch, targets, task.regions.back());
    }
    tasks.push_back(std::move(task));
    DefineResults(op, targets, tasks);
    return absl::OkStatus();
  }

  // The op's results are what its regions left in `targets`.
  void DefineResults(const Op& op, const std::vector<TensorId>& targets, Tasks& tasks) {
    std::vector<TensorId> results;
    for (const Value& result : op.results) {
      results.push_back(TensorOf(&result));
      flow_.ties.emplace_back(targets[result.index], results.back());
    }
    Mark(tasks, results, true);
  }

  const Fusion& fusion_;
  Kernels kernels_;
  codegen::Generator& generator_;
  Flow flow_;
  std::optional<Tiled> just_tiled_;  // If the last task was such a routine.
  absl::flat_hash_map<const Value*, TensorId> tensors_;
};

}  // namespace

absl::StatusOr<Flow> BuildFlow(const ir::Block& block,
                               std::span<const runtime::Parameter> parameters, const Fusion& fusion,
                               codegen::Generator& generator) {
  KEEL_ASSIGN(Kernels kernels, BuildKernels(block, fusion));
  return FlowBuilder(fusion, std::move(kernels), generator).Build(block, parameters);
}

}  // namespace keel::compile
