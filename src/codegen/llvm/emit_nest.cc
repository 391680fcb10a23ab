#include "codegen/llvm/emit_nest.h"

#include <utility>

#include "base/arithmetic.h"
#include "codegen/llvm/emit_expressions.h"

namespace keel::codegen {
namespace {

using ir::ElementType;

// For each unrolled copy, the value of each accumulator.
using State = std::vector<std::vector<Value>>;

constexpr int64_t kMostMaskedSteps = 4;

// For each loop, the steps in a run at each level of the tree of merges, the longest last.
std::vector<ir::Ints> PlanRuns(const LoopNest& nest) {
  std::vector<ir::Ints> runs(nest.loops.size());
  if (!nest.merge_traits.rounds) return runs;
  const int64_t longest = nest.longest_run;
  int64_t terms = 1;  // What one step adds to the sum at hand.
  for (auto i = std::ssize(nest.loops) - 1; i >= nest.outer_loops(); --i) {
    const Loop& loop = nest.loops[i];
    const int64_t steps = CeilDiv(loop.pieces() == 1 ? loop.extent : loop.piece, loop.step);
    int64_t run = 1;
    while (CeilDiv(steps, run) > longest / terms) {
      run *= longest / std::exchange(terms, 1);
      runs[i].push_back(run);
    }
    terms *= CeilDiv(steps, run);
  }
  return runs;
}

class NestEmitter {
 public:
  NestEmitter(const LlvmBuilder& llvm, const LoopNest& nest, std::span<const Value> buffers)
      : llvm_(llvm),
        nest_(nest),
        exprs_(llvm, nest, buffers),
        outer_(nest.outer_loops()),
        runs_(PlanRuns(nest)) {}

  void Emit(Value chunk) {
    DecodeChunk(chunk);
    EmitOuter(0);
  }

 private:
  struct Range {
    Value begin;
    Value end;
  };

  // The chunk's number has a digit for each loop that is cut in pieces.
  void DecodeChunk(Value chunk) {
    ranges_.resize(nest_.loops.size());
    int64_t reduction_pieces = 1;
    for (size_t i = outer_; i < nest_.loops.size(); ++i)
      reduction_pieces *= nest_.loops[i].pieces();
    if (reduction_pieces > 1) {
      exprs_.SetCounter(kReductionPiece,
                        LLVMBuildURem(llvm_, chunk, llvm_.Int(reduction_pieces), ""));
    }
    int64_t left = nest_.chunks();
    for (size_t i = nest_.loops.size(); i-- > 0;) {
      const Loop& loop = nest_.loops[i];
      ranges_[i] = {llvm_.Int(0), llvm_.Int(loop.extent)};
      if (loop.pieces() == 1) continue;
      Value piece = chunk;
      left /= loop.pieces();
      if (left > 1) {
        piece = LLVMBuildURem(llvm_, chunk, llvm_.Int(loop.pieces()), "");
        chunk = LLVMBuildUDiv(llvm_, chunk, llvm_.Int(loop.pieces()), "");
      }
      Value begin = LLVMBuildMul(llvm_, piece, llvm_.Int(loop.piece), "");
      Value end = LLVMBuildAdd(llvm_, begin, llvm_.Int(loop.piece), "");
      if (loop.extent % loop.piece != 0) {
        Value is_last = LLVMBuildICmp(llvm_, LLVMIntEQ, piece, llvm_.Int(loop.pieces() - 1), "");
        end = LLVMBuildSelect(llvm_, is_last, llvm_.Int(loop.extent), end, "");
      }
      ranges_[i] = {begin, end};
    }
  }

  void SetCounter(const Loop& loop, Value counter) {
    Value at = counter;
    if (loop.overlaps()) {
      at = llvm_.Intrinsic("llvm.umin", {LLVMTypeOf(counter)},
                           {counter, llvm_.Int(loop.extent - loop.step)});
    }
    exprs_.SetCounter(loop.id, at);
    if (!loop.overlaps() || loop.id != nest_.vector_loop) return;
    repeated_ = LLVMBuildTrunc(llvm_, LLVMBuildSub(llvm_, counter, at, ""),
                               llvm_.TypeOf(ElementType::kI32), "");
    exprs_.SetFreshLanes(FreshLanes());
  }

