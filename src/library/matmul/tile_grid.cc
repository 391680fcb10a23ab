#include "library/matmul/tile_grid.h"

#include <algorithm>
#include <optional>

#include "base/cost_model.h"
#include "library/simd/kernels.h"

namespace keel::library {
namespace {

constexpr int64_t kEnoughChunks = 64;
constexpr int64_t kMaxTileRows = 516;
constexpr int64_t kMaxTileRowBytes = 1024;
constexpr int64_t kMinTileTerms = 128;
constexpr int64_t kThickTile = 16;
constexpr int64_t kChunksPerCore = 4;

double Nanoseconds(const ProductWork& work, const TileGrid& grid) {
  const auto bytes = static_cast<double>(ir::ByteWidth(work.element));
  const auto m = static_cast<double>(work.m);
  const auto n = static_cast<double>(work.n);
  const auto k = static_cast<double>(work.k);
  const auto row_tiles = static_cast<double>(grid.rows.count());
  const auto column_tiles = static_cast<double>(grid.columns.count());
  const auto parts = static_cast<double>(grid.terms.count());
  const double vectors = std::max(n * bytes / 64, work.n > simd::kMaxDotColumns ? 1.0 : 0.0);
  const double multiply =
      m * k * vectors * (ir::IsComplex(work.element) ? 2 : 1) * cost::kMultiplyVector;
  const double left =
      m * k * bytes * column_tiles * (work.copies_left ? cost::kPackTileByte : cost::kReadTileByte);
  const double right =
      k * row_tiles *
      ((n * bytes * cost::kPackTileByte) + ((column_tiles - 1) * cost::kStartOfRun));
  const double out = m * n * bytes * (cost::kPackTileByte + ((parts - 1) * cost::kSumTileByte));
  return static_cast<double>(work.batch) * (multiply + left + right + out + 30);
}

std::optional<Cut> Halved(Cut cut, int64_t unit) {
  const int64_t step = RoundUp(CeilDiv(cut.total, 2 * cut.count()), unit);
  if (step >= cut.step) return std::nullopt;
  return Cut{cut.total, step};
}

// Halves the dimension where that adds the least work.
std::optional<TileGrid> Finer(const ProductWork& work, const TileGrid& grid) {
  std::optional<TileGrid> best;
  const auto consider = [&](Cut TileGrid::* dimension, int64_t unit) {
    const std::optional<Cut> half = Halved(grid.*dimension, unit);
    if (!half) return;
    TileGrid finer = grid;
    finer.*dimension = *half;
    if (!best || Nanoseconds(work, finer) < Nanoseconds(work, *best)) best = finer;
  };
  consider(&TileGrid::rows, simd::kTileRows);
  consider(&TileGrid::columns, simd::kMaxPanelBytes / ir::ByteWidth(work.element));
  if (grid.terms.step >= 2 * kMinTileTerms) consider(&TileGrid::terms, 16);
  return best;
}

Cut InUnits(int64_t total, int64_t limit, int64_t unit) {
  return {total, std::min(total, RoundUp(Cut::Evenly(total, limit).step, unit))};
}

template <typename T>
Phase SumOfParts(int64_t parts, int64_t elements) {
  const double element_nanoseconds = static_cast<double>(parts * sizeof(T)) * cost::kPackTileByte;
  const Cut cut = Cut::IntoChunks(elements, element_nanoseconds);
  const int64_t nanoseconds = ToNanoseconds(element_nanoseconds * static_cast<double>(elements));
  return MakePhase({.chunks = cut.count(), .nanoseconds = nanoseconds}, [=](const KernelCall& call,
                                                                            int64_t chunk) {
    const Range range = cut[chunk];
    simd::ActiveFloatKernels<T>().add_rows(Buffer<T>(call, 3) + range.begin, elements, parts - 1,
                                           range.size(), Buffer<T>(call, 2) + range.begin);
  });
}

}  // namespace

Tile TileGrid::operator[](int64_t chunk) const {
  Tile tile;
  tile.columns = columns.Take(chunk);
  tile.rows = rows.Take(chunk);
  tile.terms = terms.Take(chunk);
  tile.batch = batch[chunk];
  tile.part = tile.terms.begin / terms.step;
  return tile;
}

TileGrid TileProduct(const ProductWork& work) {
  const int64_t bytes = ir::ByteWidth(work.element);
  // A tile that is thin one way may be longer the other way.
  // Not so in a batch: the groups of a convolution share cache lines, and a chunk takes several.
  const int64_t thinness = work.batch > 1 ? 1 : simd::kMaxPanelBytes / bytes / work.n;
  const int64_t max_rows = kMaxTileRows * std::max<int64_t>(1, thinness);
  const int64_t max_columns = kMaxTileRowBytes / bytes * std::max<int64_t>(1, 64 / work.m);
  TileGrid grid = {.batch = {work.batch, 1},
                   .rows = InUnits(work.m, max_rows, simd::kTileRows),
                   .columns = InUnits(work.n, max_columns, simd::kMaxPanelBytes / bytes),
                   .terms = {work.k, work.k}};
  const double least = Nanoseconds(work, grid);
  while (grid.chunks() < kEnoughChunks) {
    const auto chunks = static_cast<double>(grid.chunks());
    const std::optional<TileGrid> finer = Finer(work, grid);
    // Two cores pay off soonest, above all where they wait for memory.
    if (!finer || least / chunks < cost::kRoutineChunk * (chunks == 1 ? 0.5 : 1)) break;
    // The first cuts help on every machine, and the last only on large ones.
    const double affordable = 0.03 + (0.4 / chunks) + (least / chunks > 1e6 ? 0.05 : 0);
    if (Nanoseconds(work, *finer) > least * (1 + affordable)) break;
    grid = *finer;
  }
  const double total = Nanoseconds(work, grid);
  grid.batch = Cut::IntoChunks(work.batch, total / static_cast<double>(grid.chunks()));
  grid.nanoseconds = ToNanoseconds(total);
  return grid;
}

TileGrid ForCores(TileGrid grid, const ProductWork& work, int cores) {
  // Thinner tiles are multiplied in other ways.
  const auto is_thick = [](const Cut& cut) { return cut[cut.count() - 1].size() >= kThickTile; };
  if (!is_thick(grid.rows) || !is_thick(grid.columns)) return grid;
  const int64_t bytes = ir::ByteWidth(work.element);
  while (grid.chunks() >= 2 * kChunksPerCore * cores &&
         2 * grid.nanoseconds <= cost::kLongChunk * grid.chunks()) {
    TileGrid best = grid;
    for (const auto& [dimension, limit] :
         {std::pair(&TileGrid::rows, kMaxTileRows),
          std::pair(&TileGrid::columns, kMaxTileRowBytes / bytes)}) {
      TileGrid joined = grid;
      Cut& cut = joined.*dimension;
      cut.step = std::min(2 * cut.step, cut.total);
      if (cut.step <= limit && Nanoseconds(work, joined) < Nanoseconds(work, best)) best = joined;
    }
    if (best.chunks() == grid.chunks()) break;
    grid = best;
  }
  return grid;
}

Routine WithSumOfParts(Phase tiles, const TileGrid& grid, ir::ElementType element,
                       int64_t elements) {
  Routine routine = {.phases = {std::move(tiles)}};
  const int64_t parts = grid.terms.count();
  if (parts == 1) return routine;
  const int64_t reals = ir::IsComplex(element) ? 2 * elements : elements;
  const bool is_single = ir::PartType(element) == ir::ElementType::kF32;
  routine.phases.push_back(is_single ? SumOfParts<float>(parts, reals)
                                     : SumOfParts<double>(parts, reals));
  routine.workspace_bytes = (parts - 1) * elements * ir::ByteWidth(element);
  return routine;
}

}  // namespace keel::library
