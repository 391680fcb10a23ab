#include "codegen/llvm/emit_expressions.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "codegen/llvm/emit_arithmetic.h"
#include "codegen/target.h"

namespace keel::codegen {

using ir::ElementType;
using ir::NodeId;
using ir::Primitive;

namespace {

constexpr int64_t kMostStridedLanes = 32;
constexpr int64_t kFarBytes = 1024;
constexpr int64_t kBytesAheadInColumn = 128;
// A test of so many vectors at once is a small part of their work, and likely to be foreseen.
constexpr int64_t kRegistersInTest = 4;
// Intel's dividers take twice as long for 512 bits. Narrower vectors are divided sooner than
// checked.
constexpr int kSlowlyDividedBits = 512;
constexpr int64_t kRegistersToShareDivisor = 8;

}  // namespace

ExpressionEmitter::ExpressionEmitter(const LlvmBuilder& llvm, const LoopNest& nest,
                                     std::span<const Value> buffers)
    : llvm_(llvm),
      nest_(nest),
      exprs_(*nest.exprs),
      dependence_(nest),
      vector_(dependence_.PositionOf(nest.vector_loop)),
      unrolled_(dependence_.PositionOf(nest.unrolled_loop)),
      lanes_(vector_ < 0 ? 1 : nest.loops[vector_].step),
      copies_(unrolled_ < 0 ? 1 : static_cast<int>(nest.loops[unrolled_].step)),
      values_(static_cast<size_t>(exprs_.size()) * copies_) {
  for (size_t i = 0; i < buffers.size(); ++i)
    buffers_.emplace_back(llvm, nest.buffers[i], buffers[i]);
}

Value ExpressionEmitter::Known(NodeId id, int copy) const {
  return values_[(id * copies_) + (dependence_.Varies(id, unrolled_) ? copy : 0)];
}

Value ExpressionEmitter::Get(ir::Expr expr, int copy, int64_t lanes) const {
  return llvm_.Splat(Known(expr.id, copy), lanes);
}

void ExpressionEmitter::EmitDepth(int depth) {
  const auto in_loops = [&](NodeId id) {
    return dependence_.phase(id) == Dependence::Phase::kLoops;
  };
  std::vector<NodeId> nodes;
  for (const NodeId id : dependence_.live()) {
    if (!in_loops(id) || dependence_.depth(id) != depth) continue;
    if (exprs_.node(id).primitive == Primitive::kConstant) {
      Emit(id);
    } else {
      nodes.push_back(id);
    }
  }
  EmitNodes(nodes, dependence_.live());
  const auto hoist = [&](int buffer, NodeId index, int64_t scale) {
    if (!in_loops(index) || dependence_.depth(index) <= depth ||
        !dependence_.Stride(index, vector_))
      return;
    for (int copy = 0; copy < copies_; ++copy) PartialAddress(buffer, index, scale, copy, depth);
  };
  for (const NodeId id : dependence_.live()) {
    const ir::Node& node = exprs_.node(id);
    if (node.primitive == Primitive::kLoad)
      hoist(static_cast<int>(node.payload), node.inputs[0], 1);
    if (SharesDivisor(id) && dependence_.depth(node.inputs[1]) == depth)
      divisors_.insert_or_assign(id,
                                 SharedDivisor(llvm_, Known(node.inputs[1], 0), node.type, lanes_));
  }
  for (const auto* stores : {&nest_.inner_stores, &nest_.outer_stores}) {
    for (const Store& store : *stores)
      hoist(store.buffer, store.index.id, store.value.imaginary ? 2 : 1);
  }
}

void ExpressionEmitter::EmitNodes(Nodes nodes, Nodes users) {
  for (size_t i = 0; i < nodes.size(); ++i) {
    Emit(nodes[i]);
    if (!IsWorthTesting(nodes[i])) continue;
    const Nodes stretch = StretchAfter(exprs_, nodes[i], nodes.subspan(i + 1), users, roots_);
    if (!stretch.empty()) EmitVersions(nodes[i], stretch);
    i += stretch.size();
  }
}

// In a nest without loops, a test has the same outcome as last time, as a rule, and shortens a
// wait.
bool ExpressionEmitter::IsWorthTesting(NodeId condition) const {
  if (exprs_.node(condition).type != ElementType::kBool || copies_ > 1 || !HostTarget().has_fma)
    return false;
  if (std::ranges::all_of(nest_.loops, &Loop::is_one_step)) return true;
  return dependence_.Varies(condition, vector_) &&
         lanes_ * 32 >= kRegistersInTest * HostTarget().vector_bits;
}

void ExpressionEmitter::EmitVersions(NodeId condition, Nodes stretch) {
  Value fails = llvm_.Any(Known(condition, 0), /*is_set=*/false);
  LLVMBasicBlockRef brief = llvm_.NewBlock();
  LLVMBasicBlockRef general = llvm_.NewBlock();
  LLVMBasicBlockRef after = llvm_.NewBlock();
  LLVMBuildCondBr(llvm_, fails, general, brief);
  const auto emit = [&](LLVMBasicBlockRef block, bool holds) {
    llvm_.Enter(block);
    const NodeId outer = std::exchange(holding_, holds ? condition : ir::kNoNode);
    const std::vector<NodeId> version = VersionOf(exprs_, stretch, condition, holds);
    EmitNodes(version, version);
    holding_ = outer;
    LLVMBuildBr(llvm_, after);
    return std::pair(Known(stretch.back(), 0), llvm_.block());
  };
  const auto [first, first_end] = emit(brief, true);
  const auto [second, second_end] = emit(general, false);
  llvm_.Enter(after);
  values_[stretch.back()] = llvm_.Phi(first, first_end);
  LlvmBuilder::AddIncoming(values_[stretch.back()], second, second_end);
}

bool ExpressionEmitter::SharesDivisor(NodeId id) const {
  const ir::Node& node = exprs_.node(id);
  if (node.primitive != Primitive::kDivide || !IsFloat(node.type) || copies_ > 1 ||
      HostTarget().vector_bits < kSlowlyDividedBits || !dependence_.Varies(id, vector_) ||
      dependence_.phase(id) != Dependence::Phase::kLoops) {
    return false;
  }
  const int64_t register_lanes = kSlowlyDividedBits / BitWidth(node.type);
  return dependence_.depth(node.inputs[1]) <= vector_ && lanes_ % register_lanes == 0 &&
         nest_.loops[vector_].extent >= kRegistersToShareDivisor * register_lanes;
}

void ExpressionEmitter::EmitEpilogue() {
  std::vector<NodeId> nodes;
  for (const NodeId id : dependence_.live()) {
    if (dependence_.phase(id) == Dependence::Phase::kEpilogue) nodes.push_back(id);
  }
  EmitNodes(nodes, dependence_.live());
}

std::vector<Value> ExpressionEmitter::EmitMerge(std::span<const Value> left,
                                                std::span<const Value> right) {
  // A merge is a function of the variables and of constants alone.
  std::vector<bool> is_needed(exprs_.size());
  for (const Accumulator& accumulator : nest_.accumulators) is_needed[accumulator.merge.id] = true;
  for (NodeId id = exprs_.size() - 1; id >= 0; --id) {
    if (is_needed[id]) exprs_.ForEachInput(id, [&](NodeId input) { is_needed[input] = true; });
  }
  std::vector<Value> known(exprs_.size());
  for (const NodeId id : dependence_.live()) {
    if (!is_needed[id]) continue;
    const ir::Node& node = exprs_.node(id);
    if (node.primitive == Primitive::kConstant) {
      known[id] = llvm_.Splat(Known(id, 0), LlvmBuilder::Lanes(left[0]));
    } else if (node.primitive == Primitive::kVariable) {
      const int64_t k = node.payload / 3;
      known[id] = node.payload == RunningValue(k) ? left[k] : right[k];
    } else {
      std::array<Value, 3> inputs = {};
      for (int i = 0; i < 3 && node.inputs[i] != ir::kNoNode; ++i)
        inputs[i] = known[node.inputs[i]];
      known[id] = EmitArithmetic(llvm_, node, exprs_.node(node.inputs[0]).type, inputs);
    }
  }
  std::vector<Value> merged;
  merged.reserve(left.size());
  for (const Accumulator& accumulator : nest_.accumulators)
    merged.push_back(known[accumulator.merge.id]);
  return merged;
}

void ExpressionEmitter::Emit(NodeId id) {
  const int copies = dependence_.Varies(id, unrolled_) ? copies_ : 1;
  for (int copy = 0; copy < copies; ++copy) values_[(id * copies_) + copy] = Compute(id, copy);
}

Value ExpressionEmitter::Compute(NodeId id, int copy) {
  const ir::Node& node = exprs_.node(id);
  const NodeId input = node.inputs[0];
  const int64_t lanes = dependence_.Varies(id, vector_) ? lanes_ : 1;
  switch (node.primitive) {
    case Primitive::kConstant:
      return llvm_.Bits(node.payload, node.type);
    case Primitive::kLoop:
      return counters_.at(static_cast<int>(node.payload));
    case Primitive::kVariable:
      return variables_.at({node.payload, copy});
    case Primitive::kAffine:
      return nullptr;  // Its users know which lanes and type they need.
    case Primitive::kAsIndex:
      return Known(input, copy);
    case Primitive::kIndexValue:
      return IndexValue(input, copy, node.type, true);
    case Primitive::kLoad:
      return Load(node, copy);
    case Primitive::kQuotient:
    case Primitive::kModulo:
    case Primitive::kIndexInRange: {
      const ElementType type = IndexType(input, node.payload);
      Value index = IndexValue(input, copy, type, true);
      Value limit = llvm_.Splat(llvm_.Int(node.payload, type), lanes);
      if (node.primitive == Primitive::kQuotient) return LLVMBuildUDiv(llvm_, index, limit, "");
      if (node.primitive == Primitive::kModulo) return LLVMBuildURem(llvm_, index, limit, "");
      return LLVMBuildICmp(llvm_, LLVMIntULT, index, limit, "");
    }
    case Primitive::kRunningSum:
      return RunningSum(node, copy);
    case Primitive::kDivide:
      if (const auto shared = divisors_.find(id); shared != divisors_.end())
        return shared->second.Divide(llvm_, Known(input, copy));
      break;
    case Primitive::kSelect:
      if (IsShortcut(node))
        return llvm_.Splat(Known(node.inputs[input == holding_ ? 1 : 2], copy), lanes);
      break;
    default:
      break;
  }
  std::array<Value, 3> inputs = {};
  for (int i = 0; i < 3 && node.inputs[i] != ir::kNoNode; ++i) {
    inputs[i] = llvm_.Splat(Known(node.inputs[i], copy), lanes);
  }
  return EmitArithmetic(llvm_, node, exprs_.node(input).type, inputs);
}

// In each round, the upper half of each group of lanes adds the last of its lower half.
Value ExpressionEmitter::RunningSum(const ir::Node& node, int copy) {
  const auto add = [&](Value a, Value b) {
    return EmitArithmetic(llvm_, {Primitive::kAdd, node.type}, node.type, {a, b});
  };
  Value terms = llvm_.Splat(Known(node.inputs[1], copy), lanes_);
  if (vector_ >= nest_.outer_loops()) {
    Value nothing = llvm_.Splat(
        IsFloat(node.type) ? LLVMConstReal(llvm_.TypeOf(node.type), -0.0) : llvm_.Int(0, node.type),
        lanes_);
    if (fresh_ != nullptr) terms = LLVMBuildSelect(llvm_, fresh_, terms, nothing, "");
    std::vector<int64_t> picks(lanes_);
    for (int64_t half = 1; half < lanes_; half *= 2) {
      for (int64_t lane = 0; lane < lanes_; ++lane)
        picks[lane] = (lane & half) != 0 ? (lane / half * half) - 1 : lanes_ + lane;
      terms = add(terms, llvm_.Shuffle(terms, nothing, picks));
    }
    if (node.payload != 0) terms = llvm_.Shuffle(terms, nullptr, std::vector(lanes_, lanes_ - 1));
  }
  return add(Known(node.inputs[0], copy), terms);
}

// For loads from memory that the processor's prefetcher does not keep up with. Otherwise 0.
int64_t ExpressionEmitter::BytesToPrefetch(NodeId index, int buffer) const {
  const int innermost = static_cast<int>(nest_.loops.size()) - 1;
  const Buffer& read = nest_.buffers[buffer];
  const auto bytes_along = [&](int loop) {
    return SaturatingMul(std::max<int64_t>(0, dependence_.Stride(index, loop).value_or(0)),
                         ByteWidth(read.carrier));
  };
  if (read.bytes_to_next_chunk != 0) return read.bytes_to_next_chunk;
  if (read.bytes() <= cost::kCacheBytes) return 0;
  // A sum down columns has too many streams.
  if (unrolled_ < 0)
    return vector_ != innermost && bytes_along(innermost) >= kFarBytes ? kBytesAheadInColumn : 0;
  // Unrolled copies each go along one of the next few rows, which make very short streams.
  const int64_t step = SaturatingMul(bytes_along(unrolled_), copies_);
  return vector_ == innermost && step > 0 && step <= cost::kCacheBytes / 4
             ? RoundUp(4 * kFarBytes, step)
             : 0;
}

// Whole vectors cover the span, the last one moved back to end with it.
Value ExpressionEmitter::LoadByShuffles(int buffer, NodeId index, int64_t stride, int copy) {
  const BufferAccess& access = buffers_[buffer];
  const bool inside = nest_.IsInside(index, buffer);
  Value offset = inside ? nullptr : IndexValue(index, copy, ElementType::kI64, false);
  const auto window = [&](int64_t start) {
    Value& known = windows_[{buffer, exprs_.affine(index).terms, ConstantPart(index, copy) + start,
                             dependence_.Varies(index, unrolled_) ? copy : 0, inside}];
    if (known == nullptr) {
      Value step = llvm_.Int(start);
      known = inside ? access.LoadStrided(
                           llvm_.Offset(Address(buffer, index, 1, copy), access.stored(), step), 1,
                           lanes_)
                     : access.LoadClipped(
                           start == 0 ? offset : LLVMBuildAdd(llvm_, offset, step, ""), lanes_);
    }
    return known;
  };
  if (stride == 1 || lanes_ == 1) return window(0);

  int64_t lowest = std::min<int64_t>(0, stride * (lanes_ - 1));
  int64_t end = std::max<int64_t>(0, stride * (lanes_ - 1)) + 1;
  // The fields of a record, such as the parts of a complex number, then share their vectors.
  const auto is_whole = [&](const auto& term) { return term.second % stride == 0; };
  if (stride > 0 && nest_.buffers[buffer].length % stride == 0 &&
      std::ranges::all_of(exprs_.affine(index).terms, is_whole)) {
    const int64_t constant = ConstantPart(index, copy);
    lowest = (FloorDiv(constant, stride) * stride) - constant;
    end = lowest + (stride * lanes_);
  }
  Value result = LLVMGetPoison(llvm_.TypeOf(nest_.buffers[buffer].carrier, lanes_));
  std::vector<int64_t> picks(lanes_);
  for (int64_t next = lowest; next < end; next += lanes_) {
    const int64_t start = std::min(next, end - lanes_);
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const int64_t within = (lane * stride) - start;
      picks[lane] = within >= 0 && within < lanes_ ? lanes_ + within : lane;
    }
    result = llvm_.Shuffle(result, window(start), picks);
  }
  return result;
}