  Value FreshLanes() const {
    return LLVMBuildICmp(llvm_, LLVMIntSGE, llvm_.Ramp(0, 1, exprs_.lanes(), ElementType::kI32),
                         llvm_.Splat(repeated_, exprs_.lanes()), "");
  }

  // `body` takes the state from one iteration to the next.
  template <typename Body>
  void EmitLoop(int position, Range range, State& state, const Body& body) {
    const Loop& loop = nest_.loops[position];
    const auto step = [&](Value counter) {
      SetCounter(loop, counter);
      body();
    };
    if (loop.is_one_step() || (loop.piece == loop.step && !loop.overlaps())) {
      step(range.begin);
    } else {
      Count(range, loop.step, state, step);
    }
  }

  // The range is not empty.
  template <typename Body>
  void Count(Range range, int64_t stride, State& state, const Body& body) {
    const auto [begin, end] = range;
    LLVMBasicBlockRef before = llvm_.block();
    LLVMBasicBlockRef top = llvm_.NewBlock();
    LLVMBuildBr(llvm_, top);
    llvm_.Enter(top);
    Value counter = llvm_.Phi(begin, before);
    for (auto& copy : state) {
      for (Value& value : copy) value = llvm_.Phi(value, before);
    }
    const State phis = state;
    body(counter);
    Value next = LLVMBuildNUWAdd(llvm_, counter, llvm_.Int(stride), "");
    LlvmBuilder::AddIncoming(counter, next, llvm_.block());
    for (size_t copy = 0; copy < state.size(); ++copy) {
      for (size_t k = 0; k < state[copy].size(); ++k) {
        LlvmBuilder::AddIncoming(phis[copy][k], state[copy][k], llvm_.block());
      }
    }
    LLVMBasicBlockRef after = llvm_.NewBlock();
    LLVMBuildCondBr(llvm_, LLVMBuildICmp(llvm_, LLVMIntULT, next, end, ""), top, after);
    llvm_.Enter(after);
  }

  void EmitOuter(int depth) {
    State state(exprs_.copies());
    exprs_.EmitDepth(depth);
    if (depth < outer_) {
      EmitLoop(depth, ranges_[depth], state, [&] { EmitOuter(depth + 1); });
      return;
    }
    if (!nest_.accumulators.empty()) EmitReduction(state);
    exprs_.EmitStores(nest_.outer_stores);
  }

  void EmitReduction(State& state) {
    for (int copy = 0; copy < exprs_.copies(); ++copy) {
      for (const Accumulator& accumulator : nest_.accumulators) {
        state[copy].push_back(exprs_.Get(accumulator.start, copy, exprs_.lanes()));
      }
    }
    start_ = state;
    EmitInner(outer_, state);
    if (LanesReduce()) {
      for (auto& copy : state) copy = JoinLanes(copy);
    }
    Publish(state, FinalValue);
    exprs_.EmitEpilogue();
  }

  void EmitInner(int position, State& state) {
    EmitRuns(position, ranges_[position], runs_[position], state);
  }

  void EmitRuns(int position, Range range, ir::IntSpan runs, State& state) {
    if (runs.empty()) return EmitSteps(position, range, state);
    const int64_t length = runs.back() * nest_.loops[position].step;
    Count(range, length, state, [&](Value begin) {
      Value end =
          llvm_.Intrinsic("llvm.umin", {LLVMTypeOf(begin)},
                          {LLVMBuildNUWAdd(llvm_, begin, llvm_.Int(length), ""), range.end});
      State run = start_;
      EmitRuns(position, {begin, end}, runs.first(runs.size() - 1), run);
      for (size_t copy = 0; copy < state.size(); ++copy)
        state[copy] = exprs_.EmitMerge(state[copy], run[copy]);
    });
  }

