#include "library/matmul/stream_grid.h"

#include <algorithm>
#include <bit>

#include "base/cost_model.h"

namespace keel::library {
namespace {

// So long a piece of a line is read as fast as a whole one.
constexpr int64_t kLongRunBytes = 16 * kKiB;
// A factor: by how much a part of the terms outweighs adding its sums to the others.
constexpr double kWorthAPart = 24;
// Enough for each of a kernel's streams to get going.
constexpr int64_t kLeastLines = 24;
constexpr int64_t kVectorsUnit = 64;

Cut Into(int64_t total, int64_t pieces, int64_t unit) {
  return {total, std::min(total, RoundUp(CeilDiv(total, std::max<int64_t>(pieces, 1)), unit))};
}

int64_t PowerOfTwoBelow(double limit) {
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(ToNanoseconds(std::max(limit, 1.0)))));
}

}  // namespace

int64_t SiblingsAtATime(const MatmulShape& s, const Streaming& way) {
  const int64_t length = way.has_line_for_each_term ? (way.is_left ? s.m : s.n) : s.k;
  const int64_t long_run = kLongRunBytes / ByteWidth(s.narrow_rhs.value_or(s.element));
  return Cut::Evenly(way.siblings, std::min(kMostSiblings, CeilDiv(long_run, length))).step;
}

TileGrid CutBetweenLines(const MatmulShape& s, const Streaming& way, int cores) {
  const int64_t batch = SaturatingProduct(s.batch);
  const auto [many, few] = way.is_left ? std::pair(s.m, s.n) : std::pair(s.n, s.m);
  const int64_t bytes = ByteWidth(s.narrow_rhs.value_or(s.element));
  const auto sum_bytes = static_cast<double>(ByteWidth(s.element));
  // For each element of the large operand. Widening takes as long as one more row.
  const double element =
      (static_cast<double>(bytes) * cost::kPackTileByte) +
      (static_cast<double>(few + (s.narrow_rhs ? 1 : 0)) * sum_bytes / 64 * cost::kMultiplyVector);
  const double line = element * static_cast<double>(s.k);  // For each of the many.
  const double total = static_cast<double>(batch) * ((line * static_cast<double>(many)) + 30);
  // Two cores pay off soonest, above all where they wait for memory.
  const int64_t pieces =
      total < cost::kShare ? 1 : std::max<int64_t>(2, PowerOfTwoBelow(total / cost::kRoutineChunk));

  const int64_t long_run = kLongRunBytes / bytes;
  const int64_t siblings = SiblingsAtATime(s, way);
  const int64_t families = CeilDiv(batch, siblings);

  TileGrid grid = {.outputs = batch * s.m * s.n, .nanoseconds = ToNanoseconds(total)};
  Cut& outputs = way.is_left ? grid.rows : grid.columns;
  (way.is_left ? grid.columns : grid.rows) = {few, few};
  const auto missing = [&](int64_t others) {
    return static_cast<double>(std::min(pieces, kEnoughChunks)) /
           static_cast<double>(families * others);
  };
  if (way.has_line_for_each_term) {
    outputs = Into(many, many / long_run, kVectorsUnit);
    const double part = kWorthAPart * static_cast<double>(few) * sum_bytes * cost::kSumTileByte;
    grid.terms =
        Into(s.k, PowerOfTwoBelow(std::min(missing(outputs.count()), line / part)), simd::kStreams);
  } else {
    outputs = {many, many};
    grid.terms =
        Into(s.k, std::min(PowerOfTwoBelow(missing(CeilDiv(many, kLeastLines))), s.k / long_run),
             kVectorsUnit);
  }

  // What is left to cut changes no sum.
  const int64_t for_cores = std::clamp<int64_t>(ToNanoseconds(2 * total / cost::kShare), 1,
                                                std::min<int64_t>(cores, 8 * pieces - 7));
  const int64_t short_enough = PowerOfTwoBelow(total / cost::kRoutineChunk);
  const int64_t wanted = std::max(for_cores, short_enough);
  const int64_t each = outputs.count() * grid.terms.count();
  grid.batch = {batch, std::min(batch, siblings * std::max<int64_t>(1, families * each / wanted))};
  if (way.has_line_for_each_term) {
    const int64_t finer = CeilDiv(for_cores, grid.chunks());
    const int64_t among_siblings = std::min(finer, siblings);
    grid.batch.step = CeilDiv(grid.batch.step, among_siblings);
    outputs = Into(many, outputs.count() * CeilDiv(finer, among_siblings), kVectorsUnit);
  } else {
    outputs =
        Cut::Evenly(many, std::max(kLeastLines, CeilDiv(many, CeilDiv(wanted, grid.chunks()))));
  }
  return grid;
}

}  // namespace keel::library
