#include "compile/tile/collective_step.h"

#include <algorithm>

namespace keel::compile {
namespace {

using enum ir::OpKind;
using runtime::Collective;
using runtime::Reduction;

Collective CollectiveOf(ir::OpKind kind) {
  switch (kind) {
    case kAllReduce:
      return Collective::kAllReduce;
    case kAllGather:
      return Collective::kAllGather;
    case kReduceScatter:
      return Collective::kReduceScatter;
    case kAllToAll:
      return Collective::kAllToAll;
    case kCollectiveBroadcast:
      return Collective::kBroadcast;
    default:
      return Collective::kPermute;
  }
}

Reduction ReductionOf(ir::OpKind kind) {
  switch (kind) {
    case kAdd:
      return Reduction::kAdd;
    case kMultiply:
      return Reduction::kMultiply;
    case kMinimum:
      return Reduction::kMinimum;
    case kMaximum:
      return Reduction::kMaximum;
    case kAnd:
      return Reduction::kAnd;
    case kOr:
      return Reduction::kOr;
    default:
      return Reduction::kXor;
  }
}

}  // namespace

runtime::CollectiveStep CollectiveStepFor(const ir::Op& op) {
  runtime::CollectiveStep step = {.collective = CollectiveOf(op.kind)};
  if (!op.regions.empty()) step.reduction = ReductionOf(op.regions[0].results[0]->op->kind);
  for (const ir::Ints& row :
       op.Get<ir::IntRows>(op.kind == kCollectivePermute ? ir::attr::kSourceTargetPairs
                                                         : ir::attr::kReplicaGroups)) {
    step.groups.emplace_back(row.begin(), row.end());
  }
  for (const ir::Value& result : op.results) {
    const ir::ElementType element = result.type.element;
    int64_t elements = std::min(result.type.elements(), op.operand_type(result.index).elements());
    if (op.kind == kAllToAll) elements /= std::ssize(step.groups[0]);
    step.parts.push_back(
        {.element = PartType(element), .elements = IsComplex(element) ? 2 * elements : elements});
  }
  return step;
}

}  // namespace keel::compile