Value ExpressionEmitter::Load(const ir::Node& node, int copy) {
  const int buffer = static_cast<int>(node.payload);
  const NodeId index = node.inputs[0];
  const BufferAccess& access = buffers_[buffer];
  const std::optional<int64_t> stride = dependence_.Stride(index, vector_);
  const bool inside = nest_.IsInside(index, buffer);
  if (const int64_t ahead = inside && stride == 1 ? BytesToPrefetch(index, buffer) : 0)
    access.Prefetch(Address(buffer, index, 1, copy), lanes_, ahead,
                    nest_.buffers[buffer].bytes_to_next_chunk == 0);
  if (stride && *stride != 0 && std::abs(*stride) <= MaxShuffledStride(lanes_))
    return LoadByShuffles(buffer, index, *stride, copy);
  const bool may_insert = lanes_ <= kMostInsertedLanes ||
                          (lanes_ <= kMostStridedLanes && std::has_single_bit<uint64_t>(lanes_));
  if (inside && stride && (stride == 0 || may_insert))
    return access.LoadStrided(Address(buffer, index, 1, copy), *stride, stride == 0 ? 1 : lanes_);
  const ElementType type = IndexType(index, nest_.buffers[buffer].length);
  return access.LoadAt(IndexValue(index, copy, type, true), !inside);
}

