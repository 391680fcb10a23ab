#include "library/matmul/tile_grid.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "base/cost_model.h"
#include "library/matmul/blocks.h"
#include "library/matmul/long_sum.h"
#include "library/matmul/matmul.h"
#include "library/simd/kernels.h"

namespace keel::library {
namespace {

constexpr int64_t kMaxTileRows = 516;
constexpr int64_t kMaxTileRowBytes = 1024;
constexpr int64_t kMinTileTerms = 128;
// A long sum needs scratch for its tile.
constexpr int64_t kMaxTileBytes = 2 * kMiB;
static_assert(kProductScratchBytes + kMaxTileBytes +
                  (kMaxTileRows * StrideOfCopy(kMostBlockDepth, sizeof(double)) * sizeof(double)) <=
              runtime::kMaxScratchBytes);
// A left operand that could be read in place is kept only for so many blocks of columns.
constexpr int64_t kLeastPassesToKeep = 4;

// How long after the others the last core ends. Cores differ in speed, and they come late, which
// counts only beside short chunks.
double Straggle(double chunk) { return 0.1 * (chunk + std::min<double>(chunk, cost::kLongChunk)); }

// Whether the right operand is too large to be found in a core's caches.
bool IsRightFar(const ProductWork& work) {
  return ir::Type{work.element, {work.n, work.k}}.bytes() > cost::kCacheBytes / 2;
}

// Whether the left operand comes from memory.
bool IsLeftFar(const ProductWork& work) {
  return ir::Type{work.element, {work.m, work.k}}.bytes() > cost::kSharedCacheBytes;
}

// How often a tile that runs in blocks goes through its part of the left operand.
int64_t Passes(const ProductWork& work, int64_t rows, int64_t columns, int64_t terms) {
  const int64_t depth = std::clamp(terms, kLeastBlockDepth / 2, work.depth());
  return CeilDiv(columns * ir::ByteWidth(work.element) * depth, BlockBytes(rows));
}

bool KeepsLeft(const ProductWork& work, int64_t rows, int64_t passes) {
  if (rows > kMaxTileRows) return false;
  if (work.copies_left) return passes > 1;
  // With wide panels the copy measured slower than reading in place.
  return passes >= kLeastPassesToKeep && IsLeftFar(work) && !HasWidePanels();
}

double Nanoseconds(const ProductWork& work, const TileGrid& grid) {
  const auto bytes = static_cast<double>(ir::ByteWidth(work.element));
  const auto m = static_cast<double>(work.m);
  const auto n = static_cast<double>(work.n);
  const auto k = static_cast<double>(work.k);
  const auto row_tiles = static_cast<double>(grid.rows.count());
  const auto column_tiles = static_cast<double>(grid.columns.count());
  const auto parts = static_cast<double>(grid.terms.count());
  const double vectors = std::max(n * bytes / 64, work.n > simd::kMaxDotRows ? 1.0 : 0.0);
  const double multiply =
      m * k * vectors * (ir::IsComplex(work.element) ? 2 : 1) * cost::kMultiplyVector;
  const double left =
      m * k * bytes * column_tiles * (work.copies_left ? cost::kPackTileByte : cost::kReadTileByte);
  const double right =
      k * row_tiles *
      ((n * bytes * cost::kPackTileByte) +
       ((column_tiles - 1) * (IsRightFar(work) ? cost::kStartOfFarRun : cost::kStartOfRun)));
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

// One tile that runs in blocks, of one matrix of the batch.
double TileNanoseconds(const ProductWork& work, int64_t rows, int64_t columns, int64_t terms) {
  const auto bytes = static_cast<double>(ir::ByteWidth(work.element));
  // The last few rows take as long as half a tile of them.
  const auto m = static_cast<double>(RoundUp(rows, simd::kTileRows / 2));
  const auto k = static_cast<double>(terms);
  const double row_bytes = static_cast<double>(columns) * bytes;
  const double multiply = m * k * std::max(row_bytes / 64, 1.0) *
                          (ir::IsComplex(work.element) ? 2 : 1) * cost::kMultiplyVector;
  const int64_t passes = Passes(work, rows, columns, terms);
  const int64_t copies = !work.copies_left ? 0 : (KeepsLeft(work, rows, passes) ? 1 : passes);
  // Many rows have left the caches again by the next pass. A tall tile hides their return.
  const int64_t far_passes =
      IsLeftFar(work) && !IsTall(rows) ? (rows > kMaxTileRows ? passes : 1) : 0;
  const double left = m * k * bytes *
                      ((static_cast<double>(copies) * cost::kTransposeByte) +
                       (static_cast<double>(passes - copies + far_passes) * cost::kStreamByte));
  const bool is_far = IsRightFar(work);
  // Narrow panels take twice as long to multiply, so there a copy counts for less.
  const double far_byte = HasWidePanels() ? cost::kPackFarByte : cost::kCopyByte;
  const double right = work.is_packed
                           ? k * row_bytes * cost::kReadTileByte
                           : k * ((row_bytes * (is_far ? far_byte : cost::kPackTileByte)) +
                                  (is_far && columns < work.n ? cost::kStartOfFarRun : 0));
  // An epilogue finds a small tile in the cache.
  const bool is_large = m * row_bytes > cost::kCacheBytes / 3.0;
  const double out = m * row_bytes * (cost::kPackTileByte + (is_large ? cost::kReadTileByte : 0));
  return multiply + left + right + out + 30;
}

// Steps that cut `total` into ever more pieces of about one size.
std::vector<int64_t> StepsToTry(int64_t total, int64_t longest, int64_t shortest, int64_t unit) {
  std::vector<int64_t> steps;
  for (int64_t pieces = CeilDiv(total, longest); steps.empty() || steps.back() > shortest;
       pieces += std::max<int64_t>(1, std::bit_floor(static_cast<uint64_t>(pieces)) / 4)) {
    const int64_t step = std::min(total, RoundUp(CeilDiv(total, pieces), unit));
    if (steps.empty() || step < steps.back()) steps.push_back(step);
  }
  return steps;
}

// Only an output too small for many cores has its sums cut, the sooner the longer they are. If
// each block can be a part, they add up as they do in one tile, and so the cores may choose.
std::vector<Cut> CutsOfTerms(const ProductWork& work) {
  const auto parts = [&](int64_t rows, int64_t columns, int64_t terms) {
    const int64_t tiles = work.batch * CeilDiv(work.m, rows) * CeilDiv(work.n, columns);
    return std::min(kEnoughChunks / tiles, work.k / terms);
  };
  // The smallest tiles that still run well grow with the panels.
  const auto short_parts = [&](int64_t terms) {
    return HasWidePanels() ? parts(64, 64, terms) : parts(24, 32, terms);
  };
  const Cut whole = {work.k, work.k};
  const Cut blocks = BlocksOfTerms(work.k, work.depth() / (ir::IsComplex(work.element) ? 2 : 1));
  if (work.sums_in_blocks && work.k <= kTermsPerRun && blocks.count() > 1 &&
      blocks.count() <= short_parts(1))
    return {whole, blocks};
  const double each = TileNanoseconds(work, work.m, work.n, work.k) / cost::kRoutineChunk;
  const int64_t count = std::min(
      std::max(short_parts(kMostBlockDepth), parts(192, 128, kTermsPerRun)), ToNanoseconds(each));
  return {count < 2 ? whole : Cut{work.k, RoundUp(CeilDiv(work.k, count), 16)}};
}

// The parts lie in the caches of other cores.
double NanosecondsToSum(int64_t parts, int64_t bytes) {
  return static_cast<double>(parts * bytes) * cost::kStreamByte;
}

// Whole rows, or pieces of one.
OutputTiles TilesOfSum(const TileGrid& grid, int64_t element_bytes) {
  const int64_t row = std::gcd(grid.outputs, grid.columns.total);
  const int64_t rows = grid.outputs / row;
  const int64_t step =
      Cut::AmongCores(grid.outputs, NanosecondsToSum(grid.terms.count(), element_bytes)).step;
  const Cut columns = Cut::Evenly(row, step).InUnits(simd::kMaxPanelBytes / element_bytes);
  return {{1, rows, row}, {1, CeilDiv(step, row), columns.step}};
}

// An element is so many reals of type T.
template <typename T>
Phase SumOfParts(int64_t parts, const OutputTiles& tiles, int64_t reals, int output) {
  const Cut rows = {tiles.dims[1], tiles.tile[1]};
  const Cut columns = {tiles.dims[2] * reals, tiles.tile[2] * reals};
  const int64_t elements = rows.total * columns.total;
  const runtime::Kernel::Traits traits = {
      .chunks = rows.count() * columns.count(),
      .nanoseconds = ToNanoseconds(NanosecondsToSum(parts, elements * sizeof(T)))};
  return MakePhase(traits, [=](const KernelCall& call, int64_t chunk) {
    const Range across = columns.Take(chunk);
    const Range down = rows[chunk];
    const Range range = {(down.begin * columns.total) + across.begin,
                         ((down.end - 1) * columns.total) + across.end};
    const T* part = Buffer<T>(call, output + 1) + range.begin;
    T* total = Buffer<T>(call, output) + range.begin;
    if constexpr (std::is_integral_v<T>) {
      for (int64_t i = 1; i < parts; ++i, part += elements)
        std::transform(total, total + range.size(), part, total, std::plus());
    } else {
      simd::ActiveFloatKernels<T>().add_rows(part, elements, parts - 1, range.size(), total);
    }
  });
}

struct TimedGrid {
  TileGrid grid;
  double end;
};

TimedGrid SoonestGrid(const ProductWork& work, Cut terms, int cores) {
  const int64_t bytes = ir::ByteWidth(work.element);
  const int64_t panel = PanelColumns(work.element);
  TileGrid best = {.terms = terms, .outputs = work.batch * work.m * work.n};
  TileGrid grid = best;
  double soonest = std::numeric_limits<double>::infinity();
  const std::vector<int64_t> row_steps = StepsToTry(work.m, 16 * kMaxTileRows, simd::kTileRows, 1);
  for (const int64_t columns : StepsToTry(work.n, 16 * kMaxTileRowBytes / bytes, panel, panel)) {
    for (const int64_t rows : row_steps) {
      if (rows * columns * bytes > kMaxTileBytes) continue;
      const double tile = TileNanoseconds(work, rows, columns, grid.terms.step);
      grid.batch = {work.batch, 1};
      grid.rows = {work.m, rows};
      grid.columns = {work.n, columns};
      const double total = tile * static_cast<double>(grid.chunks());
      const double shortest = std::min<double>(cost::kRoutineChunk, total / (4.0 * cores));
      if (grid.chunks() > cores)
        grid.batch = Cut::Evenly(work.batch, ToNanoseconds(shortest / tile));
      const double chunk = (tile * static_cast<double>(grid.batch.step)) + cost::kStartOfChunk;
      const auto rounds = static_cast<double>(CeilDiv(grid.chunks(), cores));
      const double shared = grid.chunks() > 1 && cores > 1 ? Straggle(chunk) + cost::kShare : 0;
      // Where each core has rows of its own, it finds them and leaves them in its own caches.
      const bool shares_rows =
          grid.batch.count() * grid.rows.count() < std::min<int64_t>(cores, grid.chunks());
      const double moved =
          shares_rows ? static_cast<double>(work.batch * work.m * (work.n + work.k) * bytes) / cores
                      : 0;
      // Others wait for a core that has a very long chunk.
      const double end = ((rounds * chunk) + shared + (moved * cost::kReadTileByte)) *
                         std::max(1.0, chunk / cost::kLongestTile);
      if (end >= soonest) continue;
      soonest = end;
      best = grid;
      best.nanoseconds = ToNanoseconds(total);
    }
  }
  if (terms.count() == 1) return {best, soonest};
  // The parts are written as well as read.
  const double sum = 2 * NanosecondsToSum(terms.count(), best.outputs * bytes);
  return {best,
          soonest + cost::kShare +
              (sum / std::min<double>(cores, ChunksToShare(sum) + (sum / cost::kRoutineChunk)))};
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

OutputTiles TileGrid::AsOutputTiles() const {
  return {{batch.total, rows.total, columns.total}, {batch.step, rows.step, columns.step}};
}

TileGrid CutByShape(const ProductWork& work) {
  const int64_t bytes = ir::ByteWidth(work.element);
  // A tile that is thin one way may be longer the other way.
  // Not so in a batch: the groups of a convolution share cache lines, and a chunk takes several.
  const int64_t thinness = work.batch > 1 ? 1 : simd::kMaxPanelBytes / bytes / work.n;
  const int64_t max_rows = kMaxTileRows * std::max<int64_t>(1, thinness);
  const int64_t max_columns = kMaxTileRowBytes / bytes * std::max<int64_t>(1, 64 / work.m);
  TileGrid grid = {
      .batch = {work.batch, 1},
      .rows = Cut::Evenly(work.m, max_rows).InUnits(simd::kTileRows),
      .columns = Cut::Evenly(work.n, max_columns).InUnits(simd::kMaxPanelBytes / bytes),
      .terms = {work.k, work.k},
      .outputs = work.batch * work.m * work.n};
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
  // Such products wait for their large operand, which more cores fetch sooner.
  const double fetch = static_cast<double>(work.batch * std::max(work.m, work.n) * work.k * bytes) *
                       cost::kStreamByte;
  if (fetch > cost::kShare && grid.chunks() < PlannedCores()) {
    const int64_t pieces =
        std::min<int64_t>(PlannedCores(), ToNanoseconds(2 * fetch / cost::kShare));
    grid.batch.step = std::min(grid.batch.step, CeilDiv(work.batch, pieces));
  }
  grid.nanoseconds = ToNanoseconds(total);
  return grid;
}

TileGrid CutForCores(const ProductWork& work, int cores) {
  std::vector<TimedGrid> grids;
  for (const Cut& terms : CutsOfTerms(work)) grids.push_back(SoonestGrid(work, terms, cores));
  return std::ranges::min(grids, {}, &TimedGrid::end).grid;
}

int64_t KeptLeftBytes(const ProductWork& work, const TileGrid& grid) {
  if (!KeepsLeft(work, grid.rows.step,
                 Passes(work, grid.rows.step, grid.columns.step, grid.terms.step)))
    return 0;
  const int64_t real = ir::ByteWidth(ir::PartType(work.element));
  return grid.rows.step * StrideOfCopy(work.depth(), real) * real;
}

Routine WithSumOfParts(Phase tiles, const TileGrid& grid, ir::ElementType element, int output) {
  Routine routine = {.phases = {std::move(tiles)}};
  const int64_t parts = grid.terms.count();
  if (parts == 1) return routine;
  const bool is_single = ir::PartType(element) == ir::ElementType::kF32;
  const auto sum = IsInteger(element) ? SumOfParts<uint32_t>
                                      : (is_single ? SumOfParts<float> : SumOfParts<double>);
  routine.tiles = TilesOfSum(grid, ir::ByteWidth(element));
  routine.phases.push_back(sum(parts, *routine.tiles, ir::IsComplex(element) ? 2 : 1, output));
  routine.workspace_bytes = (parts - 1) * grid.outputs * ir::ByteWidth(element);
  return routine;
}

}  // namespace keel::library
