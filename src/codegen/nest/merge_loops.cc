#include "codegen/nest/merge_loops.h"

#include <algorithm>

namespace keel::codegen {
namespace {

using ir::NodeId;

// Whether every index counts through the two loops as it would through one.
bool RunAsOne(const LoopNest& nest, const std::vector<NodeId>& live, const Loop& outer,
              const Loop& inner) {
  if (outer.kind != inner.kind) return false;
  return std::ranges::all_of(live, [&](NodeId id) {
    if (nest.exprs->node(id).primitive != ir::Primitive::kAffine) return true;
    int64_t outer_stride = 0;
    int64_t inner_stride = 0;
    for (const auto& [atom, coefficient] : nest.exprs->affine(id).terms) {
      const ir::Node& node = nest.exprs->node(atom);
      if (node.primitive != ir::Primitive::kLoop) continue;
      if (node.payload == outer.id) outer_stride = coefficient;
      if (node.payload == inner.id) inner_stride = coefficient;
    }
    return outer_stride == SaturatingMul(inner_stride, inner.extent);
  });
}

}  // namespace

LoopNest MergeLoops(const LoopNest& nest) {
  const std::vector<NodeId> live = nest.LiveNodes();
  std::vector<Loop> merged;
  std::vector<int> innermost;  // For each merged loop, the old one whose counter it takes over.
  for (size_t i = 0; i < nest.loops.size(); ++i) {
    const Loop& loop = nest.loops[i];
    if (i == 0 || !RunAsOne(nest, live, nest.loops[i - 1], loop)) {
      merged.push_back({.id = static_cast<int>(merged.size()), .kind = loop.kind});
      innermost.emplace_back();
    }
    merged.back().extent = SaturatingMul(merged.back().extent, loop.extent);
    innermost.back() = loop.id;
  }
  LoopNest result = Rebuild(nest, [&](ir::ExprBuilder& target, int id) {
    const auto found = std::ranges::find(innermost, id);
    if (found == innermost.end()) return target.Constant(0);
    const Loop& loop = merged[found - innermost.begin()];
    return target.Loop(loop.id, loop.extent);
  });
  result.loops = std::move(merged);
  return result;
}

}  // namespace keel::codegen
