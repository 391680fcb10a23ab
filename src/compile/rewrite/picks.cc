#include "compile/rewrite/picks.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "compile/rewrite/update.h"
#include "ir/contraction_dims.h"
#include "ir/editing.h"
#include "ir/slicing.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::Ints;
using ir::Op;
using ir::Value;
using ir::Values;

// A picked element takes as long as this many of a whole product.
constexpr int64_t kCostOfPickedSum = 64;
constexpr int64_t kCostOfPickedRow = 4;

// For each dimension of a product's result, that of the operand, or -1.
Ints DimsOfOperand(const Op& dot, int operand) {
  const ir::DotSide side(dot, operand);
  Ints dims = side.batch;
  dims.resize(dot.type().rank(), -1);
  std::ranges::copy(side.free, operand == 0 ? dims.begin() + std::ssize(side.batch)
                                            : dims.end() - std::ssize(side.free));
  return dims;
}

Value* SliceOfProduct(Builder& builder, const Op& slice, const Op& dot) {
  Values operands;
  for (const int operand : {0, 1}) {
    Value* x = dot.operands[operand];
    Values starts(x->type.rank(), builder.Integer(slice.operand_type(1), 0));
    Ints sizes = x->type.dims;
    const Ints dims = DimsOfOperand(dot, operand);
    for (size_t d = 0; d < dims.size(); ++d) {
      if (dims[d] < 0) continue;
      starts[dims[d]] = slice.operands[1 + d];
      sizes[dims[d]] = slice.type().dims[d];
    }
    operands.push_back(builder.DynamicSlice(x, starts, std::move(sizes)));
  }
  return builder.Insert(CloneOnto(dot, std::move(operands), {&slice.type(), 1}))[0];
}

// For each of the starts [count, entries], the terms that this operand brings to that element.
Value* GatherTerms(Builder& builder, const Op& dot, int operand, Value* starts,
                   ir::IntSpan start_map) {
  const ir::DotSide side(dot, operand);
  const Ints outer = ir::Join(side.batch, side.free);
  Value* x = builder.Transpose(dot.operands[operand], ir::Join(outer, side.contracting));
  Ints sizes = ir::Pick(dot.operand_type(operand).dims, outer);
  const int64_t terms = x->type.elements() / SaturatingProduct(sizes);
  x = builder.Reshape(x, ir::Join(sizes, Ints{terms}));
  const int64_t count = starts->type.dims[0];
  if (outer.empty()) return builder.Broadcast(x, {count, terms}, {1});

  const Ints dims = DimsOfOperand(dot, operand);
  Values entries;
  for (const int64_t dim : outer) {
    const int64_t in_result = std::ranges::find(dims, dim) - dims.begin();
    const int64_t entry = std::ranges::find(start_map, in_result) - start_map.begin();
    entries.push_back(builder.SliceInDim(starts, 1, entry, entry + 1));
  }
  return builder.AddOne(kGather, {x, builder.Concatenate(std::move(entries), 1)},
                        x->type.WithDims({count, terms}),
                        {{ir::attr::kCollapsedSliceDims, ir::Sequence(std::ssize(outer))},
                         {ir::attr::kIndexVectorDim, 1},
                         {ir::attr::kOffsetDims, Ints{1}},
                         {ir::attr::kOperandBatchingDims, {}},
                         {ir::attr::kSliceSizes, ir::Join(Ints(outer.size(), 1), Ints{terms})},
                         {ir::attr::kStartIndexMap, ir::Sequence(std::ssize(outer))},
                         {ir::attr::kStartIndicesBatchingDims, {}}});
}