void ExpressionEmitter::EmitStores(const std::vector<Store>& stores) {
  for (const StoreRun& run : RunsOf(stores, nest_, dependence_, vector_)) EmitRun(run);
}

void ExpressionEmitter::EmitRun(const StoreRun& run) {
  const Store& first = *run[0];
  const BufferAccess& access = buffers_[first.buffer];
  const NodeId index = first.index.id;
  const std::optional<int64_t> stride = dependence_.Stride(index, vector_);
  const int64_t lanes = stride == 0 ? 1 : lanes_;
  const bool is_complex = static_cast<bool>(first.value.imaginary);
  Value mask = nest_.works_in_place() && lanes > 1 ? fresh_ : nullptr;
  if (mask != nullptr)
    mask = llvm_.Interleave(std::vector(run.size() * (is_complex ? 2 : 1), mask));
  for (int copy = 0; copy < copies_; ++copy) {
    std::vector<Value> parts;
    for (const Store* store : run) {
      parts.push_back(Get(store->value.value, copy, lanes));
      if (is_complex) parts.push_back(Get(store->value.imaginary, copy, lanes));
    }
    Value value = llvm_.Interleave(std::move(parts));
    if (lanes == 1 || stride == std::ssize(run)) {
      access.StoreContiguous(Address(first.buffer, index, is_complex ? 2 : 1, copy), value, mask);
      continue;
    }
    Value offsets =
        IndexValue(index, copy, IndexType(index, nest_.buffers[first.buffer].length), true);
    if (is_complex) {
      Value even = LLVMBuildAdd(llvm_, offsets, offsets, "");
      offsets = llvm_.Interleave(
          {even, LLVMBuildSub(llvm_, even, LLVMConstAllOnes(LLVMTypeOf(even)), "")});
    }
    access.StoreAt(offsets, value, mask);
  }
}

