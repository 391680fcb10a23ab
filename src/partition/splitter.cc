#include "partition/splitter.h"

#include "base/log.h"
#include "base/status.h"
#include "base/units.h"
#include "ir/op_def.h"
#include "partition/division.h"
#include "partition/fft.h"
#include "partition/groups.h"
#include "partition/local_op.h"
#include "partition/per_device.h"
#include "partition/reshard.h"
#include "partition/shard_table.h"

namespace keel::partition {
namespace {

using ir::OpKind;
using ir::Value;

// JAX's callback that wants to see each device's own shards.
constexpr std::string_view kPerShardCallback = "xla_ffi_partitioned_python_cpu_callback";

void LogGather(const ir::Op& op, size_t index, const Placement* from, const Placement& to) {
  if (from == nullptr || to.shards() >= from->shards() || !LogIsOn("partition")) return;
  const ir::Type& type = op.operands[index]->type;
  Log("partition", Cat(op.Describe(), " gathers operand ", index, ", ", type.ToString(), ", from ",
                       from->shards(), " shards to ", to.shards(), ": each device holds ",
                       FormatBytes(to.ShardType(type).bytes()), " in place of ",
                       FormatBytes(from->ShardType(type).bytes())));
}

class Splitter {
 public:
  Splitter(const Propagation& propagation, Devices& devices)
      : propagation_(propagation), devices_(devices) {}

  absl::StatusOr<ir::Block> SplitProgram(ir::Block& body) {
    ir::Block local;
    ShardTable table(local, devices_, shards_);
    for (const auto& argument : body.arguments) {
      const Placement& placement = propagation_.parameters()[argument->index];
      table.Define(argument.get(),
                   {local.AddArgument(placement.ShardType(argument->type)), placement});
    }
    KEEL_RETURN_IF_ERROR(SplitOps(body, table));
    for (size_t i = 0; i < body.results.size(); ++i) {
      local.results.push_back(table.Fetch(body.results[i], propagation_.results()[i]));
    }
    return local;
  }

 private:
  absl::Status SplitOps(ir::Block& block, ShardTable& table) {
    for (const auto& op : block.ops) {
      if (op->results.size() == 1 && IsMadeOnDemand(op->result())) continue;
      table.BeginOp(*op);
      KEEL_RETURN_IF_ERROR(SplitOp(*op, table));
    }
    return absl::OkStatus();
  }

  absl::Status SplitOp(ir::Op& op, ShardTable& table) {
    switch (op.kind) {
      case OpKind::kWhile:
      case OpKind::kCase:
        return SplitControlFlow(op, table);
      case OpKind::kManualComputation:
        return SplitManual(op, table);
      case OpKind::kCustomCall:
        return SplitCustomCall(op, table);
      case OpKind::kShardingConstraint:
        DefineResults(op, FetchAsResults(op.operands, op, table), table);
        return absl::OkStatus();
      case OpKind::kOptimizationBarrier: {
        const ir::Values operands = FetchAsResults(op.operands, op, table);
        DefineResults(op, table.builder().Insert(CopyOnto(op, operands, ShardTypes(op))), table);
        return absl::OkStatus();
      }
      case OpKind::kPartitionId:
        table.Define(op.result(), {table.builder().PartitionId()});
        return absl::OkStatus();
      case OpKind::kReplicaId:
        table.Define(op.result(), {table.builder().ReplicaId()});
        return absl::OkStatus();
      default:
        return SplitByRule(op, table);
    }
  }

  Value* FetchOperand(const ir::Op& op, size_t index, const Placement& placement,
                      ShardTable& table) {
    LogGather(op, index, table.PlacementOf(op.operands[index]), placement);
    return table.Fetch(op.operands[index], placement);
  }

  // Places each value like the op's result with the same index.
  ir::Values FetchAsResults(ir::ValueSpan values, const ir::Op& op, ShardTable& table) {
    ir::Values fetched;
    for (const Value& result : op.results) {
      fetched.push_back(table.Fetch(values[result.index], propagation_.Of(&result)));
    }
    return fetched;
  }

  std::vector<ir::Type> ShardTypes(const ir::Op& op) const {
    std::vector<ir::Type> types;
    for (const Value& result : op.results) {
      types.push_back(propagation_.Of(&result).ShardType(result.type));
    }
    return types;
  }

  void DefineResults(const ir::Op& op, ir::ValueSpan values, ShardTable& table) {
    for (const Value& result : op.results) {
      table.Define(&result, {values[result.index], propagation_.Of(&result)});
    }
  }

