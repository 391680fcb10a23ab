#include "partition/indexing.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace keel::partition {
namespace {

using ir::ElementType;
using ir::OpKind;
using ir::Value;

class Localizer {
 public:
  Localizer(ShardBuilder& builder, const ir::Op& op, const Division& division, ir::Op& local)
      : builder_(builder), op_(op), division_(division), local_(local) {}

  Value* Run() {
    if (op_.kind == OpKind::kGather || op_.kind == OpKind::kScatter) return ShiftIndexVectors();
    if (op_.kind == OpKind::kDynamicUpdateSlice) {
      ShiftUpdate();
      return nullptr;
    }
    ShiftSlice();
    return held_;
  }

  Axes AxesOf(int64_t dim) const { return division_.AxesOf(0, dim, ir::Factor::Kind::kIndexed); }

 private:
  int64_t ShardSize(int64_t dim) const {
    return CeilDiv(op_.operand_type(0).dims[dim], Count(AxesOf(dim)));
  }

  Value* Limit(OpKind kind, Value* index, int64_t bound) {
    return builder_.Binary(kind, index, builder_.Constant(ir::Literal::OfBits(index->type, bound)));
  }
  Value* Clamp(Value* index, int64_t highest) {
    return Limit(OpKind::kMinimum, Limit(OpKind::kMaximum, index, 0), highest);
  }

  // As i64, in which an index keeps its side of the bounds after an offset is subtracted.
  Value* Widened(Value* index) {
    if (index->type.element == ElementType::kU64) index = Limit(OpKind::kMinimum, index, INT64_MAX);
    return builder_.Convert(index, ElementType::kI64);
  }

  // Where a box of `extent` elements starts, counted from this device's first element.
  Value* Relative(Value* index, int64_t dim, int64_t extent) {
    // A scatter skips an index that is out of bounds; the others clamp it.
    if (op_.kind != OpKind::kScatter) index = Clamp(index, op_.operand_type(0).dims[dim] - extent);
    Value* offset = builder_.Offset(AxesOf(dim), ShardSize(dim));
    return builder_.Binary(OpKind::kSubtract, index, builder_.Broadcast(offset, index->type.dims));
  }

  void Require(Value* condition) {
    held_ = held_ == nullptr ? condition : builder_.Binary(OpKind::kAnd, held_, condition);
  }

  Value* ShiftComponent(Value* index, int64_t dim) {
    if (AxesOf(dim).empty()) return index;
    index = Relative(index, dim, 1);
    if (op_.kind == OpKind::kGather)
      Require(builder_.IsWithin(index, builder_.Index(ShardSize(dim))));
    return index;
  }

  Value* ShiftIndexVectors() {
    const bool is_gather = op_.kind == OpKind::kGather;
    const ir::Ints& dims =
        op_.Get(is_gather ? ir::attr::kStartIndexMap : ir::attr::kScatterDimsToOperandDims);
    const int64_t vector_dim = op_.Get(ir::attr::kIndexVectorDim);
    Value*& indexes = local_.operands[local_.results.size()];
    indexes = Widened(indexes);
    if (vector_dim == indexes->type.rank()) {
      indexes = ShiftComponent(indexes, dims[0]);
    } else {
      ir::Values parts;
      for (int64_t i = 0; i < std::ssize(dims); ++i) {
        parts.push_back(
            ShiftComponent(builder_.SliceInDim(indexes, vector_dim, i, i + 1), dims[i]));
      }
      indexes = builder_.Concatenate(std::move(parts), vector_dim);
    }
    if (!is_gather) return nullptr;
    const ir::Ints& sizes = local_.type().dims;
    const ir::Ints batch = ir::Complement(local_.type().rank(), op_.Get(ir::attr::kOffsetDims));
    return builder_.Broadcast(builder_.Reshape(held_, ir::Pick(sizes, batch)), sizes, batch);
  }

  // Cuts the box out of the shard ahead of the op, along each divided dimension.
  void ShiftSlice() {
    const bool is_static = op_.kind == OpKind::kSlice;
    const ir::Ints& sizes = local_.type().dims;
    for (int d = 0; d < std::ssize(sizes); ++d) {
      if (AxesOf(d).empty()) continue;
      Value* start = is_static ? builder_.Index(op_.Get(ir::attr::kStartIndices)[d])
                               : Widened(local_.operands[1 + d]);
      start = Relative(start, d, sizes[d]);
      local_.operands[0] = builder_.SliceBeyond(local_.operands[0], d, start, sizes[d],
                                                1 - sizes[d], ShardSize(d) - 1);
      Value* held = builder_.RunIsWithin(start, sizes[d], builder_.Index(ShardSize(d)));
      Require(builder_.Broadcast(held, sizes, {d}));
      if (!is_static) continue;
      SetEntry(local_, ir::attr::kStartIndices, d, 0);
      SetEntry(local_, ir::attr::kLimitIndices, d, sizes[d]);
    }
  }

  // Each device rewrites a box of its shard, with the old values where the update does not reach.
  void ShiftUpdate() {
    Value*& update = local_.operands[1];
    const std::span<Value*> starts = std::span(local_.operands).subspan(2);
    const ir::Ints extents = update->type.dims;
    ir::Ints box = extents;
    for (int d = 0; d < std::ssize(box); ++d) box[d] = std::min(box[d], local_.type().dims[d]);
    for (int d = 0; d < std::ssize(box); ++d) {
      starts[d] = Widened(starts[d]);
      if (AxesOf(d).empty()) continue;
      Value* start = Relative(starts[d], d, extents[d]);
      starts[d] = Clamp(start, ShardSize(d) - box[d]);
      Value* skipped = builder_.Binary(OpKind::kSubtract, starts[d], start);
      update = builder_.SliceBeyond(update, d, skipped, box[d], 1 - box[d], extents[d] - 1);
      Value* reached = builder_.RunIsWithin(skipped, box[d], builder_.Index(extents[d]));
      Require(builder_.Broadcast(reached, box, {d}));
    }
    update = builder_.Select(held_, update, builder_.DynamicSlice(local_.operands[0], starts, box));
  }

  ShardBuilder& builder_;
  const ir::Op& op_;
  const Division& division_;
  ir::Op& local_;
  Value* held_ = nullptr;
};

}  // namespace

Value* LocalizeIndexes(ShardBuilder& builder, const ir::Op& op, const Division& division,
                       ir::Op& local) {
  Localizer localizer(builder, op, division, local);
  for (int d = 0; !op.operands.empty() && d < op.operand_type(0).rank(); ++d) {
    if (!localizer.AxesOf(d).empty()) return localizer.Run();
  }
  return nullptr;
}

}  // namespace keel::partition
