#include "partition/shard_builder.h"

#include <algorithm>
#include <cstring>

namespace keel::partition {
namespace {

using ir::ElementType;
using ir::OpKind;
using ir::Type;
using ir::Value;

Type Resized(Type type, int dim, int64_t size) {
  type.dims[dim] = size;
  return type;
}

bool IsZeroConstant(const Value* x) {
  if (ir::IsResultOf(x, OpKind::kBroadcastInDim)) x = x->op->operands[0];
  const ir::Literal* literal = ir::AsConstant(x);
  return literal != nullptr && literal->is_splat() &&
         literal->bytes().find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

std::optional<OpKind> CombinerKind(const ir::Block& region) {
  if (region.arguments.size() != 2 || region.results.size() != 1) return std::nullopt;
  const ir::Op* op = region.results[0]->op;
  if (op == nullptr || op->operands.size() != 2 ||
      !std::ranges::is_permutation(op->operands, ir::ArgumentsOf(region))) {
    return std::nullopt;
  }
  const ElementType element = op->type().element;
  switch (op->kind) {
    case OpKind::kAdd:
      return SumKind(element);
    case OpKind::kAnd:
    case OpKind::kOr:
    case OpKind::kXor:
      return op->kind;
    case OpKind::kMultiply:
    case OpKind::kMaximum:
    case OpKind::kMinimum:
      // These do not work on a complex number's parts one by one, as collectives do.
      return ir::IsComplex(element) ? std::nullopt : std::optional(op->kind);
    default:
      return std::nullopt;
  }
}

OpKind SumKind(ElementType element) {
  return element == ElementType::kBool ? OpKind::kOr : OpKind::kAdd;
}

void SetEntry(ir::Op& op, ir::Key<ir::Ints> name, int64_t index, int64_t value) {
  ir::Ints list = op.Get(name);
  list[index] = value;
  op.Set(name, std::move(list));
}

Value* ShardBuilder::Unsigned(int64_t value) {
  return Constant(ir::Literal::OfBits({ElementType::kU32, {}}, value));
}

Value* ShardBuilder::Index(int64_t value) {
  return Constant(ir::Literal::OfBits({ElementType::kI64, {}}, value));
}

Value* ShardBuilder::PartitionId() {
  if (devices_->partitions() == 1) return Unsigned(0);
  Value* index = AddOne(OpKind::kDeviceIndex, {}, {ElementType::kU32, {}});
  if (devices_->replicas() == 1) return index;
  return Binary(OpKind::kRemainder, index, Unsigned(devices_->partitions()));
}

Value* ShardBuilder::ReplicaId() {
  if (devices_->replicas() == 1) return Unsigned(0);
  Value* index = AddOne(OpKind::kDeviceIndex, {}, {ElementType::kU32, {}});
  if (devices_->partitions() == 1) return index;
  return Binary(OpKind::kDivide, index, Unsigned(devices_->partitions()));
}

Value* ShardBuilder::Position(int order) {
  if (order == 0) return PartitionId();
  const ir::Ints positions = ir::InversePermutation(devices_->Order(order));
  return Convert(Lookup(positions, {{0, 1, devices_->partitions()}}), ElementType::kU32);
}

Value* ShardBuilder::Coordinate(const Axes& axes) {
  if (axes.empty()) return Index(0);
  Value* position = Position(axes[0].order);
  Value* coordinate = nullptr;
  for (const Axis axis : axes) {
    Value* digit = position;
    if (axis.stride > 1) digit = Binary(OpKind::kDivide, digit, Unsigned(axis.stride));
    if (axis.end() < devices_->partitions()) {
      digit = Binary(OpKind::kRemainder, digit, Unsigned(axis.size));
    }
    if (coordinate != nullptr) {
      digit =
          Binary(OpKind::kAdd, Binary(OpKind::kMultiply, coordinate, Unsigned(axis.size)), digit);
    }
    coordinate = digit;
  }
  return Convert(coordinate, ElementType::kI64);
}

Value* ShardBuilder::Offset(const Axes& axes, int64_t size) {
  Value* coordinate = Coordinate(axes);
  return axes.empty() || size == 1 ? coordinate
                                   : Binary(OpKind::kMultiply, coordinate, Index(size));
}

Value* ShardBuilder::Zeros(const Type& type) {
  if (type.element == ElementType::kToken) return AddOne(OpKind::kAfterAll, {}, type);
  return Constant(ir::Literal::Of(type, 0));
}

Value* ShardBuilder::Where(Value* condition, Value* x, Value* otherwise) {
  if (condition->type.rank() == 0) condition = Broadcast(condition, x->type.dims);
  return Select(condition, x, otherwise);
}

Value* ShardBuilder::Lookup(const ir::Ints& table, const Axes& axes) {
  if (std::ranges::count(table, table[0]) == std::ssize(table)) return Index(table[0]);
  std::string bytes(table.size() * sizeof(int64_t), '\0');
  std::memcpy(bytes.data(), table.data(), bytes.size());
  Value* entries = Constant({{ElementType::kI64, {std::ssize(table)}}, std::move(bytes)});
  return Reshape(SliceAt(entries, 0, Coordinate(axes), 1), {});
}

Value* ShardBuilder::IsWithin(Value* indexes, Value* size) {
  Value* bound = Broadcast(Bitcast(size, ElementType::kU64), indexes->type.dims);
  return Compare(ir::Direction::kLt, Bitcast(indexes, ElementType::kU64), bound);
}

Value* ShardBuilder::Run(Value* start, int64_t length) {
  Value* iota = Iota(start->type.WithDims({length}), 0);
  return Binary(OpKind::kAdd, iota, Broadcast(start, {length}));
}

Value* ShardBuilder::SliceAt(Value* x, int dim, Value* start, int64_t length) {
  ir::Values starts(x->type.rank(), Index(0));
  starts[dim] = start;
  return DynamicSlice(x, starts, Resized(x->type, dim, length).dims);
}

Value* ShardBuilder::SliceBeyond(Value* x, int dim, Value* start, int64_t length, int64_t lowest,
                                 int64_t highest) {
  const int64_t low = std::max<int64_t>(-lowest, 0);
  x = PadInDim(x, dim, low, std::max<int64_t>(highest + length - x->type.dims[dim], 0));
  if (lowest == highest) return SliceInDim(x, dim, lowest + low, lowest + low + length);
  return SliceAt(x, dim, low == 0 ? start : Binary(OpKind::kAdd, start, Index(low)), length);
}

Value* ShardBuilder::PadInDim(Value* x, int dim, int64_t low, int64_t high) {
  if (low == 0 && high == 0) return x;
  ir::Ints lows(x->type.rank());
  ir::Ints highs(x->type.rank());
  lows[dim] = low;
  highs[dim] = high;
  return Pad(x, Zeros(x->type.WithDims({})), std::move(lows), std::move(highs));
}

Value* ShardBuilder::CountOnce(Value* x, const Axes& axes, OpKind combiner) {
  const bool repeats_count =
      combiner == OpKind::kMultiply ||
      ((combiner == OpKind::kAdd || combiner == OpKind::kXor) && !IsZeroConstant(x));
  if (axes.empty() || !repeats_count) return x;
  Value* coordinate = Coordinate(axes);
  Value* is_first = Compare(ir::Direction::kEq, coordinate, Index(0));
  return Where(is_first, x, combiner == OpKind::kMultiply ? Splat(x->type, 1) : Zeros(x->type));
}

Value* ShardBuilder::TakePart(Value* x, int dim, const Axes& axes) {
  const int64_t length = x->type.dims[dim] / Count(axes);
  return length == x->type.dims[dim] ? x : SliceAt(x, dim, Offset(axes, length), length);
}

Value* ShardBuilder::PlacePart(Value* x, int dim, const Axes& axes) {
  ir::Values starts(x->type.rank(), Index(0));
  starts[dim] = Offset(axes, x->type.dims[dim]);
  Value* zeros = Zeros(Resized(x->type, dim, x->type.dims[dim] * Count(axes)));
  return DynamicUpdateSlice(zeros, x, starts);
}

Value* ShardBuilder::Collective(OpKind kind, Value* x, const Type& type, ir::IntRows groups,
                                ir::Attributes attributes, std::optional<OpKind> combiner) {
  if (type.elements() == 0) return Zeros(type);
  const bool has_pairs = kind == OpKind::kCollectivePermute;
  attributes.push_back(
      {has_pairs ? ir::attr::kSourceTargetPairs : ir::attr::kReplicaGroups, std::move(groups)});
  attributes.push_back({ir::attr::kChannelId, int64_t{1}});
  if (combiner || kind == OpKind::kAllGather) {
    attributes.push_back({ir::attr::kUseGlobalDeviceIds, int64_t{1}});
  }
  std::vector<ir::Block> regions;
  if (combiner) regions.push_back(ir::Combiner(*combiner, type.element));
  return Add(kind, {x}, {&type, 1}, std::move(attributes), std::move(regions))[0];
}

Value* ShardBuilder::AllGather(Value* x, int dim, const Axes& axes) {
  if (axes.empty()) return x;
  return Collective(OpKind::kAllGather, x, Resized(x->type, dim, x->type.dims[dim] * Count(axes)),
                    devices_->Groups(axes), {{ir::attr::kAllGatherDim, int64_t{dim}}});
}

Value* ShardBuilder::AllReduce(Value* x, const Axes& axes, OpKind combiner) {
  if (axes.empty()) return x;
  return Collective(OpKind::kAllReduce, x, x->type, devices_->Groups(Union(axes, {})), {},
                    combiner);
}

Value* ShardBuilder::ReduceScatter(Value* x, int dim, const Axes& axes, OpKind combiner) {
  return Collective(OpKind::kReduceScatter, x,
                    Resized(x->type, dim, x->type.dims[dim] / Count(axes)), devices_->Groups(axes),
                    {{ir::attr::kScatterDimension, int64_t{dim}}}, combiner);
}

Value* ShardBuilder::AllToAll(Value* x, int split_dim, int concat_dim, const Axes& axes) {
  Type type = x->type;
  type.dims[split_dim] /= Count(axes);
  type.dims[concat_dim] *= Count(axes);
  return Collective(OpKind::kAllToAll, x, type, devices_->Groups(axes),
                    {{ir::attr::kConcatDimension, int64_t{concat_dim}},
                     {ir::attr::kSplitCount, Count(axes)},
                     {ir::attr::kSplitDimension, int64_t{split_dim}}});
}

Value* ShardBuilder::Permute(Value* x, ir::IntRows pairs) {
  return Collective(OpKind::kCollectivePermute, x, x->type, std::move(pairs), {});
}

Value* ShardBuilder::BroadcastFrom(Value* x, int partition) {
  ir::IntRows groups = devices_->Groups({{0, 1, devices_->partitions()}});
  for (ir::Ints& group : groups) std::swap(group[0], group[partition]);
  return Collective(OpKind::kCollectiveBroadcast, x, x->type, std::move(groups), {});
}

}  // namespace keel::partition
