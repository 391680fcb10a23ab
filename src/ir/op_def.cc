#include "ir/op_def.h"

#include <array>

#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

using Table = std::array<const OpDef*, kOpKindCount>;

const Table& AllOps() {
  static const Table table = [] {
    Table all = {};
    for (const auto family :
         {ArithmeticOps(), TranscendentalOps(), ConversionOps(), MovementOps(), IndexingOps(),
          ReductionOps(), OrderingOps(), ContractionOps(), ControlOps(), DistributionOps()}) {
      for (const OpDef& def : family) all[static_cast<size_t>(def.kind)] = &def;
    }
    for (const OpDef* def : all) KEEL_CHECK(def != nullptr);
    return all;
  }();
  return table;
}

bool IsKeelsOwn(OpKind kind) {
  return kind == OpKind::kCumulative || kind == OpKind::kSortedOrder ||
         kind == OpKind::kDeviceIndex || kind == OpKind::kUninitialized;
}

}  // namespace

const OpDef& DefOf(OpKind kind) { return *AllOps()[static_cast<size_t>(kind)]; }

const OpDef* FindOpDef(std::string_view name) {
  for (const OpDef* def : AllOps()) {
    if (name == def->name && !IsKeelsOwn(def->kind)) return def;
  }
  return nullptr;
}

bool HasSideEffect(const Op& op) {
  if (op.kind == OpKind::kCustomCall) return op.Int("has_side_effect") != 0;
  for (const Block& region : op.regions) {
    for (const auto& inner : region.ops) {
      if (HasSideEffect(*inner)) return true;
    }
  }
  return false;
}

bool IsCollective(OpKind kind) {
  using enum OpKind;
  return kind == kAllGather || kind == kAllReduce || kind == kAllToAll ||
         kind == kCollectiveBroadcast || kind == kCollectivePermute || kind == kReduceScatter;
}

}  // namespace keel::ir