  void EmitSteps(int position, Range range, State& state) {
    EmitLoop(position, range, state, [&] {
      const bool is_innermost = position + 1 == std::ssize(nest_.loops);
      if (is_innermost) Publish(state, RunningValue);
      exprs_.EmitDepth(position + 1);
      if (is_innermost) {
        EmitStep(state);
      } else {
        EmitInner(position + 1, state);
      }
    });
  }

  // Only the last step has any, so a longer loop branches round the mask.
  void UndoRepeatedLanes(const State& before, State& state) {
    const bool branches = nest_.loops.back().extent > kMostMaskedSteps * exprs_.lanes();
    LLVMBasicBlockRef usual = llvm_.block();
    LLVMBasicBlockRef last = branches ? llvm_.NewBlock() : nullptr;
    LLVMBasicBlockRef after = branches ? llvm_.NewBlock() : nullptr;
    if (branches) {
      LLVMBuildCondBr(llvm_, LLVMBuildIsNull(llvm_, repeated_, ""), after, last);
      llvm_.Enter(last);
    }
    Value fresh = FreshLanes();
    const State unmasked = state;
    const auto for_each_value = [&](const auto& visit) {
      for (size_t copy = 0; copy < state.size(); ++copy) {
        for (size_t k = 0; k < state[copy].size(); ++k) visit(state[copy][k], copy, k);
      }
    };
    for_each_value([&](Value& value, size_t copy, size_t k) {
      value = LLVMBuildSelect(llvm_, fresh, value, before[copy][k], "");
    });
    if (!branches) return;
    LLVMBuildBr(llvm_, after);
    llvm_.Enter(after);
    for_each_value([&](Value& value, size_t copy, size_t k) {
      value = llvm_.Phi(value, last);
      LlvmBuilder::AddIncoming(value, unmasked[copy][k], usual);
    });
  }

  void EmitStep(State& state) {
    const State before = state;
    for (int copy = 0; copy < exprs_.copies(); ++copy) {
      for (size_t k = 0; k < nest_.accumulators.size(); ++k)
        state[copy][k] = exprs_.Get(nest_.accumulators[k].next, copy, exprs_.lanes());
    }
    if (LanesReduce() && nest_.has_merge() && repeated_ != nullptr)
      UndoRepeatedLanes(before, state);
    exprs_.EmitStores(nest_.inner_stores);
  }

  std::vector<Value> JoinLanes(const std::vector<Value>& values) {
    const int64_t lanes = LlvmBuilder::Lanes(values[0]);
    if (lanes == 1) return values;
    const auto part = [&](int64_t first, int64_t count) {
      std::vector<Value> parts = values;
      for (Value& value : parts) value = llvm_.Window(value, first, count);
      return parts;
    };
    if (nest_.merge_traits.is_running_sum) return part(0, 1);
    const int64_t half = lanes / 2;
    const std::vector<Value> low = part(0, half);
    const std::vector<Value> joined = JoinLanes(exprs_.EmitMerge(low, part(half, half)));
    return lanes % 2 == 0 ? joined : exprs_.EmitMerge(joined, part(lanes - 1, 1));
  }

  void Publish(const State& state, int64_t (*number)(int64_t)) {
    for (int copy = 0; copy < exprs_.copies(); ++copy) {
      for (int64_t k = 0; k < std::ssize(state[copy]); ++k)
        exprs_.SetVariable(number(k), copy, state[copy][k]);
    }
  }

  bool LanesReduce() const { return exprs_.dependence().PositionOf(nest_.vector_loop) >= outer_; }

  const LlvmBuilder& llvm_;
  const LoopNest& nest_;
  ExpressionEmitter exprs_;
  int outer_;
  std::vector<ir::Ints> runs_;
  std::vector<Range> ranges_;
  State start_;
  Value repeated_ = nullptr;  // How many lanes of this step the one before has covered.
};

}  // namespace

void EmitNest(const LlvmBuilder& llvm, const LoopNest& nest, std::span<const Value> buffers,
              Value chunk) {
  NestEmitter(llvm, nest, buffers).Emit(chunk);
}

}  // namespace keel::codegen
