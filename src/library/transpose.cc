#include "library/transpose.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "base/cost_model.h"
#include "base/units.h"
#include "ir/strided_copy.h"
#include "library/phase.h"
#include "library/simd/kernels.h"

namespace keel::library {
namespace {

// A tile's source and target fit in the first-level cache together.
constexpr int64_t kTileBytes = 16 * kKiB;
constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kMaxVectorisedBytes = 16;

// A batch of matrices to transpose, whose entries are the runs of bytes that stay together.
struct Matrices {
  ir::CopyAxes batch;
  ir::CopyAxis rows;     // Contiguous in the target.
  ir::CopyAxis columns;  // Contiguous in the source.
  int64_t entry_bytes = 0;
};

Matrices AsMatrices(const ir::Type& input, ir::IntSpan permutation) {
  const ir::Type output = input.WithDims(ir::Pick(input.dims, permutation));
  Matrices matrices = {
      .batch = ir::MergedAxes(output.dims, ir::Pick(DenseByteStrides(input), permutation),
                              DenseByteStrides(output)),
      .entry_bytes = ir::ByteWidth(input.element)};
  ir::CopyAxes& axes = matrices.batch;
  if (!axes.empty() && axes.back().source_stride == matrices.entry_bytes) {
    matrices.entry_bytes *= axes.back().size;
    axes.pop_back();
  }
  if (axes.empty()) return matrices;
  matrices.rows = axes.back();
  axes.pop_back();
  const auto* columns = std::ranges::find(axes, matrices.entry_bytes, &ir::CopyAxis::source_stride);
  matrices.columns = *columns;
  axes.erase(columns);
  return matrices;
}

// The hardware does not foresee short runs that lie far apart.
void PrefetchRuns(const std::byte* first, int64_t stride, int64_t runs, int64_t run_bytes) {
  if (stride < 4 * kCacheLineBytes) return;
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t at = 0; at < run_bytes; at += kCacheLineBytes)
      __builtin_prefetch(first + (run * stride) + at, 0, 2);
  }
}

// For entries of 1, 2, 4, 8 or 16 bytes.
void TransposeInRegisters(const Matrices& m, const std::byte* source, int64_t rows, int64_t columns,
                          std::byte* target, std::byte* scratch) {
  const int shift = std::countr_zero(static_cast<uint64_t>(m.entry_bytes));
  const simd::TransposeFunction transpose = simd::ActiveKernels().transpose[shift];
  const int64_t source_stride = m.rows.source_stride;
  const int64_t target_stride = m.columns.target_stride;
  const int64_t run = rows << shift;
  PrefetchRuns(source, source_stride, rows, columns << shift);
  PrefetchRuns(target, target_stride, columns, run);
  // Narrow entries fill a line of the target in several steps, and at such a stride it would not
  // stay in the cache between them.
  if (m.entry_bytes > 2 || target_stride % 512 != 0) {
    return transpose(source, source_stride >> shift, rows, columns, target, target_stride >> shift);
  }
  transpose(source, source_stride >> shift, rows, columns, scratch, rows);
  for (int64_t j = 0; j < columns; ++j)
    std::memcpy(target + (j * target_stride), scratch + (j * run), run);
}

void TransposeTile(const Matrices& m, int64_t matrix, Range rows, Range columns, Range bytes,
                   const KernelCall& call) {
  const std::byte* source = Buffer<std::byte>(call, 0) + (rows.begin * m.rows.source_stride) +
                            (columns.begin * m.entry_bytes) + bytes.begin;
  std::byte* target = Buffer<std::byte>(call, 1) + (columns.begin * m.columns.target_stride) +
                      (rows.begin * m.entry_bytes) + bytes.begin;
  for (auto axis = m.batch.rbegin(); axis != m.batch.rend(); matrix /= axis->size, ++axis) {
    source += matrix % axis->size * axis->source_stride;
    target += matrix % axis->size * axis->target_stride;
  }
  const auto entry_bytes = static_cast<uint64_t>(m.entry_bytes);
  if (entry_bytes <= kMaxVectorisedBytes && std::has_single_bit(entry_bytes)) {
    return TransposeInRegisters(m, source, rows.size(), columns.size(), target, call.scratch);
  }
  CopyPlane(source, target, ir::CopyAxis{columns.size(), m.entry_bytes, m.columns.target_stride},
            {rows.size(), m.rows.source_stride, m.entry_bytes}, bytes.size());
}

}  // namespace

Routine Transpose(const ir::Type& input, ir::IntSpan permutation) {
  const Matrices m = AsMatrices(input, permutation);
  const Cut bytes = Cut::Evenly(m.entry_bytes, kTileBytes);
  const int64_t entries = kTileBytes / bytes.step;
  // Square, unless the matrix is too narrow for that.
  const int64_t side = int64_t{1} << (std::bit_width<uint64_t>(entries) / 2);
  const Cut rows = {m.rows.size, entries / std::min(side, m.columns.size)};
  const Cut columns = {m.columns.size, entries / std::min(rows.step, m.rows.size)};
  const int64_t matrices = input.bytes() / (m.rows.size * m.columns.size * m.entry_bytes);
  const int64_t tile_count = matrices * rows.count() * columns.count() * bytes.count();
  const double nanoseconds = (static_cast<double>(input.bytes()) * cost::kTransposeByte) +
                             (cost::kStartOfTile * static_cast<double>(tile_count));
  const Cut tiles = Cut::AmongCores(tile_count, nanoseconds / static_cast<double>(tile_count));
  const auto run = [=](const KernelCall& call, int64_t chunk) {
    const Range range = tiles[chunk];
    for (int64_t tile = range.begin; tile < range.end; ++tile) {
      int64_t index = tile;
      const Range tile_bytes = bytes.Take(index);
      const Range tile_rows = rows.Take(index);
      const Range tile_columns = columns.Take(index);
      TransposeTile(m, index, tile_rows, tile_columns, tile_bytes, call);
    }
  };
  return {{MakePhase({.chunks = tiles.count(),
                      .scratch_bytes = kTileBytes,
                      .nanoseconds = ToNanoseconds(nanoseconds)},
                     run)}};
}

}  // namespace keel::library
