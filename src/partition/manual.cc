#include "partition/manual.h"

#include "base/arithmetic.h"
#include "base/status.h"

namespace keel::partition {
namespace {

absl::StatusOr<ManualPort> ResolvePort(Constraint constraint, const Axes& axes,
                                       const ir::Type& outside, const ir::Type& inside) {
  ManualPort port = {std::move(constraint), Placement::Replicated(outside.rank())};
  port.outside.may_pad = false;
  Placement& placement = port.outside.placement;
  ir::Type joined = inside;
  for (int d = 0; d < outside.rank() && d < inside.rank(); ++d) {
    const Axes manual = Intersection(placement.dims[d], axes);
    port.manual.dims[d] = DividingPrefix(placement.dims[d], Count(manual));
    if (Union(port.manual.dims[d], {}) != manual) {
      return InvalidArgument("manual axes must come before the others in dimension ", d, " of ",
                             outside.ToString());
    }
    joined.dims[d] = SaturatingMul(inside.dims[d], Count(manual));
  }
  if (joined != outside) {
    return InvalidArgument("by its sharding, shards of ", inside.ToString(), " make ",
                           joined.ToString(), ", not ", outside.ToString());
  }
  port.manual.unreduced = Intersection(placement.unreduced, axes);
  port.outside.barred = Union(port.outside.barred, Without(axes, port.manual.Dividing()));
  const Placement free = port.Inside(placement).Unpadded(inside);
  for (int d = 0; d < outside.rank(); ++d) {
    placement.dims[d] = Concat(port.manual.dims[d], free.dims[d]);
  }
  return port;
}

absl::StatusOr<ManualBoundary> Resolve(const ir::Op& op, const Axes& enclosing, Devices& devices) {
  const auto& ins = op.Get(ir::attr::kInShardings);
  const auto& outs = op.Get(ir::attr::kOutShardings);
  // Only the shardings say which mesh is meant. Without one, nothing enters or leaves.
  Axes axes;
  for (const auto* shardings : {&ins, &outs}) {
    for (const ir::Sharding& sharding : *shardings) {
      if (sharding.mesh->axes.empty() || !axes.empty()) continue;
      KEEL_ASSIGN(axes, devices.Resolve(sharding.mesh, op.Get(ir::attr::kManualAxes)));
    }
  }
  if (!Independent(axes, enclosing)) {
    return InvalidArgument("it makes an axis manual that is manual already");
  }
  ManualBoundary boundary = {Union(axes, enclosing)};
  const auto port = [&](const ir::Sharding& sharding, const ir::Type& outside,
                        const ir::Type& inside) -> absl::StatusOr<ManualPort> {
    KEEL_ASSIGN(Constraint constraint, ResolveWithin(sharding, outside.rank(), enclosing, devices));
    ManualPort resolved;
    KEEL_ASSIGN(resolved, ResolvePort(std::move(constraint), axes, outside, inside));
    const Placement free = resolved.Inside(resolved.outside.placement);
    if (!Independent(Concat(free.Dividing(), free.unreduced), axes)) {
      return InvalidArgument("its shardings must all use one mesh");
    }
    return resolved;
  };
  const ir::Block& body = op.regions[0];
  for (size_t i = 0; i < ins.size(); ++i) {
    KEEL_ASSIGN(boundary.operands.emplace_back(),
                port(ins[i], op.operands[i]->type, body.arguments[i]->type));
  }
  for (size_t i = 0; i < outs.size(); ++i) {
    KEEL_ASSIGN(boundary.results.emplace_back(),
                port(outs[i], op.results[i].type, body.results[i]->type));
  }
  return boundary;
}

}  // namespace

Placement ManualPort::Inside(Placement placement) const {
  for (int d = 0; d < placement.rank(); ++d) TakeDividing(placement.dims[d], Count(manual.dims[d]));
  placement.unreduced = Without(placement.unreduced, manual.unreduced);
  return placement;
}

ir::FactorRule ManualPort::Rule(const ir::Type& inside) const {
  ir::FactorRule rule;
  ir::TensorFactors& outer = rule.operands.emplace_back();
  ir::TensorFactors& inner = rule.results.emplace_back();
  for (int d = 0; d < inside.rank(); ++d) {
    const int64_t shards = rule.Add(Count(manual.dims[d]));
    const int64_t local = rule.Add(inside.dims[d]);
    outer.push_back({shards, local});
    inner.push_back({local});
  }
  return rule;
}

absl::StatusOr<ManualBoundary> ResolveManual(const ir::Op& op, const Axes& enclosing,
                                             Devices& devices) {
  absl::StatusOr<ManualBoundary> boundary = Resolve(op, enclosing, devices);
  if (!boundary.ok()) return Annotate(boundary.status(), op.Describe());
  return boundary;
}

absl::StatusOr<Constraint> ResolveWithin(const ir::Sharding& sharding, int rank, const Axes& manual,
                                         Devices& devices) {
  KEEL_ASSIGN(Constraint constraint, devices.Resolve(sharding, rank));
  Placement& placement = constraint.placement;
  placement.unreduced = Without(placement.unreduced, manual);
  if (!Independent(Concat(placement.Dividing(), placement.unreduced), manual)) {
    return InvalidArgument(
        "a sharding within a manual computation may use only the free axes of its mesh");
  }
  return constraint;
}

}  // namespace keel::partition