  absl::Status SplitByRule(ir::Op& op, ShardTable& table) {
    for (ir::Block& region : op.regions) KEEL_RETURN_IF_ERROR(MakePerDevice(region, devices_));
    if (ir::IsCollective(op.kind)) KEEL_RETURN_IF_ERROR(ResolveGroups(op, devices_));
    std::vector<const Placement*> present;
    std::vector<const Placement*> wanted;
    for (const Value* operand : op.operands) present.push_back(table.PlacementOf(operand));
    for (const Value& result : op.results) wanted.push_back(&propagation_.Of(&result));
    const Division division = Divide(op, RuleOf(op, within_manual_), present, wanted);
    if (op.kind == OpKind::kFft && present[0] != nullptr &&
        division.operands[0].shards() < present[0]->shards() &&
        CanTransformInTurns(op, *present[0])) {
      const Placement from = *present[0];
      const Placement to = {wanted[0]->dims};
      const Shard made =
          TransformInTurns(table.builder(), op, {table.Fetch(op.operands[0], from), from});
      table.Define(op.result(), {Reshard(table.builder(), op.type(), made, to), to});
      return absl::OkStatus();
    }
    ir::Values operands;
    for (size_t i = 0; i < op.operands.size(); ++i) {
      operands.push_back(FetchOperand(op, i, division.operands[i], table));
    }
    std::vector<Shard> shards =
        RunDivided(table.builder(), op, division, std::move(operands), wanted);
    for (const Value& result : op.results) table.Define(&result, std::move(shards[result.index]));
    return absl::OkStatus();
  }

  absl::Status SplitCustomCall(ir::Op& op, ShardTable& table) {
    const bool per_shard =
        op.results.empty() && op.Get(ir::attr::kCallTargetName) == kPerShardCallback;
    std::optional<int> owner;
    const auto* shardings = std::get_if<std::vector<ir::Sharding>>(op.Find(ir::attr::kSharding));
    if (shardings != nullptr && !shardings->empty() && !within_manual_) {
      KEEL_ASSIGN(owner, devices_.SoleOwner(*shardings->front().mesh));
    }
    if (!owner && !per_shard) return SplitByRule(op, table);

    ir::Values operands;
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const Placement* present = table.PlacementOf(op.operands[i]);
      Placement needed = Placement::Replicated(op.operands[i]->type.rank());
      if (per_shard && present != nullptr)
        needed.dims = present->Unpadded(op.operands[i]->type).dims;
      operands.push_back(FetchOperand(op, i, needed, table));
    }
    const ir::Values results = per_shard ? table.builder().Insert(CopyOnto(op, operands, {}))
                                         : RunOnOne(table.builder(), op, operands, *owner);
    for (const Value& result : op.results) {
      table.Define(&result, {results[result.index], Placement::Replicated(result.type.rank())});
    }
    return absl::OkStatus();
  }

  absl::Status SplitControlFlow(ir::Op& op, ShardTable& table) {
    const bool is_loop = op.kind == OpKind::kWhile;
    std::unique_ptr<ir::Op> local = CopyOnto(op,
                                             is_loop ? FetchAsResults(op.operands, op, table)
                                                     : ir::Values{table.FetchWhole(op.operands[0])},
                                             ShardTypes(op));
    for (ir::Block& region : op.regions) {
      const bool is_condition = is_loop && local->regions.empty();
      ir::Block& block = local->regions.emplace_back();
      ShardTable inner(block, devices_, shards_);
      for (const auto& argument : region.arguments) {
        inner.Define(argument.get(), {block.AddArgument(local->results[argument->index].type),
                                      propagation_.Of(argument.get())});
      }
      KEEL_RETURN_IF_ERROR(SplitOps(region, inner));
      inner.BeginOp(op);
      block.results = is_condition ? ir::Values{inner.FetchWhole(region.results[0])}
                                   : FetchAsResults(region.results, op, inner);
    }
    DefineResults(op, table.builder().Insert(std::move(local)), table);
    return absl::OkStatus();
  }

  absl::Status SplitManual(ir::Op& op, ShardTable& table) {
    const ManualBoundary& boundary = propagation_.BoundaryOf(op);
    ir::Block& body = op.regions[0];
    ir::Values operands;
    for (size_t i = 0; i < op.operands.size(); ++i) {
      operands.push_back(FetchOperand(op, i, propagation_.OfOperand(op, i), table));
    }
    if (Count(boundary.axes) == devices_.partitions()) {
      KEEL_ASSIGN(const ir::Values results, InlinePerDevice(body, operands, table.builder()));
      DefineResults(op, results, table);
      return absl::OkStatus();
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      table.Define(body.arguments[i].get(),
                   {operands[i], boundary.operands[i].Inside(propagation_.OfOperand(op, i))});
    }
    const bool was_within = std::exchange(within_manual_, true);
    KEEL_RETURN_IF_ERROR(SplitOps(body, table));
    within_manual_ = was_within;
    ir::Values results;
    for (size_t i = 0; i < body.results.size(); ++i) {
      const Placement inside = boundary.results[i].Inside(propagation_.Of(&op.results[i]));
      results.push_back(table.Fetch(body.results[i], inside));
    }
    DefineResults(op, results, table);
    return absl::OkStatus();
  }

  const Propagation& propagation_;
  Devices& devices_;
  ShardMap shards_;
  bool within_manual_ = false;
};

}  // namespace

absl::StatusOr<ir::Block> Split(ir::Block& body, const Propagation& propagation, Devices& devices) {
  return Splitter(propagation, devices).SplitProgram(body);
}

}  // namespace keel::partition
