// The runtime's collectives see flat blocks, one for each member of a group, and reduce only plain
// numbers with plain operations. Everything else is done around them.

#include <algorithm>

#include "compile/lower/lowerings.h"
#include "compile/rewrite/combiner.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::ElementType;
using ir::Ints;
using ir::Op;
using ir::Value;
using ir::Values;

int64_t GroupSize(const Op& op) { return std::ssize(op.Get(ir::attr::kReplicaGroups)[0]); }

// Cuts `x` along `dim` and stacks the pieces along a new first dimension.
Value* ToBlocks(Builder& builder, Value* x, int64_t dim, int64_t count) {
  Ints dims = x->type.dims;
  dims[dim] /= count;
  dims.insert(dims.begin() + dim, count);
  const Ints order = ir::Join(Ints{dim}, ir::Complement(x->type.rank() + 1, Ints{dim}));
  return builder.Transpose(builder.Reshape(x, dims), order);
}

Value* FromBlocks(Builder& builder, Value* blocks, int64_t dim, const Ints& dims) {
  const Ints order = ir::Join(Ints{dim}, ir::Complement(blocks->type.rank(), Ints{dim}));
  return builder.Reshape(builder.Transpose(blocks, ir::InversePermutation(order)), dims);
}

// The collective along the first dimension of its operands, which counts their blocks.
Values Exchange(Builder& builder, const Op& op, ir::OpKind kind, Values blocks,
                std::vector<ir::Block> combiner = {}) {
  ir::Attributes attributes;
  for (const ir::AttributeSpec& spec : DefOf(kind).attributes) {
    if (spec.kind == ir::KindOf<int64_t>()) attributes.emplace_back(ir::Key<int64_t>{spec.name}, 0);
  }
  std::vector<ir::Type> types = TypesOf(blocks);
  for (ir::Type& type : types) type.dims[0] = kind == kReduceScatter ? 1 : GroupSize(op);
  auto exchange = std::make_unique<Op>(kind, std::move(blocks), types, std::move(attributes));
  exchange->Set(ir::attr::kReplicaGroups, op.Get(ir::attr::kReplicaGroups));
  if (kind == kAllToAll) exchange->Set(ir::attr::kSplitCount, GroupSize(op));
  exchange->regions = std::move(combiner);
  exchange->location = op.location;
  return builder.Insert(std::move(exchange));
}

Value* AsOneBlock(Builder& builder, Value* x) {
  return builder.Reshape(x, ir::Join(Ints{1}, x->type.dims));
}

// The type in which the runtime can do the reduction, if there is one.
std::optional<ElementType> ReducibleType(const Op& op) {
  const std::optional<ir::OpKind> kind = SimpleCombiner(op.regions[0]);
  const ElementType type = op.type().element;
  if (!kind || (IsComplex(type) && kind != kAdd)) return std::nullopt;
  if (IsNarrowFloat(type)) return ElementType::kF32;
  if (BitWidth(type) >= 8) return type;
  return IsSigned(type) ? ElementType::kI8 : ElementType::kU8;
}

// Any other combiner: gather every member's data and reduce it here.
Value* ReduceLocally(Builder& builder, const Op& op, Value* x) {
  const bool scatters = op.kind == kReduceScatter;
  const int64_t count = GroupSize(op);
  Value* all = scatters ? Exchange(builder, op, kAllToAll, {x})[0]
                        : Exchange(builder, op, kAllGather, {AsOneBlock(builder, x)})[0];
  const Ints dims(all->type.dims.begin() + 1, all->type.dims.end());
  const auto member = [&](int64_t i) {
    return builder.Reshape(builder.SliceInDim(all, 0, i, i + 1), dims);
  };
  Value* total = member(0);
  for (int64_t i = 1; i < count; ++i) {
    // A scatter of one slice that covers the operand applies the combiner element by element.
    std::vector<ir::Block> regions;
    regions.push_back(Clone(op.regions[0]));
    Value* start = builder.Splat({ElementType::kI32, {0}}, 0);
    total = builder.Add(kScatter, {total, start, member(i)}, {&total->type, 1},
                        {{ir::attr::kIndexVectorDim, int64_t{0}},
                         {ir::attr::kInputBatchingDims, Ints{}},
                         {ir::attr::kInsertedWindowDims, Ints{}},
                         {ir::attr::kScatterDimsToOperandDims, Ints{}},
                         {ir::attr::kScatterIndicesBatchingDims, Ints{}},
                         {ir::attr::kUpdateWindowDims, ir::Sequence(std::ssize(dims))}},
                        std::move(regions))[0];
  }
  return total;
}

Values LowerReduction(Builder& builder, const Op& op) {
  const std::optional<ElementType> reducible = ReducibleType(op);
  const ElementType element = op.type().element;
  Values operands;
  std::vector<ir::Type> types;
  for (const Value& result : op.results) {
    Value* x = builder.Convert(builder.Convert(op.operands[result.index], element),
                               reducible.value_or(element));
    if (op.kind == kReduceScatter)
      x = ToBlocks(builder, x, op.Get(ir::attr::kScatterDimension), GroupSize(op));
    operands.push_back(reducible ? x : ReduceLocally(builder, op, x));
    types.push_back(result.type.WithElement(x->type.element));
  }
  if (!reducible) return operands;

  ir::OpKind kind = SimpleCombiner(op.regions[0]).value_or(kAdd);
  if (element == ElementType::kBool && kind == kAdd) kind = kOr;
  std::vector<ir::Block> combiner;
  combiner.push_back(Combiner(kind, *reducible));
  Values results =
      op.kind == kAllReduce
          ? builder.Add(kAllReduce, std::move(operands), types, op.attributes, std::move(combiner))
          : Exchange(builder, op, op.kind, std::move(operands), std::move(combiner));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = builder.Convert(builder.Reshape(results[i], types[i].dims), element);
  return results;
}

}  // namespace

Replacement LowerCollective(Builder& builder, const Op& op) {
  if (op.kind == kAllReduce || op.kind == kReduceScatter) return LowerReduction(builder, op);
  if (op.kind != kAllGather && op.kind != kAllToAll) return std::nullopt;
  const bool gathers = op.kind == kAllGather;
  Values operands = op.operands;
  for (Value*& x : operands) {
    x = gathers ? AsOneBlock(builder, x)
                : ToBlocks(builder, x, op.Get(ir::attr::kSplitDimension), GroupSize(op));
  }
  Values results = Exchange(builder, op, op.kind, std::move(operands));
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = FromBlocks(builder, results[i],
                            op.Get(gathers ? ir::attr::kAllGatherDim : ir::attr::kConcatDimension),
                            op.results[i].type.dims);
  }
  return results;
}

}  // namespace keel::compile
