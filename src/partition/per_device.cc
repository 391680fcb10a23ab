#include "partition/per_device.h"

#include "base/status.h"
#include "ir/op_def.h"
#include "partition/groups.h"

namespace keel::partition {
namespace {

using ir::OpKind;

class Mover {
 public:
  absl::Status Rewrite(ir::Block& block, Devices& devices) {
    ShardBuilder builder(block, devices);
    return MoveOps(block, builder);
  }

  absl::StatusOr<ir::Values> Inline(ir::Block& block, ir::ValueSpan arguments,
                                    ShardBuilder& builder) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      replaced_[block.arguments[i].get()] = arguments[i];
    }
    KEEL_RETURN_IF_ERROR(MoveOps(block, builder));
    return block.results;
  }

 private:
  // `block` may be the builder's own.
  absl::Status MoveOps(ir::Block& block, ShardBuilder& builder) {
    std::vector<std::unique_ptr<ir::Op>> ops = std::exchange(block.ops, {});
    block.ops.reserve(ops.size());
    for (std::unique_ptr<ir::Op>& op : ops) {
      Update(op->operands);
      op->Remove(ir::attr::kSharding);
      KEEL_ASSIGN(const std::optional<ir::Values> values, Replacement(*op, builder));
      if (values) {
        for (size_t i = 0; i < values->size(); ++i) replaced_[&op->results[i]] = (*values)[i];
        removed_.push_back(std::move(op));
        continue;
      }
      for (ir::Block& region : op->regions)
        KEEL_RETURN_IF_ERROR(Rewrite(region, builder.devices()));
      builder.block().ops.push_back(std::move(op));
    }
    Update(block.results);
    return absl::OkStatus();
  }

  void Update(ir::Values& values) const {
    if (!replaced_.empty()) values = ir::Remap(values, replaced_);
  }

  // What stands for the op's results; none if the op stays.
  absl::StatusOr<std::optional<ir::Values>> Replacement(ir::Op& op, ShardBuilder& builder) {
    if (op.kind == OpKind::kShardingConstraint) return op.operands;
    if (op.kind == OpKind::kManualComputation) return InlineManual(op, builder);
    if (op.kind == OpKind::kPartitionId) return ir::Values{builder.PartitionId()};
    if (op.kind == OpKind::kReplicaId) return ir::Values{builder.ReplicaId()};
    if (!ir::IsCollective(op.kind)) return std::nullopt;

    KEEL_RETURN_IF_ERROR(ResolveGroups(op, builder.devices()));
    if (op.kind == OpKind::kCollectivePermute && op.Get(ir::attr::kSourceTargetPairs).empty()) {
      return ir::Values{builder.Zeros(op.type())};
    }
    if (!IsIdentity(op, builder.devices())) return std::nullopt;
    ir::Values values;
    for (const ir::Value& result : op.results) {
      values.push_back(builder.Convert(op.operands[result.index], result.type.element));
    }
    return values;
  }

  absl::StatusOr<std::optional<ir::Values>> InlineManual(ir::Op& op, ShardBuilder& builder) {
    ir::Block& body = op.regions[0];
    if (ir::TypesOf(op.operands) != ir::TypesOf(ir::ArgumentsOf(body)) ||
        ir::ResultTypes(op) != ir::TypesOf(body.results)) {
      return InvalidArgument(op.Describe(), ": it divides its tensors among devices, but none are ",
                             "left to divide them among: the program is compiled for ",
                             builder.devices().partitions(), " partition(s)");
    }
    return Inline(body, op.operands, builder);
  }

  ir::ValueMap replaced_;
  // Kept so that no new value takes the address of a key of `replaced_`.
  std::vector<std::unique_ptr<ir::Op>> removed_;
};

}  // namespace

absl::Status MakePerDevice(ir::Block& block, Devices& devices) {
  return Mover().Rewrite(block, devices);
}

absl::StatusOr<ir::Values> InlinePerDevice(ir::Block& block, ir::ValueSpan arguments,
                                           ShardBuilder& builder) {
  return Mover().Inline(block, arguments, builder);
}

}  // namespace keel::partition
