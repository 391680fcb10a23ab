// Ops that involve several devices. The partitioner checks groups, meshes and shardings, since
// only it knows how many devices there are.

#include <array>

#include "base/arithmetic.h"
#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

absl::Status CheckOneResultEach(const Op& op) {
  KEEL_REQUIRE(!op.operands.empty() && op.operands.size() == op.results.size(), "it has ",
               op.operands.size(), " operands for ", op.results.size(), " results");
  for (const Value* operand : op.operands) {
    KEEL_RETURN_IF_ERROR(CheckClass(operand->type, kAnyData));
  }
  return absl::OkStatus();
}

absl::Status CheckSameTypes(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckOneResultEach(op));
  return CheckTypes("the results", ResultTypes(op), TypesOf(op.operands));
}

absl::Status CheckReducer(const Op& op) {
  const Type scalar = op.type().WithDims({});
  KEEL_RETURN_IF_ERROR(CheckClass(scalar, kAnyData));
  return CheckRegion(op.regions[0], {scalar, scalar}, {scalar});
}

absl::Status CheckAllReduce(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckOneResultEach(op));
  for (size_t i = 0; i < op.operands.size(); ++i) {
    KEEL_RETURN_IF_ERROR(
        CheckType("a result", op.results[i].type, op.type().WithDims(op.operands[i]->type.dims)));
  }
  return CheckReducer(op);
}

// `whole` is a number of `part`s along a dimension.
absl::Status CheckParts(const Type& whole, const Type& part, int64_t dim) {
  KEEL_RETURN_IF_ERROR(CheckDim("the collective", dim, std::min(whole.rank(), part.rank())));
  Ints dims = part.dims;
  if (dims[dim] > 0) dims[dim] *= std::max<int64_t>(whole.dims[dim] / dims[dim], 1);
  KEEL_REQUIRE(dims == whole.dims, whole.ToString(), " is not made of parts ", part.ToString());
  return absl::OkStatus();
}

absl::Status CheckAllGather(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckOneResultEach(op));
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Type& part = op.operands[i]->type;
    const Type& whole = op.results[i].type;
    KEEL_RETURN_IF_ERROR(CheckType("a result", whole, whole.WithElement(part.element)));
    KEEL_RETURN_IF_ERROR(CheckParts(whole, part, op.Get(attr::kAllGatherDim)));
  }
  return absl::OkStatus();
}

absl::Status CheckReduceScatter(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckOneResultEach(op));
  KEEL_RETURN_IF_ERROR(CheckParts(op.operand_type(0), op.type(), op.Get(attr::kScatterDimension)));
  return CheckReducer(op);
}

absl::Status CheckAllToAll(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckOneResultEach(op));
  const int64_t split = op.Get(attr::kSplitDimension);
  const int64_t concat = op.Get(attr::kConcatDimension);
  const int64_t count = op.Get(attr::kSplitCount);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    Type type = op.operands[i]->type;
    KEEL_RETURN_IF_ERROR(CheckDim("split_dimension", split, type.rank()));
    KEEL_RETURN_IF_ERROR(CheckDim("concat_dimension", concat, type.rank()));
    KEEL_REQUIRE(count > 0 && type.dims[split] % count == 0, "dimension ", split, " of ",
                 type.ToString(), " does not split in ", count);
    type.dims[split] /= count;
    type.dims[concat] = SaturatingMul(type.dims[concat], count);
    KEEL_RETURN_IF_ERROR(CheckType("a result", op.results[i].type, type));
  }
  return absl::OkStatus();
}

absl::Status CheckId(const Op& op) {
  return CheckType("the result", op.type(), {ElementType::kU32, {}});
}

absl::Status CheckShardingConstraint(const Op& op) {
  KEEL_REQUIRE(op.Get(attr::kSharding).size() == 1, "it needs one sharding");
  return CheckType("the result", op.type(), op.operand_type(0));
}

absl::Status CheckLocalTypes(const std::vector<Type>& global, const std::vector<Type>& local,
                             const std::vector<Sharding>& shardings) {
  KEEL_REQUIRE(global.size() == local.size() && global.size() == shardings.size(), "it has ",
               global.size(), " tensors outside, ", local.size(), " inside and ", shardings.size(),
               " shardings");
  for (size_t i = 0; i < global.size(); ++i) {
    KEEL_REQUIRE(global[i].element == local[i].element && global[i].rank() == local[i].rank(),
                 local[i].ToString(), " is no shard of ", global[i].ToString());
  }
  return absl::OkStatus();
}

