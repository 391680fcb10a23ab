#include <algorithm>

#include "compile/rewrite/rules.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::Ints;
using ir::Op;
using ir::Value;

// Whether the dimensions above 1 keep their order.
bool MovesOnlyUnitDims(const Ints& dims, const Ints& order) {
  Ints kept;
  for (size_t i = 0; i < order.size(); ++i) {
    if (dims[i] != 1) kept.push_back(order[i]);
  }
  return std::ranges::is_sorted(kept);
}

Value* SimplifyBroadcast(Builder& builder, const Op& op) {
  Value* x = op.operands[0];
  const Ints& mapping = op.Get(ir::attr::kBroadcastDimensions);
  if (x->type.elements() == op.type().elements()) {
    if (MovesOnlyUnitDims(x->type.dims, mapping)) return builder.Reshape(x, op.type().dims);
    Ints order = ir::Sequence(x->type.rank());
    std::ranges::sort(order, {}, [&](int64_t d) { return mapping[d]; });
    return builder.Reshape(builder.Transpose(x, order), op.type().dims);
  }
  if (!IsResultOf(x, kBroadcastInDim)) return nullptr;
  return builder.Broadcast(x->op->operands[0], op.type().dims,
                           ir::Pick(mapping, x->op->Get(ir::attr::kBroadcastDimensions)));
}

Value* SimplifyTranspose(Builder& builder, const Op& op) {
  Value* x = op.operands[0];
  const Ints& permutation = op.Get(ir::attr::kPermutation);
  if (MovesOnlyUnitDims(op.type().dims, permutation)) return builder.Reshape(x, op.type().dims);
  if (IsResultOf(x, kTranspose)) {
    return builder.Transpose(x->op->operands[0], ir::Pick(x->op->Get(ir::attr::kPermutation), permutation));
  }
  if (!IsResultOf(x, kBroadcastInDim)) return nullptr;
  return builder.Broadcast(
      x->op->operands[0], op.type().dims,
      ir::Pick(ir::InversePermutation(permutation), x->op->Get(ir::attr::kBroadcastDimensions)));
}

// One level only: a rule must not recurse on a chain of ops.
Value* SliceOfPart(Builder& builder, const Op& op, const Op& concatenate) {
  const int64_t dim = concatenate.Get(ir::attr::kDimension);
  Ints starts = op.Get(ir::attr::kStartIndices);
  Ints limits = op.Get(ir::attr::kLimitIndices);
  for (Value* part : concatenate.operands) {
    const bool is_within = starts[dim] >= 0 && limits[dim] <= part->type.dims[dim];
    if (is_within && part->type == op.type()) return part;
    if (is_within && !IsResultOf(part, kConcatenate) && !IsResultOf(part, kSlice))
      return builder.Slice(part, starts, limits, op.Get(ir::attr::kStrides));
    starts[dim] -= part->type.dims[dim];
    limits[dim] -= part->type.dims[dim];
  }
  return nullptr;
}

Value* SliceOfSlice(Builder& builder, const Op& outer, const Op& inner) {
  Ints starts = inner.Get(ir::attr::kStartIndices);
  Ints strides = inner.Get(ir::attr::kStrides);
  Ints limits = starts;
  for (size_t d = 0; d < starts.size(); ++d) {
    const int64_t count = outer.type().dims[d];
    starts[d] += outer.Get(ir::attr::kStartIndices)[d] * strides[d];
    strides[d] = count == 1 ? 1 : strides[d] * outer.Get(ir::attr::kStrides)[d];
    limits[d] = starts[d] + ((count - 1) * strides[d]) + 1;
  }
  return builder.Slice(inner.operands[0], starts, limits, strides);
}

Value* SimplifySlice(Builder& builder, const Op& op) {
  Value* x = op.operands[0];
  if (x->type == op.type()) return x;
  if (IsResultOf(x, kSlice)) return SliceOfSlice(builder, op, *x->op);
  return IsResultOf(x, kConcatenate) ? SliceOfPart(builder, op, *x->op) : nullptr;
}

Value* SimplifyDynamicSlice(Builder& builder, const Op& op) {
  Value* x = op.operands[0];
  Ints starts(x->type.rank(), 0);
  Ints limits = op.type().dims;
  for (size_t d = 0; d < starts.size(); ++d) {
    const int64_t room = x->type.dims[d] - limits[d];
    const ir::Literal* start = AsConstant(op.operands[1 + d]);
    if (room == 0) continue;
    if (start == nullptr) return nullptr;
    const bool is_huge = start->Int(0) < 0 && IsUnsigned(start->type().element);
    starts[d] = is_huge ? room : std::clamp<int64_t>(start->Int(0), 0, room);
    limits[d] += starts[d];
  }
  return builder.Slice(x, starts, limits);
}

}  // namespace

Value* SimplifyMovement(Builder& builder, const Op& op) {
  switch (op.kind) {
    case kBroadcastInDim:
      return SimplifyBroadcast(builder, op);
    case kTranspose:
      return SimplifyTranspose(builder, op);
    case kSlice:
      return SimplifySlice(builder, op);
    case kDynamicSlice:
      return SimplifyDynamicSlice(builder, op);
    case kReshape:
      if (IsResultOf(op.operands[0], kReshape))
        return builder.Reshape(op.operands[0]->op->operands[0], op.type().dims);
      [[fallthrough]];
    case kConvert:
    case kBitcastConvert:
    case kConcatenate:
      return op.operand_type(0) == op.type() ? op.operands[0] : nullptr;
    case kDynamicUpdateSlice:
      return op.operand_type(1) == op.type() ? op.operands[1] : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace keel::compile