ElementType ExpressionEmitter::IndexType(NodeId index, int64_t limit) const {
  const auto [low, high] = exprs_.bounds(index);
  const bool fits = low > INT32_MIN && std::max(high, limit) < INT32_MAX;
  return fits && dependence_.Varies(index, vector_) ? ElementType::kI32 : ElementType::kI64;
}

int64_t ExpressionEmitter::ConstantPart(NodeId index, int copy) const {
  auto constant = static_cast<uint64_t>(exprs_.affine(index).constant);
  for (const auto& [atom, coefficient] : exprs_.affine(index).terms) {
    if (exprs_.node(atom).primitive == Primitive::kLoop && dependence_.Varies(atom, unrolled_)) {
      constant += static_cast<uint64_t>(coefficient) * copy;
    }
  }
  return static_cast<int64_t>(constant);
}

Value ExpressionEmitter::Sum(const Terms& terms, ElementType type, int64_t lanes) {
  if (terms.empty()) return LLVMConstNull(llvm_.TypeOf(type, lanes));
  if (const auto found = sums_.find({terms, type, lanes}); found != sums_.end())
    return found->second;
  const auto [atom, coefficient] = terms.back();
  // Atoms are never negative.
  Value sum = LLVMBuildIntCast2(llvm_, atom, llvm_.TypeOf(type, lanes), 0, "");
  if (coefficient != 1)
    sum = LLVMBuildMul(llvm_, sum, llvm_.Splat(llvm_.Int(coefficient, type), lanes), "");
  if (terms.size() > 1) {
    sum = LLVMBuildAdd(llvm_, Sum(Terms(terms.begin(), terms.end() - 1), type, lanes), sum, "");
  }
  return sums_[{terms, type, lanes}] = sum;
}