Value* ElementsOfProduct(Builder& builder, const Op& gather, const Op& dot) {
  const ir::Slicing slicing(gather);
  const int64_t rank = dot.type().rank();
  const int64_t count = gather.type().elements();
  if (std::ssize(slicing.start_map) != rank || SaturatingProduct(slicing.SliceSizes()) != 1 ||
      slicing.vector_dim < slicing.indices->type.rank() - 1) {
    return nullptr;
  }
  Value* starts = builder.Reshape(gather.operands[1], {count, rank});
  Value* left = GatherTerms(builder, dot, 0, starts, slicing.start_map);
  Value* right = GatherTerms(builder, dot, 1, starts, slicing.start_map);
  Value* sums = builder.AddOne(kDotGeneral, {left, right}, dot.type().WithDims({count}),
                               {{ir::attr::kLhsBatchingDimensions, Ints{0}},
                                {ir::attr::kLhsContractingDimensions, Ints{1}},
                                {ir::attr::kRhsBatchingDimensions, Ints{0}},
                                {ir::attr::kRhsContractingDimensions, Ints{1}}});
  return builder.Reshape(sums, gather.type().dims);
}

Value* AsDynamicUpdate(Builder& builder, const Update& scatter) {
  Value* target = scatter.target();
  const Values starts = scatter.Starts(builder);
  const Ints sizes = scatter.Sizes();
  const ir::Type index = {ir::ElementType::kU64, {}};
  Value* fits = builder.Integer({ir::ElementType::kBool, {}}, 1);
  for (size_t d = 0; d < sizes.size(); ++d) {
    Value* room = builder.Integer(index, target->type.dims[d] - sizes[d]);
    fits = builder.Binary(
        kAnd, fits,
        builder.Compare(ir::Direction::kLe, builder.Convert(starts[d], index.element), room));
  }
  Value* old = builder.DynamicSlice(target, starts, sizes);
  Value* values = scatter.Combine(builder, old, builder.Reshape(scatter.values(), sizes));
  return builder.DynamicUpdateSlice(target, builder.Select(fits, values, old), starts);
}

bool MayPush(const Op& op) {
  return (op.kind == kDynamicSlice || op.kind == kGather) &&
         (IsResultOf(op.operands[0], kDotGeneral) || IsResultOf(op.operands[0], kScatter)) &&
         op.type().elements() <= op.operand_type(0).elements() / kCostOfPickedRow;
}

// What replaces the pick's result. May instead change its operand.
Value* Push(Builder& builder, Op& pick) {
  const Op& source = *pick.operands[0]->op;
  const bool is_tiny = pick.type().elements() <= source.type().elements() / kCostOfPickedSum;
  if (source.kind == kDotGeneral) {
    if (pick.kind == kDynamicSlice) return SliceOfProduct(builder, pick, source);
    return is_tiny ? ElementsOfProduct(builder, pick, source) : nullptr;
  }
  if (const auto update = Update::Of(source); is_tiny && update && update->IsOneSlice())
    pick.operands[0] = AsDynamicUpdate(builder, *update);
  return nullptr;
}

}  // namespace

void PushPicks(ir::Block& program) {
  for (const auto& op : program.ops) {
    for (ir::Block& region : op->regions) PushPicks(region);
  }
  if (std::ranges::none_of(program.ops, [](const auto& op) { return MayPush(*op); })) return;
  // Of this block's own values: what comes from outside a loop is computed only once.
  absl::flat_hash_map<const Value*, int> uses;
  const auto count = [&](const Values& values) {
    for (const Value* value : values) {
      if (const auto found = uses.find(value); found != uses.end()) ++found->second;
    }
  };
  for (const auto& op : program.ops) {
    count(InputsOf(*op));
    if (op->kind == kDotGeneral || op->kind == kScatter) uses[op->result()] = 0;
  }
  count(program.results);

  ir::ValueMap replaced;
  Builder builder(program);
  for (std::unique_ptr<Op>& op : std::exchange(program.ops, {})) {
    builder.set_location(op->location);
    if (MayPush(*op) && uses[op->operands[0]] == 1) {
      if (Value* pushed = Push(builder, *op)) replaced[op->result()] = pushed;
    }
    builder.Insert(std::move(op));
  }
  ReplaceUses(program, replaced);
}

}  // namespace keel::compile
