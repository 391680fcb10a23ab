#include "ir/builder.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace keel::ir {
namespace {

bool AllZero(IntSpan list) {
  return std::ranges::all_of(list, [](int64_t value) { return value == 0; });
}

}  // namespace

Values Remap(ValueSpan values, const ValueMap& map) {
  if (map.empty()) return {values.begin(), values.end()};
  Values mapped;
  mapped.reserve(values.size());
  for (Value* value : values) {
    const auto found = map.find(value);
    mapped.push_back(found == map.end() ? value : found->second);
  }
  return mapped;
}

Block Clone(const Block& block, ValueMap& map) {
  Block copy;
  for (const auto& argument : block.arguments) {
    map[argument.get()] = copy.AddArgument(argument->type);
  }
  Builder builder(copy);
  for (const auto& op : block.ops) builder.Copy(*op, map);
  copy.results = Remap(block.results, map);
  return copy;
}

Block Clone(const Block& block) {
  ValueMap map;
  return Clone(block, map);
}

std::unique_ptr<Op> CloneOnto(const Op& op, Values operands, std::span<const Type> types) {
  auto copy = std::make_unique<Op>(op.kind, std::move(operands), types, op.attributes);
  for (const Block& region : op.regions) copy->regions.push_back(Clone(region));
  copy->location = op.location;
  return copy;
}

Block Combiner(OpKind kind, ElementType element) {
  Block block;
  Value* left = block.AddArgument({element, {}});
  Value* right = block.AddArgument({element, {}});
  block.results = {Builder(block).Binary(kind, left, right)};
  return block;
}

Values Builder::Insert(std::unique_ptr<Op> op) {
  block_->ops.push_back(std::move(op));
  return ResultsOf(*block_->ops.back());
}

Values Builder::Add(OpKind kind, Values operands, std::span<const Type> types,
                    Attributes attributes, std::vector<Block> regions) {
  auto op = std::make_unique<Op>(kind, std::move(operands), types, std::move(attributes));
  op->regions = std::move(regions);
  op->location = location_;
  return Insert(std::move(op));
}

Value* Builder::AddOne(OpKind kind, Values operands, const Type& type, Attributes attributes) {
  return Add(kind, std::move(operands), {&type, 1}, std::move(attributes))[0];
}

Values Builder::Copy(const Op& op, ValueMap& map) {
  auto copy =
      std::make_unique<Op>(op.kind, Remap(op.operands, map), ResultTypes(op), op.attributes);
  for (const Block& region : op.regions) copy->regions.push_back(Clone(region, map));
  copy->location = op.location ? op.location : location_;
  Values results = Insert(std::move(copy));
  for (size_t i = 0; i < results.size(); ++i) map[&op.results[i]] = results[i];
  return results;
}

Values Builder::Inline(const Block& block, ValueSpan arguments) {
  ValueMap map;
  for (size_t i = 0; i < arguments.size(); ++i) map[block.arguments[i].get()] = arguments[i];
  for (const auto& op : block.ops) Copy(*op, map);
  return Remap(block.results, map);
}

Value* Builder::Constant(Literal literal) {
  const Type type = literal.type();
  return AddOne(OpKind::kConstant, {}, type, {{attr::kValue, std::move(literal)}});
}

Value* Builder::Splat(const Type& type, double value) {
  if (!IsNarrowFloat(type.element)) return Constant(Literal::Of(type, value));
  return Convert(Constant(Literal::Of(type.WithElement(ElementType::kF32), value)), type.element);
}

Value* Builder::Integer(const Type& type, int64_t value) {
  return Constant(Literal::OfBits(type, value & (~uint64_t{0} >> (64 - BitWidth(type.element)))));
}

Value* Builder::Iota(const Type& type, int64_t dimension) {
  return AddOne(OpKind::kIota, {}, type, {{attr::kIotaDimension, dimension}});
}

Value* Builder::Unary(OpKind kind, Value* x) { return AddOne(kind, {x}, x->type); }

Value* Builder::Binary(OpKind kind, Value* x, Value* y) { return AddOne(kind, {x, y}, x->type); }

Value* Builder::Compare(Direction direction, Value* x, Value* y) {
  return AddOne(
      OpKind::kCompare, {x, y}, x->type.WithElement(ElementType::kBool),
      {{attr::kCompareType, FloatOrder::kPartial}, {attr::kComparisonDirection, direction}});
}

Value* Builder::Select(Value* condition, Value* if_true, Value* if_false) {
  return AddOne(OpKind::kSelect, {condition, if_true, if_false}, if_true->type);
}

