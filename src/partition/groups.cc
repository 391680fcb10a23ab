#include "partition/groups.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"

namespace keel::partition {
namespace {

using ir::IntRows;
using ir::Ints;
using ir::OpKind;

enum class Mode : uint8_t { kCrossReplica, kCrossPartition, kCrossBoth, kFlattened };

struct IdRange {
  const char* noun;
  int count;
};

absl::StatusOr<Mode> ModeOf(const ir::Op& op) {
  const bool has_channel = op.Get(ir::attr::kChannelId) > 0;
  if (op.Find(ir::attr::kUseGlobalDeviceIds) == nullptr) {
    return has_channel ? Mode::kCrossPartition : Mode::kCrossReplica;
  }
  if (op.Get(ir::attr::kUseGlobalDeviceIds) == 0) {
    return has_channel ? Mode::kCrossBoth : Mode::kCrossReplica;
  }
  if (!has_channel) return InvalidArgument("use_global_device_ids needs a channel_id above 0");
  return Mode::kFlattened;
}

IdRange RangeOf(Mode mode, const Devices& devices) {
  if (mode == Mode::kFlattened) return {"device", devices.count()};
  if (mode == Mode::kCrossPartition) return {"partition", devices.partitions()};
  return {"replica", devices.replicas()};
}

absl::Status Claim(int64_t id, IdRange range, const char* role, std::vector<bool>& seen) {
  if (id < 0 || id >= range.count) {
    return InvalidArgument("it names ", range.noun, " ", id, ", but the program is compiled for ",
                           range.count, " ", range.noun, range.count == 1 ? "" : "s");
  }
  if (seen[id]) return InvalidArgument("it names ", range.noun, " ", id, " twice as ", role);
  seen[id] = true;
  return absl::OkStatus();
}

absl::Status CheckPairs(const IntRows& pairs, IdRange range) {
  std::vector<bool> sources(range.count);
  std::vector<bool> targets(range.count);
  for (const Ints& pair : pairs) {
    if (pair.size() != 2) {
      return InvalidArgument(ir::ToString(pair), " is not a pair of a source and a target");
    }
    KEEL_RETURN_IF_ERROR(Claim(pair[0], range, "a source", sources));
    KEEL_RETURN_IF_ERROR(Claim(pair[1], range, "a target", targets));
  }
  return absl::OkStatus();
}

// Also removes the -1 that pads short groups, and spells out the default of one group of all.
absl::Status CheckGroups(OpKind kind, IntRows& groups, IdRange range) {
  for (Ints& group : groups) {
    while (!group.empty() && group.back() == -1) group.pop_back();
  }
  std::erase_if(groups, [](const Ints& group) { return group.empty(); });
  if (groups.empty()) groups.push_back(ir::Sequence(range.count));
  std::vector<bool> seen(range.count);
  for (const Ints& group : groups) {
    for (const int64_t id : group) KEEL_RETURN_IF_ERROR(Claim(id, range, "a member", seen));
    if (kind != OpKind::kAllReduce && group.size() != groups[0].size()) {
      return InvalidArgument("its groups must have one size, but have ", groups[0].size(), " and ",
                             group.size(), " members");
    }
  }
  const auto missing = std::find(seen.begin(), seen.end(), false);
  if (kind != OpKind::kCollectiveBroadcast && missing != seen.end()) {
    return InvalidArgument("its groups must cover all ", range.count, " ", range.noun, "s, but ",
                           range.noun, " ", missing - seen.begin(), " is in none");
  }
  return absl::OkStatus();
}

IntRows ToDeviceIndexes(IntRows rows, Mode mode, const Devices& devices) {
  if (mode == Mode::kFlattened) return rows;
  const int64_t partitions = devices.partitions();
  const bool lists_partitions = mode == Mode::kCrossPartition;
  IntRows groups;
  for (const Ints& row : rows) {
    for (int64_t other = 0; other < (lists_partitions ? devices.replicas() : partitions); ++other) {
      if (other == 0 || mode != Mode::kCrossBoth) groups.emplace_back();
      for (const int64_t id : row) {
        groups.back().push_back(lists_partitions ? (other * partitions) + id
                                                 : (id * partitions) + other);
      }
    }
  }
  return groups;
}

absl::Status CheckGroupSize(const ir::Op& op, int64_t members) {
  if (op.kind == OpKind::kAllToAll && op.Get(ir::attr::kSplitCount) != members) {
    return InvalidArgument("its split_count is ", op.Get(ir::attr::kSplitCount),
                           ", but its groups have ", members, " members");
  }
  const bool gathers = op.kind == OpKind::kAllGather;
  if (!gathers && op.kind != OpKind::kReduceScatter) return absl::OkStatus();
  const int64_t dim = op.Get(gathers ? ir::attr::kAllGatherDim : ir::attr::kScatterDimension);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const ir::Type& operand = op.operands[i]->type;
    const ir::Type& result = op.results[i].type;
    if (SaturatingMul((gathers ? operand : result).dims[dim], members) !=
        (gathers ? result : operand).dims[dim]) {
      return InvalidArgument("groups of ", members, " cannot turn ", operand.ToString(), " into ",
                             result.ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status Resolve(ir::Op& op, const Devices& devices) {
  KEEL_ASSIGN(const Mode mode, ModeOf(op));
  const IdRange range = RangeOf(mode, devices);
  const bool has_pairs = op.kind == OpKind::kCollectivePermute;
  const auto name = has_pairs ? ir::attr::kSourceTargetPairs : ir::attr::kReplicaGroups;
  IntRows rows = op.Get(name);
  KEEL_RETURN_IF_ERROR(has_pairs ? CheckPairs(rows, range) : CheckGroups(op.kind, rows, range));
  rows = ToDeviceIndexes(std::move(rows), mode, devices);
  if (!has_pairs) KEEL_RETURN_IF_ERROR(CheckGroupSize(op, std::ssize(rows[0])));
  op.Set(name, std::move(rows));
  op.Set(ir::attr::kChannelId, int64_t{1});
  if (op.Find(ir::attr::kUseGlobalDeviceIds) != nullptr)
    op.Set(ir::attr::kUseGlobalDeviceIds, int64_t{1});
  return absl::OkStatus();
}

}  // namespace

absl::Status ResolveGroups(ir::Op& op, const Devices& devices) {
  const absl::Status status = Resolve(op, devices);
  return status.ok() ? status : Annotate(status, op.Describe());
}

bool IsIdentity(const ir::Op& op, const Devices& devices) {
  const bool has_pairs = op.kind == OpKind::kCollectivePermute;
  const auto& rows = op.Get(has_pairs ? ir::attr::kSourceTargetPairs : ir::attr::kReplicaGroups);
  return std::ssize(rows) == devices.count() &&
         std::ranges::all_of(rows, [](const Ints& row) { return row.front() == row.back(); });
}

}  // namespace keel::partition