Value ExpressionEmitter::IndexValue(NodeId index, int copy, ElementType type, bool all_lanes) {
  auto terms = exprs_.affine(index).terms;
  std::ranges::sort(terms, {}, [&](const auto& term) {
    return std::pair(dependence_.depth(term.first), term.first);
  });
  Terms scalars;
  Terms vectors;
  int64_t stride = 0;
  for (const auto& [atom, coefficient] : terms) {
    Value value = Known(atom, copy);
    (LlvmBuilder::Lanes(value) == 1 ? scalars : vectors).emplace_back(value, coefficient);
    if (LlvmBuilder::Lanes(value) == 1 && dependence_.Varies(atom, vector_)) stride = coefficient;
  }
  Value sum = Sum(scalars, type, 1);
  const int64_t constant = ConstantPart(index, copy);
  if (!all_lanes || !dependence_.Varies(index, vector_)) {
    return constant == 0 ? sum : LLVMBuildAdd(llvm_, sum, llvm_.Int(constant, type), "");
  }
  sum =
      LLVMBuildAdd(llvm_, llvm_.Splat(sum, lanes_), llvm_.Ramp(constant, stride, lanes_, type), "");
  return vectors.empty() ? sum : LLVMBuildAdd(llvm_, sum, Sum(vectors, type, lanes_), "");
}

Value ExpressionEmitter::PartialAddress(int buffer, NodeId index, int64_t scale, int copy,
                                        int depth) {
  Value address = buffers_[buffer].base();
  for (int level = 0; level <= depth; ++level) {
    Terms terms;
    for (const auto& [atom, coefficient] : exprs_.affine(index).terms) {
      if (dependence_.depth(atom) == level)
        terms.emplace_back(Known(atom, copy), coefficient * scale);
    }
    if (terms.empty()) continue;
    Value offset = Sum(terms, ElementType::kI64, 1);
    Value& known = addresses_[{address, buffers_[buffer].stored(), offset}];
    if (known == nullptr) known = llvm_.Offset(address, buffers_[buffer].stored(), offset);
    address = known;
  }
  return address;
}

Value ExpressionEmitter::Address(int buffer, NodeId index, int64_t scale, int copy) {
  return llvm_.Offset(PartialAddress(buffer, index, scale, copy, dependence_.depth(index)),
                      buffers_[buffer].stored(), llvm_.Int(ConstantPart(index, copy) * scale));
}

}  // namespace keel::codegen
