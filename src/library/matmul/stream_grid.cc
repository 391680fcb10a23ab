#include "library/matmul/stream_grid.h"

#include <algorithm>
#include <bit>

#include "base/cost_model.h"

namespace keel::library {
namespace {

// A factor: by how much a part of the terms outweighs adding its sums to the others.
constexpr double kWorthAPart = 24;
// Enough for each of a kernel's streams to get going.
constexpr int64_t kLeastLines = 24;
constexpr int64_t kVectorsUnit = 64;

Cut Into(int64_t total, int64_t pieces, int64_t unit) {
  return Cut{total, CeilDiv(total, std::max<int64_t>(pieces, 1))}.InUnits(unit);
}

int64_t PowerOfTwoBelow(double limit) {
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(ToNanoseconds(std::max(limit, 1.0)))));
}

class Cutter {
 public:
  Cutter(const MatmulShape& s, const Streaming& way)
      : s_(s),
        way_(way),
        many_(way.is_left ? s.m : s.n),
        few_(way.is_left ? s.n : s.m),
        batch_(SaturatingProduct(s.batch)),
        total_(static_cast<double>(batch_) *
               ((OutputNanoseconds() * static_cast<double>(many_)) + 30)),
        grid_{.batch = {batch_, way.siblings},
              .rows = {s.m, s.m},
              .columns = {s.n, s.n},
              .terms = {s.k, s.k},
              .outputs = batch_ * s.m * s.n,
              .nanoseconds = ToNanoseconds(total_)} {}

  TileGrid Run(int cores) {
    if (total_ < cost::kShare) {
      grid_.batch.step = batch_;
      return grid_;
    }
    // Two cores pay off soonest, above all where they wait for memory.
    const int64_t pieces = std::max<int64_t>(2, PowerOfTwoBelow(total_ / cost::kRoutineChunk));
    if (way_.has_line_for_each_term)
      outputs() = Into(many_, std::min(pieces, many_ / LongRun(s_)), kVectorsUnit);
    CutTerms(std::min(pieces, kEnoughChunks));
    // What is left to cut changes no sum.
    const int64_t busy_cores = std::min<int64_t>(cores, ToNanoseconds(2 * total_ / cost::kShare));
    const int64_t wanted = std::max(pieces, busy_cores);
    grid_.batch.step =
        std::min(batch_, way_.siblings * std::max<int64_t>(1, grid_.chunks() / wanted));
    if (way_.has_line_for_each_term) {
      CutAcrossLines(CeilDiv(busy_cores, grid_.chunks()));
    } else {
      const int64_t lines = CeilDiv(many_, CeilDiv(wanted, grid_.chunks()));
      outputs() = Cut::Evenly(many_, std::max(kLeastLines, lines));
    }
    return grid_;
  }

 private:
  Cut& outputs() { return way_.is_left ? grid_.rows : grid_.columns; }
  double SumBytes() const { return static_cast<double>(ByteWidth(s_.element)); }

  // For each of the many rows or columns. Widening takes as long as one more of the few.
  double OutputNanoseconds() const {
    const auto bytes = static_cast<double>(ByteWidth(s_.narrow_rhs.value_or(s_.element)));
    const double vectors = static_cast<double>(few_ + (s_.narrow_rhs ? 1 : 0)) * SumBytes() / 64;
    return static_cast<double>(s_.k) *
           ((bytes * cost::kPackTileByte) + (vectors * cost::kMultiplyVector));
  }

  // Only as far as nothing else gives so many pieces.
  void CutTerms(int64_t pieces) {
    const double missing = static_cast<double>(pieces) / static_cast<double>(grid_.chunks());
    if (way_.has_line_for_each_term) {
      const double part = kWorthAPart * static_cast<double>(few_) * SumBytes() * cost::kSumTileByte;
      grid_.terms = Into(s_.k, PowerOfTwoBelow(std::min(missing, OutputNanoseconds() / part)),
                         simd::kStreams);
    } else {
      const int64_t parts =
          PowerOfTwoBelow(missing / static_cast<double>(CeilDiv(many_, kLeastLines)));
      grid_.terms = Into(s_.k, std::min(parts, s_.k / LongRun(s_)), kVectorsUnit);
    }
  }

  // For cores that would otherwise be idle.
  void CutAcrossLines(int64_t times) {
    const int64_t among_siblings = std::min(times, way_.siblings);
    grid_.batch.step = CeilDiv(grid_.batch.step, among_siblings);
    outputs() = Into(many_, outputs().count() * CeilDiv(times, among_siblings), kVectorsUnit);
  }

  const MatmulShape& s_;
  const Streaming& way_;
  const int64_t many_;  // Rows or columns of the product that the large operand gives.
  const int64_t few_;
  const int64_t batch_;
  const double total_;
  TileGrid grid_;
};

}  // namespace

TileGrid CutBetweenLines(const MatmulShape& shape, const Streaming& way, int cores) {
  return Cutter(shape, way).Run(cores);
}

}  // namespace keel::library
