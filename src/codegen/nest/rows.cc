#include "codegen/nest/rows.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace keel::codegen {
namespace {

using ir::NodeId;
using ir::Primitive;

// How many of the outermost loops are the leading digits of an index below `length`. If it stays in
// that range, its other terms cannot reach into the next row.
int LeadingDigits(const LoopNest& nest, NodeId index, int64_t length) {
  const auto [low, high] = nest.exprs->bounds(index);
  if (low < 0 || high >= length) return 0;
  int count = 0;
  for (const Loop& loop : nest.loops) {
    if (loop.kind != Loop::Kind::kParallel || length % loop.extent != 0) break;
    length /= loop.extent;
    if (CoefficientOf(*nest.exprs, index, loop) != length) break;
    ++count;
  }
  return count;
}

}  // namespace

int64_t CountRows(const LoopNest& nest, const std::vector<bool>& marked) {
  const auto is_in_order = [](const Loop& loop) {
    return loop.kind != Loop::Kind::kParallel && loop.pieces() > 1;
  };
  if (std::ranges::any_of(nest.loops, is_in_order)) return 1;
  int depth = static_cast<int>(
      std::ranges::find_if(nest.loops,
                           [](const Loop& loop) { return loop.kind != Loop::Kind::kParallel; }) -
      nest.loops.begin());
  const auto limit = [&](int64_t buffer, NodeId index, int64_t parts) {
    if (marked[buffer])
      depth = std::min(depth, LeadingDigits(nest, index, nest.buffers[buffer].length / parts));
  };
  for (const NodeId id : nest.LiveNodes()) {
    const ir::Node& node = nest.exprs->node(id);
    if (node.primitive == Primitive::kLoad) limit(node.payload, node.inputs[0], 1);
  }
  for (const auto* stores : {&nest.inner_stores, &nest.outer_stores}) {
    for (const Store& store : *stores)
      limit(store.buffer, store.index.id, store.value.imaginary ? 2 : 1);
  }
  int64_t rows = 1;
  for (int i = 0; i < depth; ++i) rows = SaturatingMul(rows, nest.loops[i].extent);
  return rows;
}

std::optional<std::vector<Loop>> CutByRows(const LoopNest& nest, int64_t rows, int64_t each) {
  std::vector<Loop> loops = nest.loops;
  for (Loop& loop : loops) loop.piece = 0;
  int64_t before = 1;  // The iterations of the loops that have a chunk for each.
  for (Loop& loop : loops) {
    const int64_t scaled = SaturatingMul(before * loop.extent, each);
    const bool is_last = scaled >= rows;
    loop.piece = is_last ? scaled / rows : 1;
    if (scaled == kSaturated || loop.piece % loop.step != 0) return std::nullopt;
    if (is_last) {
      const bool fits = scaled % rows == 0 && (before == 1 || loop.extent % loop.piece == 0);
      if (!fits || before * loop.pieces() != CeilDiv(rows, each)) return std::nullopt;
      return loops;
    }
    before *= loop.extent;
  }
  return std::nullopt;
}

}  // namespace keel::codegen
