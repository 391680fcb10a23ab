#include "codegen/nest/narrow_buffers.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace keel::codegen {
namespace {

// For each buffer, in carriers. Empty for one that is not touched.
std::vector<ir::Bounds> TouchedRanges(const LoopNest& nest) {
  std::vector<ir::Bounds> ranges(nest.buffers.size(), {kSaturated, -1});
  for (const auto [buffer, index, parts] : nest.Accesses()) {
    const int64_t last = nest.buffers[buffer].length - 1;
    const auto [low, high] = nest.exprs->bounds(index);
    ir::Bounds& range = ranges[buffer];
    range.low = std::min(range.low, std::clamp<int64_t>(SaturatingMul(low, parts), 0, last));
    range.high = std::max(
        range.high,
        std::clamp<int64_t>(SaturatingAdd(SaturatingMul(high, parts), parts - 1), 0, last));
  }
  return ranges;
}

}  // namespace

std::vector<BufferPart> NarrowBuffers(LoopNest& nest) {
  const std::vector<ir::Bounds> ranges = TouchedRanges(nest);
  std::vector<BufferPart> parts;
  std::vector<Buffer> buffers;
  std::vector<BufferMove> moves(ranges.size());
  bool changes = false;
  for (int i = 0; i < std::ssize(ranges); ++i) {
    const auto [low, high] = ranges[i];
    changes = changes || low > 0;
    if (high < low) continue;
    moves[i] = {static_cast<int>(buffers.size()), low};
    buffers.push_back({nest.buffers[i].carrier, high - low + 1, nest.buffers[i].is_written});
    parts.push_back({i, low * ByteWidth(nest.buffers[i].carrier)});
  }
  if (changes) nest = Rebuild(nest, {}, moves);
  nest.buffers = std::move(buffers);
  return parts;
}

}  // namespace keel::codegen