Value* Builder::Convert(Value* x, ElementType element) {
  if (x->type.element == element) return x;
  return AddOne(OpKind::kConvert, {x}, x->type.WithElement(element));
}

Value* Builder::Bitcast(Value* x, ElementType element) {
  if (x->type.element == element) return x;
  return AddOne(OpKind::kBitcastConvert, {x}, x->type.WithElement(element));
}

Value* Builder::Reshape(Value* x, Ints dims) {
  if (x->type.dims == dims) return x;
  return AddOne(OpKind::kReshape, {x}, x->type.WithDims(std::move(dims)));
}

Value* Builder::Broadcast(Value* x, Ints dims, Ints mapping) {
  if (x->type.dims == dims && mapping == Sequence(x->type.rank())) return x;
  return AddOne(OpKind::kBroadcastInDim, {x}, x->type.WithDims(std::move(dims)),
                {{attr::kBroadcastDimensions, std::move(mapping)}});
}

Value* Builder::Transpose(Value* x, Ints permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  const Type type = x->type.WithDims(Pick(x->type.dims, permutation));
  return AddOne(OpKind::kTranspose, {x}, type, {{attr::kPermutation, std::move(permutation)}});
}

Value* Builder::Reverse(Value* x, Ints dimensions) {
  if (dimensions.empty()) return x;
  return AddOne(OpKind::kReverse, {x}, x->type, {{attr::kDimensions, std::move(dimensions)}});
}

Value* Builder::Slice(Value* x, Ints starts, Ints limits, Ints strides) {
  strides.resize(starts.size(), 1);
  Type type = x->type;
  for (int d = 0; d < type.rank(); ++d) type.dims[d] = CeilDiv(limits[d] - starts[d], strides[d]);
  if (type == x->type) return x;
  return AddOne(OpKind::kSlice, {x}, type,
                {{attr::kLimitIndices, std::move(limits)},
                 {attr::kStartIndices, std::move(starts)},
                 {attr::kStrides, std::move(strides)}});
}

Value* Builder::SliceInDim(Value* x, int64_t dimension, int64_t start, int64_t limit) {
  Ints starts(x->type.rank(), 0);
  Ints limits = x->type.dims;
  starts[dimension] = start;
  limits[dimension] = limit;
  return Slice(x, std::move(starts), std::move(limits));
}

Value* Builder::Pad(Value* x, Value* fill, Ints low, Ints high, Ints interior) {
  interior.resize(low.size(), 0);
  if (AllZero(low) && AllZero(high) && AllZero(interior)) return x;
  Type type = x->type;
  for (int d = 0; d < type.rank(); ++d) {
    type.dims[d] += low[d] + high[d] + (std::max<int64_t>(type.dims[d] - 1, 0) * interior[d]);
  }
  return AddOne(OpKind::kPad, {x, fill}, type,
                {{attr::kEdgePaddingHigh, std::move(high)},
                 {attr::kEdgePaddingLow, std::move(low)},
                 {attr::kInteriorPadding, std::move(interior)}});
}

Value* Builder::Concatenate(Values parts, int64_t dimension) {
  if (parts.size() == 1) return parts[0];
  Type type = parts[0]->type;
  type.dims[dimension] = 0;
  for (const Value* part : parts) type.dims[dimension] += part->type.dims[dimension];
  return AddOne(OpKind::kConcatenate, std::move(parts), type, {{attr::kDimension, dimension}});
}

Value* Builder::DynamicSlice(Value* x, ValueSpan starts, Ints sizes) {
  if (sizes == x->type.dims) return x;
  Values operands = {x};
  operands.insert(operands.end(), starts.begin(), starts.end());
  const Type type = x->type.WithDims(sizes);
  return AddOne(OpKind::kDynamicSlice, std::move(operands), type,
                {{attr::kSliceSizes, std::move(sizes)}});
}

Value* Builder::DynamicUpdateSlice(Value* x, Value* update, ValueSpan starts) {
  if (update->type == x->type) return update;
  Values operands = {x, update};
  operands.insert(operands.end(), starts.begin(), starts.end());
  return AddOne(OpKind::kDynamicUpdateSlice, std::move(operands), x->type);
}

Value* Builder::Reduce(Value* x, Value* init, Ints dimensions, Block combiner) {
  const Type type = init->type.WithDims(Pick(x->type.dims, Complement(x->type.rank(), dimensions)));
  std::vector<Block> regions;
  regions.push_back(std::move(combiner));
  return Add(OpKind::kReduce, {x, init}, {&type, 1}, {{attr::kDimensions, std::move(dimensions)}},
             std::move(regions))[0];
}

}  // namespace keel::ir
