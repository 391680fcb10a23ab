#include "partition/local_op.h"

#include "ir/widening.h"
#include "partition/halo.h"
#include "partition/indexing.h"
#include "partition/reshard.h"

namespace keel::partition {
namespace {

using ir::OpKind;
using ir::Value;
using Kind = ir::Factor::Kind;

// For a list of sizes of the first operand that spans its parallel dimensions.
void ShrinkSizes(const Division& division, ir::Key<ir::Ints> name, ir::Op& local) {
  ir::Ints sizes = local.Get(name);
  for (int d = 0; d < std::ssize(sizes); ++d) {
    if (!division.AxesOf(0, d, Kind::kParallel).empty()) {
      sizes[d] = std::min(sizes[d], local.operand_type(0).dims[d]);
    }
  }
  local.Set(name, std::move(sizes));
}

// With groups, the first factor of the result's features is the group.
void ShrinkGroups(const Division& division, ir::Op& local) {
  const ir::Ints& features = division.rule.results[0][local.Get(ir::attr::kOutputFeatureDimension)];
  if (features.empty()) return;
  for (const auto name : {ir::attr::kFeatureGroupCount, ir::attr::kBatchGroupCount}) {
    const int64_t groups = local.Get(name);
    if (groups > 1) local.Set(name, groups / Count(division.factors[features[0]]));
  }
}

void ShrinkAttributes(const Division& division, ir::Op& local) {
  if (local.kind == OpKind::kSlice) ShrinkSizes(division, ir::attr::kLimitIndices, local);
  if (local.kind == OpKind::kDynamicSlice || local.kind == OpKind::kGather) {
    ShrinkSizes(division, ir::attr::kSliceSizes, local);
  }
  if (local.kind == OpKind::kConvolution) ShrinkGroups(division, local);
}

// How partial results are joined; none if only the op's own region can do it.
std::optional<OpKind> JoinKind(const ir::Op& op) {
  return op.regions.empty() ? SumKind(op.type().element) : CombinerKind(op.regions[0]);
}

bool PartialResultsRound(const ir::Op& op) {
  if (op.kind == OpKind::kDotGeneral || op.kind == OpKind::kConvolution) return true;
  const std::optional<OpKind> join = JoinKind(op);
  return (op.kind == OpKind::kReduce || op.kind == OpKind::kScatter) && join != OpKind::kMinimum &&
         join != OpKind::kMaximum;
}

// What padding must hold so as not to count in a reduction.
Value* Neutral(ShardBuilder& builder, const ir::Op& local, size_t operand) {
  const ir::Type& type = local.operands[operand]->type;
  const std::optional<OpKind> join = JoinKind(local);
  if (join == OpKind::kMultiply) return builder.Splat(type, 1);
  if (join == SumKind(type.element) || join == OpKind::kXor || local.kind != OpKind::kReduce) {
    return builder.Zeros(type);
  }
  return builder.Broadcast(local.operands[local.results.size() + operand], type.dims);
}

void NeutralizePadding(ShardBuilder& builder, const ir::Op& op, const Division& division,
                       ir::Op& local) {
  for (int i = 0; i < std::ssize(op.operands); ++i) {
    for (int d = 0; d < op.operand_type(i).rank(); ++d) {
      Axes axes = division.AxesOf(i, d, Kind::kReduced);
      // Taps that are divided are summed over too.
      if (axes.empty() && op.kind == OpKind::kConvolution && i == 1)
        axes = division.AxesOf(i, d, Kind::kMoved);
      const int64_t size = op.operand_type(i).dims[d];
      if (size % Count(axes) == 0) continue;
      Value*& x = local.operands[i];
      Value* offset = builder.Offset(axes, x->type.dims[d]);
      Value* real = builder.RunIsWithin(offset, x->type.dims[d], builder.Index(size));
      real = builder.Broadcast(real, x->type.dims, {d});
      x = builder.Select(real, x, Neutral(builder, local, i));
    }
  }
}

// Reduces the devices' partial results with the region, as for an argmax.
ir::Values JoinByRegion(ShardBuilder& builder, ir::Op& local, const Axes& axes) {
  const size_t count = local.results.size();
  ir::Values operands = local.operands;
  for (size_t i = 0; i < count; ++i) {
    Value* partial = &local.results[i];
    operands[i] = builder.AllGather(
        builder.Reshape(partial, ir::Join(ir::Ints{1}, partial->type.dims)), 0, axes);
    operands[count + i] = builder.Convert(operands[count + i], partial->type.element);
  }
  std::unique_ptr<ir::Op> join = CopyOnto(local, std::move(operands), ir::ResultTypes(local));
  join->Set(ir::attr::kDimensions, ir::Ints{0});
  return builder.Insert(std::move(join));
}

// What adding leaves every value as it is: for floats that is -0, not 0.
Value* Absent(ShardBuilder& builder, const ir::Type& type) {
  Value* zeros = builder.Zeros(type);
  return ir::IsFloat(ir::PartType(type.element)) ? builder.Unary(OpKind::kNegate, zeros) : zeros;
}

}  // namespace

std::unique_ptr<ir::Op> CopyOnto(const ir::Op& op, ir::Values operands,
                                 std::span<const ir::Type> types) {
  const bool is_control_flow = op.kind == OpKind::kWhile || op.kind == OpKind::kCase;
  auto copy = is_control_flow ? std::make_unique<ir::Op>(op.kind, std::move(operands), types)
                              : CloneOnto(op, std::move(operands), types);
  copy->Remove(ir::attr::kSharding);
  copy->location = op.location;
  return copy;
}

std::vector<Shard> RunDivided(ShardBuilder& builder, const ir::Op& op, const Division& division,
                              ir::Values operands, std::span<const Placement* const> wanted) {
  std::vector<ir::Type> types;
  for (const Value& result : op.results) {
    types.push_back(division.results[result.index].ShardType(result.type));
  }
  std::unique_ptr<ir::Op> local = CopyOnto(op, std::move(operands), types);
  ShrinkAttributes(division, *local);
  NeutralizePadding(builder, op, division, *local);
  ExchangeHalos(builder, op, division, *local);
  Value* held = LocalizeIndexes(builder, op, division, *local);

  const bool is_partial = !division.partial.empty();
  const std::optional<OpKind> join = is_partial ? JoinKind(op) : std::nullopt;
  if (join && (op.kind == OpKind::kReduce || op.kind == OpKind::kScatter)) {
    Value*& initial = local->operands[op.kind == OpKind::kReduce ? 1 : 0];
    initial = builder.CountOnce(initial, division.partial, *join);
  }
  if (is_partial && PartialResultsRound(op)) Widen(builder, *local);
  ir::Op& inserted = *local;
  ir::Values values = builder.Insert(std::move(local));
  if (!values.empty()) values[0] = ReturnHalos(builder, op, division, values[0]);
  if (held != nullptr) values[0] = builder.Where(held, values[0], Absent(builder, types[0]));
  if (is_partial && !join) values = JoinByRegion(builder, inserted, division.partial);

  std::vector<Shard> shards;
  for (size_t i = 0; i < values.size(); ++i) {
    Shard made = {values[i], division.results[i]};
    if (is_partial && !join) made.placement.unreduced.clear();
    const bool is_sum = !join || join == SumKind(types[i].element);
    Placement target = {wanted[i]->dims};
    if (is_sum) target.unreduced = Intersection(wanted[i]->unreduced, made.placement.unreduced);
    const ir::Type whole = op.results[i].type.WithElement(values[i]->type.element);
    Value* joined = Reshard(builder, whole, made, target, join);
    shards.push_back({builder.Convert(joined, types[i].element), std::move(target)});
  }
  return shards;
}

Value* LocalIota(ShardBuilder& builder, const ir::Op& op, const Placement& placement) {
  const ir::Type type = placement.ShardType(op.type());
  const int64_t dim = op.Get(ir::attr::kIotaDimension);
  if (placement.dims[dim].empty()) return builder.Iota(type, dim);
  const bool is_long = op.type().dims[dim] > INT32_MAX;
  Value* offset = builder.Offset(placement.dims[dim], type.dims[dim]);
  if (!is_long) offset = builder.Convert(offset, ir::ElementType::kI32);
  Value* positions = builder.Run(offset, type.dims[dim]);
  return builder.Broadcast(builder.Convert(positions, type.element), type.dims, {dim});
}

ir::Values RunOnOne(ShardBuilder& builder, const ir::Op& op, ir::Values operands, int partition) {
  const std::vector<ir::Type> types = ir::ResultTypes(op);
  std::vector<ir::Block> branches(2);
  branches[0].results = ir::Builder(branches[0]).Insert(CopyOnto(op, std::move(operands), types));
  ShardBuilder others(branches[1], builder.devices());
  for (const ir::Type& type : types) branches[1].results.push_back(others.Zeros(type));

  // Any index but 0 takes the last branch.
  Value* own = builder.Convert(builder.PartitionId(), ir::ElementType::kI32);
  Value* selector = builder.Binary(OpKind::kSubtract, own, builder.Splat(own->type, partition));
  ir::Values results = builder.Add(OpKind::kCase, {selector}, types, {}, std::move(branches));
  for (Value*& result : results) {
    if (result->type.element != ir::ElementType::kToken) {
      result = builder.BroadcastFrom(result, partition);
    }
  }
  return results;
}

}  // namespace keel::partition
