#include "codegen/nest/rows.h"

#include <algorithm>
#include <span>

#include "base/arithmetic.h"

namespace keel::codegen {
namespace {

// How many of the loops, from the first on, are the leading digits of an index. If it stays within
// the buffer, its other terms cannot reach into the next row.
size_t LeadingDigits(const LoopNest& nest, std::span<const Loop> loops, const Access& access) {
  int64_t length = nest.buffers[access.buffer].length / access.carriers;
  const auto [low, high] = nest.exprs->bounds(access.index);
  if (low < 0 || high >= length) return 0;
  size_t count = 0;
  for (const Loop& loop : loops) {
    if (length % loop.extent != 0) break;
    length /= loop.extent;
    if (CoefficientOf(*nest.exprs, access.index, loop) != length) break;
    ++count;
  }
  return count;
}

// Of a sum down columns whose chunks are its pieces.
const Loop* CutReduction(const LoopNest& nest) {
  if (!nest.has_merge() || nest.chunks() == 1) return nullptr;
  const Loop& first = nest.loops[nest.outer_loops()];
  return first.pieces() == nest.chunks() ? &first : nullptr;
}

}  // namespace

int64_t CountRows(const LoopNest& nest, const std::vector<bool>& marked) {
  const auto is_in_order = [](const Loop& loop) {
    return loop.kind != Loop::Kind::kParallel && loop.pieces() > 1;
  };
  std::span<const Loop> loops = std::span(nest.loops).first(nest.independent_loops());
  if (const Loop* reduction = CutReduction(nest)) {
    loops = {reduction, 1};
  } else if (std::ranges::any_of(nest.loops, is_in_order)) {
    return 1;
  }
  for (const Access& access : nest.Accesses()) {
    if (marked[access.buffer]) loops = loops.first(LeadingDigits(nest, loops, access));
  }
  int64_t rows = 1;
  for (const Loop& loop : loops) rows = SaturatingMul(rows, loop.extent);
  return rows;
}

std::optional<int64_t> FixedRowsInChunk(const LoopNest& nest, int64_t rows) {
  const Loop* reduction = CutReduction(nest);
  if (reduction == nullptr) return std::nullopt;
  const int64_t in_row = reduction->extent / rows;
  return reduction->piece % in_row == 0 ? reduction->piece / in_row : 0;
}

std::optional<std::vector<Loop>> CutByRows(const LoopNest& nest, int64_t rows, int64_t each) {
  std::vector<Loop> loops = nest.loops;
  if (const std::optional<int64_t> fixed = FixedRowsInChunk(nest, rows)) {
    if (fixed != each || nest.chunks() != CeilDiv(rows, each)) return std::nullopt;
    return loops;
  }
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