absl::Status CheckManualComputation(const Op& op) {
  const Block& body = op.regions[0];
  KEEL_RETURN_IF_ERROR(CheckLocalTypes(TypesOf(op.operands), TypesOf(ArgumentsOf(body)),
                                       op.Get(attr::kInShardings)));
  return CheckLocalTypes(ResultTypes(op), TypesOf(body.results), op.Get(attr::kOutShardings));
}

constexpr auto kAllReduceAttributes = std::to_array<AttributeSpec>(
    {attr::kChannelId, attr::kReplicaGroups, attr::kUseGlobalDeviceIds});
constexpr auto kAllGatherAttributes = std::to_array<AttributeSpec>(
    {attr::kAllGatherDim, attr::kChannelId, attr::kReplicaGroups, attr::kUseGlobalDeviceIds});
constexpr auto kReduceScatterAttributes = std::to_array<AttributeSpec>(
    {attr::kChannelId, attr::kReplicaGroups, attr::kScatterDimension, attr::kUseGlobalDeviceIds});
constexpr auto kAllToAllAttributes =
    std::to_array<AttributeSpec>({attr::kChannelId, attr::kConcatDimension, attr::kReplicaGroups,
                                  attr::kSplitCount, attr::kSplitDimension});
constexpr auto kBroadcastAttributes =
    std::to_array<AttributeSpec>({attr::kChannelId, attr::kReplicaGroups});
constexpr auto kPermuteAttributes =
    std::to_array<AttributeSpec>({attr::kChannelId, attr::kSourceTargetPairs});
constexpr auto kConstraintAttributes = std::to_array<AttributeSpec>({attr::kSharding});
constexpr auto kManualAttributes =
    std::to_array<AttributeSpec>({attr::kInShardings, attr::kManualAxes, attr::kOutShardings});

constexpr auto kDistributionOps = std::to_array<OpDef>({
    {.kind = OpKind::kAllReduce,
     .name = "all_reduce",
     .results = OpDef::kAnyCount,
     .regions = 1,
     .attributes = kAllReduceAttributes,
     .check = CheckAllReduce},
    {.kind = OpKind::kAllGather,
     .name = "all_gather",
     .results = OpDef::kAnyCount,
     .attributes = kAllGatherAttributes,
     .check = CheckAllGather},
    {.kind = OpKind::kReduceScatter,
     .name = "reduce_scatter",
     .operands = 1,
     .regions = 1,
     .attributes = kReduceScatterAttributes,
     .check = CheckReduceScatter},
    {.kind = OpKind::kAllToAll,
     .name = "all_to_all",
     .results = OpDef::kAnyCount,
     .attributes = kAllToAllAttributes,
     .check = CheckAllToAll},
    {.kind = OpKind::kCollectiveBroadcast,
     .name = "collective_broadcast",
     .operands = 1,
     .attributes = kBroadcastAttributes,
     .check = CheckSameTypes},
    {.kind = OpKind::kCollectivePermute,
     .name = "collective_permute",
     .operands = 1,
     .attributes = kPermuteAttributes,
     .check = CheckSameTypes},
    {.kind = OpKind::kPartitionId, .name = "partition_id", .operands = 0, .check = CheckId},
    {.kind = OpKind::kReplicaId, .name = "replica_id", .operands = 0, .check = CheckId},
    // Replica * partitions + partition.
    {.kind = OpKind::kDeviceIndex,
     .name = "device_index",
     .operands = 0,
     .check = CheckId,
     .is_own = true},
    {.kind = OpKind::kShardingConstraint,
     .name = "sharding_constraint",
     .operands = 1,
     .attributes = kConstraintAttributes,
     .check = CheckShardingConstraint,
     .factors = ElementwiseFactors},
    {.kind = OpKind::kManualComputation,
     .name = "manual_computation",
     .results = OpDef::kAnyCount,
     .regions = 1,
     .attributes = kManualAttributes,
     .check = CheckManualComputation},
});

}  // namespace

std::span<const OpDef> DistributionOps() { return kDistributionOps; }

}  // namespace keel::ir
