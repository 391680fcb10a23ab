#include "library/matmul/matmul.h"

#include <algorithm>

#include "base/os/machine.h"
#include "library/matmul/gemm.h"
#include "library/matmul/long_sum.h"
#include "library/matmul/narrow_gemm.h"
#include "library/matmul/tile_grid.h"

namespace keel::library {
namespace {

// Between two looks at the cancellation flag.
constexpr int64_t kMultipliesPerPoll = int64_t{1} << 22;
constexpr int64_t kMinTermsPerPoll = 256;

int64_t BatchOffset(const ir::Ints& batch, const MatrixLayout& layout, int64_t index) {
  int64_t offset = 0;
  for (auto d = std::ssize(batch) - 1; d > 0; --d) {
    offset += index % batch[d] * layout.batch_strides[d];
    index /= batch[d];
  }
  return batch.empty() ? 0 : offset + (index * layout.batch_strides[0]);
}

// The stride along a dimension of size 1 is free, and 1 opens the most ways to multiply.
MatrixLayout Normalised(MatrixLayout layout, int64_t rows, int64_t columns) {
  if (rows == 1) layout.row_stride = 1;
  if (columns == 1) layout.column_stride = 1;
  KEEL_CHECK(layout.row_stride == 1 || layout.column_stride == 1);
  return layout;
}

int64_t BlockScratchBytes(const MatmulShape& s) {
  return s.narrow_rhs ? kNarrowGemmScratchBytes : kGemmScratchBytes;
}

// `p` lacks its right operand, which starts at element `first` of its buffer.
template <typename T>
void MultiplyFrom(const MatmulShape& s, Product<T> p, int64_t first, const KernelCall& call) {
  if constexpr (std::is_same_v<T, float>) {
    if (const auto narrow = AsNarrow(s.narrow_rhs.value_or(s.element))) {
      const std::byte* b =
          Buffer<std::byte>(call, 1) + (first * ByteWidth(s.narrow_rhs.value_or(s.element)));
      return NarrowGemm(*narrow,
                        {p.m, p.n, p.k, p.a, p.a_row_stride, p.a_column_stride, b, p.b_row_stride,
                         p.b_column_stride, p.c, p.c_row_stride, p.accumulate},
                        call.scratch);
    }
  }
  p.b = Buffer<T>(call, 1) + first;
  Gemm<T>(p, call.scratch);
}

template <typename T>
void MultiplyTile(const MatmulShape& s, const Tile& tile, int64_t terms_per_poll,
                  const KernelCall& call, T* out) {
  for (int64_t batch = tile.batch.begin; batch < tile.batch.end; ++batch) {
    const T* lhs = Buffer<T>(call, 0) + BatchOffset(s.batch, s.lhs, batch);
    const int64_t rhs =
        BatchOffset(s.batch, s.rhs, batch) + (tile.columns.begin * s.rhs.column_stride);
    T* corner = out + (((batch * s.m) + tile.rows.begin) * s.n) + tile.columns.begin;
    LongSum sums(reinterpret_cast<RealOf<T>*>(call.scratch + BlockScratchBytes(s)),
                 tile.rows.size(), tile.columns.size() * kPartsOf<T>,
                 [&](int64_t row) { return reinterpret_cast<RealOf<T>*>(corner + (row * s.n)); });
    for (int64_t term = tile.terms.begin; term < tile.terms.end; term += terms_per_poll) {
      if (IsCancelled(call)) return;
      sums.Expect(terms_per_poll);
      MultiplyFrom<T>(
          s,
          {.m = tile.rows.size(),
           .n = tile.columns.size(),
           .k = tile.terms.From(term, terms_per_poll).size(),
           .a = lhs + (tile.rows.begin * s.lhs.row_stride) + (term * s.lhs.column_stride),
           .a_row_stride = s.lhs.row_stride,
           .a_column_stride = s.lhs.column_stride,
           .b_row_stride = s.rhs.row_stride,
           .b_column_stride = s.rhs.column_stride,
           .c = corner,
           .c_row_stride = s.n,
           .c_column_stride = 1,
           .accumulate = term > tile.terms.begin},
          rhs + (term * s.rhs.row_stride), call);
    }
    sums.Finish();
  }
}

}  // namespace

bool HasMatmul(ir::ElementType element) {
  return element == ir::ElementType::kF32 || element == ir::ElementType::kF64 ||
         ir::IsComplex(element);
}

bool WidensOperand(ir::ElementType element) { return AsNarrow(element).has_value(); }

Routine Matmul(const MatmulShape& shape) {
  static const int cores = UsableCpus();
  return Matmul(shape, cores);
}

Routine Matmul(const MatmulShape& shape, int cores) {
  MatmulShape s = shape;
  s.lhs = Normalised(s.lhs, s.m, s.k);
  s.rhs = Normalised(s.rhs, s.k, s.n);
  const int64_t batch = SaturatingProduct(s.batch);
  const int64_t elements = batch * s.m * s.n;
  const ProductWork work = {s.element, batch, s.m, s.n, s.k, s.lhs.column_stride != 1};
  const TileGrid fine = TileProduct(work);
  // It decides the order of the sums, so it must not follow the number of cores.
  const int64_t terms_per_poll = std::min(
      kTermsPerRun,
      RoundUp(CeilDiv(kMultipliesPerPoll, fine.rows.step * fine.columns.step), kMinTermsPerPoll));
  const TileGrid grid = ForCores(fine, work, cores);
  Phase tiles = WithNumberType(s.element, [&]<typename T>(T) {
    return MakePhase(
        {.chunks = grid.chunks(),
         .scratch_bytes =
             BlockScratchBytes(s) +
             LongSumBytes(grid.terms.step, grid.rows.step * grid.columns.step * sizeof(T)),
         .nanoseconds = grid.nanoseconds},
        [=](const KernelCall& call, int64_t chunk) {
          const Tile tile = grid[chunk];
          MultiplyTile(s, tile, terms_per_poll, call, grid.Target<T>(call, tile, elements));
        });
  });
  return WithSumOfParts(std::move(tiles), grid, s.element, elements);
}

}  // namespace keel::library
