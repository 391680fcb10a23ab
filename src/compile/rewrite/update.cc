#include "compile/rewrite/update.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "compile/rewrite/combiner.h"
#include "ir/slicing.h"

namespace keel::compile {

using ir::Builder;
using ir::Ints;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

namespace {

bool OnlySurrounds(const Op& pad) {
  return IsZero(pad.operands[1]) && std::ranges::max(pad.Get(ir::attr::kInteriorPadding)) == 0 &&
         std::ranges::min(pad.Get(ir::attr::kEdgePaddingLow)) >= 0 &&
         std::ranges::min(pad.Get(ir::attr::kEdgePaddingHigh)) >= 0;
}

}  // namespace

std::optional<Update> Update::Of(const Op& op) {
  // This type has no zero.
  if (op.results.size() != 1 || op.type().rank() == 0 ||
      op.type().element == ir::ElementType::kF8E8M0FNU)
    return std::nullopt;
  const Update update(op);
  const bool is_update = op.kind == OpKind::kDynamicUpdateSlice ||
                         (op.kind == OpKind::kPad && OnlySurrounds(op)) ||
                         (op.kind == OpKind::kScatter && op.operand_type(0) == op.type() &&
                          (update.Overwrites() || OpOfCombiner(op.regions[0])));
  return is_update ? std::optional(update) : std::nullopt;
}

Value* Update::target() const { return op_->operands[op_->kind == OpKind::kPad ? 1 : 0]; }

Value* Update::values() const {
  if (op_->kind == OpKind::kScatter) return op_->operands[2];
  return op_->operands[op_->kind == OpKind::kPad ? 0 : 1];
}

bool Update::MayCollide() const { return op_->kind == OpKind::kScatter && MostTerms(*op_) > 1; }

bool Update::Overwrites() const {
  return op_->regions.empty() || op_->regions[0].results[0] == op_->regions[0].arguments[1].get();
}

bool Update::IsOneSlice() const {
  return op_->kind != OpKind::kScatter || SaturatingProduct(Sizes()) == values()->type.elements();
}

Ints Update::Sizes() const {
  return op_->kind == OpKind::kScatter ? ir::Slicing(*op_).SliceSizes() : values()->type.dims;
}

Values Update::Starts(Builder& builder) const {
  if (op_->kind == OpKind::kDynamicUpdateSlice)
    return {op_->operands.begin() + 2, op_->operands.end()};
  const ir::Type index = {ir::ElementType::kI64, {}};
  Values starts;
  if (op_->kind == OpKind::kPad) {
    for (const int64_t low : op_->Get(ir::attr::kEdgePaddingLow))
      starts.push_back(builder.Integer(index, low));
    return starts;
  }
  starts.assign(op_->type().rank(), builder.Integer(index, 0));
  const ir::IntSpan dims = ir::Slicing(*op_).start_map;
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    Value* entry =
        builder.SliceInDim(builder.Reshape(op_->operands[1], {std::ssize(dims)}), 0, i, i + 1);
    starts[dims[i]] = builder.Reshape(entry, {});
  }
  return starts;
}

Value* Update::Read(Builder& builder, Value* array) const {
  if (op_->kind == OpKind::kScatter) return GatherLike(builder, *op_, array);
  return builder.DynamicSlice(array, Starts(builder), values()->type.dims);
}

Value* Update::Write(Builder& builder, Value* array, Value* values) const {
  if (op_->kind == OpKind::kScatter) return ScatterLike(builder, *op_, array, values);
  return builder.DynamicUpdateSlice(array, values, Starts(builder));
}

Value* Update::Redo(Builder& builder, Value* array, Value* values) const {
  if (Overwrites()) return Write(builder, array, values);
  return builder.Insert(CloneOnto(*op_, {array, op_->operands[1], values}, {&array->type, 1}))[0];
}

// A pad's target is no array, and a product with a complex one turns an infinity into NaN.
bool Update::CanIdle() const {
  if (Overwrites()) return op_->kind != OpKind::kPad;
  const std::optional<OpKind> kind = OpOfCombiner(op_->regions[0]);
  return kind == OpKind::kAdd || kind == OpKind::kSubtract ||
         (kind && !IsComplex(op_->type().element) && Identity(*kind, op_->type().element));
}

Value* Update::IdleValues(Builder& builder, Value* array) const {
  if (Overwrites()) return Read(builder, array);
  return NeutralValues(builder, OpOfCombiner(op_->regions[0]).value_or(OpKind::kAdd),
                       values()->type);
}

Value* Update::Combine(Builder& builder, Value* old, Value* values) const {
  if (Overwrites()) return values;
  return builder.Binary(OpOfCombiner(op_->regions[0]).value_or(OpKind::kAdd), old, values);
}

bool IsZero(const Value* value) {
  const ir::Literal* splat = AsSplat(value);
  return splat != nullptr && splat->bytes().find_first_not_of('\0') == std::string_view::npos;
}

Value* GatherLike(Builder& builder, const Op& scatter, Value* source) {
  const ir::Slicing slicing(scatter);
  const auto list = [](ir::IntSpan dims) { return Ints(dims.begin(), dims.end()); };
  return builder.AddOne(OpKind::kGather, {source, scatter.operands[scatter.results.size()]},
                        source->type.WithDims(slicing.slices->type.dims),
                        {{ir::attr::kCollapsedSliceDims, list(slicing.collapsed_dims)},
                         {ir::attr::kIndexVectorDim, slicing.vector_dim},
                         {ir::attr::kOffsetDims, list(slicing.window_dims)},
                         {ir::attr::kOperandBatchingDims, list(slicing.operand_batching)},
                         {ir::attr::kSliceSizes, slicing.SliceSizes()},
                         {ir::attr::kStartIndexMap, list(slicing.start_map)},
                         {ir::attr::kStartIndicesBatchingDims, list(slicing.indices_batching)}});
}

Value* ScatterLike(Builder& builder, const Op& scatter, Value* target, Value* slices) {
  Value* indices = scatter.operands[scatter.results.size()];
  std::unique_ptr<Op> replace =
      CloneOnto(scatter, {target, indices, builder.Convert(slices, target->type.element)},
                {&target->type, 1});
  ir::Block& second = replace->regions[0] = {};
  second.AddArgument(target->type.WithDims({}));
  second.results = {second.AddArgument(target->type.WithDims({}))};
  return builder.Insert(std::move(replace))[0];
}

int64_t MostTerms(const Op& scatter) {
  const ir::Slicing slicing(scatter);
  return SaturatingProduct(ir::Pick(slicing.slices->type.dims, slicing.BatchDims())) /
         SaturatingProduct(ir::Pick(slicing.operand->type.dims, slicing.operand_batching));
}

}  // namespace keel::compile
