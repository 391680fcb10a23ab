#include "partition/shard_table.h"

#include "base/arithmetic.h"
#include "base/units.h"
#include "partition/local_op.h"
#include "partition/reshard.h"

namespace keel::partition {
namespace {

// A gathered copy of this size serves only the next few ops, and later ones gather again. Otherwise
// a training step would hold all its weights whole from the forward pass to the backward pass.
constexpr int64_t kLargeCopyBytes = 16 * kKiB;
constexpr int64_t kLargeCopyOps = 8;

}  // namespace

void ShardTable::BeginOp(const ir::Op& op) {
  ++ops_;
  builder_.set_location(op.location);
}

const Placement* ShardTable::PlacementOf(const ir::Value* value) const {
  const auto found = shards_.find(value);
  return found == shards_.end() ? nullptr : &found->second.placement;
}

ir::Value* ShardTable::Fetch(const ir::Value* value, const Placement& placement) {
  const auto own = shards_.find(value);
  const bool on_demand = own == shards_.end();
  if (!on_demand && own->second.placement == placement) return own->second.value;
  if (const auto found = copies_.find(value); found != copies_.end()) {
    std::erase_if(found->second, [&](const Copy& copy) { return copy.usable_until < ops_; });
    for (const Copy& copy : found->second) {
      if (copy.shard.placement == placement) return copy.shard.value;
    }
  }
  const Placement reduced = {placement.dims};
  const Shard source = on_demand ? Shard{Make(*value->op, reduced), reduced} : own->second;
  ir::Value* copy = Reshard(builder_, value->type, source, placement);
  const int64_t bytes = copy->type.bytes();
  const bool is_large = bytes > source.value->type.bytes() && bytes >= kLargeCopyBytes;
  copies_[value].push_back({{copy, placement}, is_large ? ops_ + kLargeCopyOps : kSaturated});
  return copy;
}

ir::Value* ShardTable::Make(const ir::Op& op, const Placement& placement) {
  const ir::Type type = placement.ShardType(op.type());
  if (op.kind == ir::OpKind::kIota) return LocalIota(builder_, op, placement);
  if (op.kind == ir::OpKind::kConstant) {
    const auto& literal = op.Get(ir::attr::kValue);
    if (literal.is_splat()) return builder_.Constant(literal.Reshaped(type.dims));
    const Shard whole = {builder_.Constant(literal), Placement::Replicated(type.rank())};
    return Reshard(builder_, op.type(), whole, placement);
  }
  const ir::Ints& mapping = op.Get(ir::attr::kBroadcastDimensions);
  const ir::Value* operand = op.operands[0];
  Placement needed = Placement::Replicated(operand->type.rank());
  for (int d = 0; d < needed.rank(); ++d) {
    if (operand->type.dims[d] == op.type().dims[mapping[d]])
      needed.dims[d] = placement.dims[mapping[d]];
  }
  return builder_.Broadcast(Fetch(operand, needed), type.dims, mapping);
}

}  // namespace keel::partition
