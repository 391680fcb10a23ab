#include "library/matmul/gemm.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.h"

namespace keel::library {
namespace {

using simd::ActiveFloatKernels;
using simd::kTileRows;

// A block of b stays in the second-level cache while all of a's rows go by.
constexpr int64_t kBlockBytes = kGemmScratchBytes / 2;
constexpr int64_t kBlockDepth = 256;
// A multiple of kTileRows and of every vector's length.
constexpr int64_t kBlockRows = 48;
// When b is read only once or twice, this many of its rows are streamed side by side.
constexpr int64_t kStreamedDepth = 16;

template <typename T>
Product<T> Rows(Product<T> p, int64_t first, int64_t limit) {
  p.m = std::min(limit, p.m - first);
  p.a += first * p.a_row_stride;
  p.c += first * p.c_row_stride;
  return p;
}

template <typename T>
Product<T> Columns(Product<T> p, int64_t first, int64_t limit) {
  p.n = std::min(limit, p.n - first);
  p.b += first * p.b_column_stride;
  p.c += first * p.c_column_stride;
  return p;
}

template <typename T>
Product<T> Terms(Product<T> p, int64_t first, int64_t limit) {
  p.k = std::min(limit, p.k - first);
  p.a += first * p.a_column_stride;
  p.b += first * p.b_row_stride;
  p.accumulate |= first > 0;
  return p;
}

// The same numbers, as c' = b' x a'.
template <typename T>
Product<T> Transposed(const Product<T>& p) {
  return {p.n,
          p.m,
          p.k,
          p.b,
          p.b_column_stride,
          p.b_row_stride,
          p.a,
          p.a_column_stride,
          p.a_row_stride,
          p.c,
          p.c_column_stride,
          p.c_row_stride,
          p.accumulate};
}

template <typename T>
void TransposeInto(const T* source, int64_t source_stride, int64_t rows, int64_t columns,
                   void* target, int64_t target_stride) {
  simd::ActiveKernels().transpose[std::countr_zero(sizeof(T))](source, source_stride, rows, columns,
                                                               target, target_stride);
}

// Multiplies by the panel of b that starts at `column`, which is first copied to its place among
// `panels` if `pack`.
template <typename T>
void MultiplyPanel(const Product<T>& p, int64_t column, int64_t width, bool pack, T* panels) {
  const auto& kernels = ActiveFloatKernels<T>();
  T* panel = panels + (column * p.k);
  Product<T> part = Columns(p, column, width);
  const bool is_whole_vectors = part.b_column_stride == 1 && part.n % kernels.lanes == 0;
  if (is_whole_vectors && part.b_row_stride == part.n) return kernels.multiply_panel(part);
  if (pack && is_whole_vectors && part.m >= kTileRows)
    return kernels.multiply_and_pack(part, panel, width);
  if (pack)
    PackPanel(part.b, part.b_row_stride, part.b_column_stride, part.k, part.n, width, panel);
  part.b = panel;
  part.b_row_stride = width;
  kernels.multiply_panel(part);
}

// Lines of a that lie far apart, or whole pages apart, would evict each other from the cache. The
// more panels they meet, the sooner a copy pays.
template <typename T>
bool ShouldPackLeft(const Product<T>& p) {
  const int64_t panels = CeilDiv(p.n, ActiveFloatKernels<T>().panel_columns);
  if (p.a_column_stride == 1) return panels > 4 && p.a_row_stride * sizeof(T) % 4096 == 0;
  return p.a_column_stride * sizeof(T) >= (panels > 2 ? 512 : 2048);
}

// Multiplies by the first panel, and then points `part` at a copy of its rows. Each tile is copied
// right after the kernel has read it: by itself, the copy would do nothing but wait for memory.
template <typename T>
void MultiplyAndPackRows(Product<T>& part, int64_t width, bool pack_right, T* packed, T* panels) {
  constexpr int64_t kStride = kBlockDepth + (runtime::kAlignment / sizeof(T));
  for (int64_t row = 0; row < part.m; row += kTileRows) {
    const Product<T> tile = Rows(part, row, kTileRows);
    MultiplyPanel(tile, 0, width, pack_right && row == 0, panels);
    ActiveFloatKernels<T>().pack_panels(tile.a, tile.a_row_stride, tile.m, tile.k, kStride,
                                        packed + (row * kStride));
  }
  part.a = packed;
  part.a_row_stride = kStride;
}

// Points `part`, the rows of the block from `row` on, at a copy of them.
template <typename T>
void PackColumns(const Product<T>& block, int64_t row, T* packed, Product<T>& part) {
  // Several parts at once, since long runs are read faster.
  constexpr int64_t kRows = kBlockBytes / kBlockDepth / sizeof(T) / kBlockRows * kBlockRows;
  if (row % kRows == 0) {
    ActiveFloatKernels<T>().pack_panels(part.a, part.a_column_stride, part.k,
                                        std::min(kRows, block.m - row), kBlockRows, packed);
  }
  part.a = packed + (row % kRows * part.k);
  part.a_column_stride = kBlockRows;
}

// Each few rows of a meet all panels while they are in the cache.
template <typename T>
void MultiplyBlock(const Product<T>& block, T* packed_left, T* panels) {
  const bool pack_left = ShouldPackLeft(block);
  // Going down each panel would take one line from each of many pages.
  const bool pack_by_rows = block.b_column_stride == 1 && block.b_row_stride * sizeof(T) >= 1024 &&
                            block.n > 2 * ActiveFloatKernels<T>().panel_columns;
  const int64_t width = PanelWidth<T>(block.n);
  if (pack_by_rows) {
    ActiveFloatKernels<T>().pack_panels(block.b, block.b_row_stride, block.k, block.n, width,
                                        panels);
  }
  for (int64_t row = 0; row < block.m; row += kBlockRows) {
    Product<T> part = Rows(block, row, kBlockRows);
    const bool pack_right = row == 0 && !pack_by_rows;
    int64_t column = 0;
    if (pack_left && part.a_column_stride == 1) {
      MultiplyAndPackRows(part, width, pack_right, packed_left, panels);
      column = width;
    } else if (pack_left) {
      PackColumns(block, row, packed_left, part);
    }
    for (; column < part.n; column += width) MultiplyPanel(part, column, width, pack_right, panels);
  }
}

template <typename T>
void MultiplyInBlocks(const Product<T>& p, T* scratch) {
  constexpr int64_t kBlockColumns = kBlockBytes / kBlockDepth / sizeof(T);
  const int64_t depth = Cut::Evenly(p.k, kBlockDepth).step;
  for (int64_t column = 0; column < p.n; column += kBlockColumns) {
    for (int64_t term = 0; term < p.k; term += depth) {
      MultiplyBlock(Terms(Columns(p, column, kBlockColumns), term, depth), scratch,
                    scratch + (kBlockBytes / sizeof(T)));
    }
  }
}

// The kernel adds term after term, so each later block of terms gets sums of its own.
template <typename T>
void MultiplyByScaling(const Product<T>& p, T* scratch) {
  constexpr int64_t kColumns = kGemmScratchBytes / sizeof(T) / simd::kMaxScaledRows;
  const auto& kernels = ActiveFloatKernels<T>();
  for (int64_t column = 0; column < p.n; column += kColumns) {
    for (int64_t term = 0; term < p.k; term += kBlockDepth) {
      const Product<T> block = Terms(Columns(p, column, kColumns), term, kBlockDepth);
      Product<T> alone = block;
      if (std::exchange(alone.accumulate, false)) {
        alone.c = scratch;
        alone.c_row_stride = block.n;
      }
      kernels.multiply_by_scaling(alone);
      for (int64_t i = 0; block.accumulate && i < block.m; ++i)
        kernels.add_rows(scratch + (i * block.n), 0, 1, block.n,
                         block.c + (i * block.c_row_stride));
    }
  }
}

// For few rows, where packing b would cost as much as using it.
template <typename T>
void MultiplyStreaming(const Product<T>& p, T* scratch) {
  const auto& kernels = ActiveFloatKernels<T>();
  Product<T> whole = p;
  whole.n -= p.n % kernels.lanes;
  if (p.m <= simd::kMaxScaledRows && p.n >= 4 * kernels.lanes) {
    MultiplyByScaling(whole, scratch);
  } else {
    const int64_t depth = p.n <= kernels.panel_columns ? kBlockDepth : kStreamedDepth;
    for (int64_t term = 0; term < p.k; term += depth) {
      for (int64_t column = 0; column < whole.n; column += kernels.panel_columns) {
        kernels.multiply_panel(Terms(Columns(whole, column, kernels.panel_columns), term, depth));
      }
    }
  }
  if (whole.n < p.n) MultiplyInBlocks(Columns(p, whole.n, p.n), scratch);
}

// For few columns, which would leave most lanes of a panel empty.
template <typename T>
bool SuitsDots(const Product<T>& p) {
  if (p.a_column_stride != 1) return false;
  if (p.n <= simd::kMaxDotColumns) return p.k >= 16 * p.n;
  return p.n <= 3 * simd::kMaxDotColumns && p.k >= kBlockDepth && p.b_row_stride == 1;
}

template <typename T>
void MultiplyByDots(const Product<T>& p, T* scratch) {
  constexpr int64_t kDepth = 4096;
  for (int64_t term = 0; term < p.k; term += kDepth) {
    Product<T> part = Terms(p, term, kDepth);
    if (part.b_row_stride != 1) {
      TransposeInto(part.b, part.b_row_stride, part.k, part.n, scratch, part.k);
      part.b = scratch;
      part.b_column_stride = part.k;
    }
    // Rows that several groups of columns read must still be in the cache.
    const int64_t rows = p.n <= simd::kMaxDotColumns ? p.m : 16;
    for (int64_t row = 0; row < p.m; row += rows) {
      for (int64_t column = 0; column < p.n; column += simd::kMaxDotColumns) {
        ActiveFloatKernels<T>().multiply_by_dots(
            Columns(Rows(part, row, rows), column, simd::kMaxDotColumns));
      }
    }
  }
}

template <typename T>
void Multiply(const Product<T>& p, T* scratch) {
  if (SuitsDots(p) && (p.m >= p.n || p.b_row_stride != 1)) return MultiplyByDots(p, scratch);
  Product<T> transposed = Transposed(p);
  if (SuitsDots(transposed)) return MultiplyByDots(transposed, scratch);
  if (p.n == 1 && p.a_row_stride == 1 && p.c_row_stride == 1) {
    return MultiplyStreaming(transposed, scratch);
  }
  if (p.m <= 2 * kTileRows && p.b_column_stride == 1) return MultiplyStreaming(p, scratch);
  MultiplyInBlocks(p, scratch);
}

template <typename T>
void MultiplyComplexBlock(const Product<std::complex<T>>& block, T* packed_left, T* panels) {
  const int64_t width = PanelWidth<std::complex<T>>(block.n);
  for (int64_t row = 0; row < block.m; row += kBlockRows) {
    Product<std::complex<T>> rows = Rows(block, row, kBlockRows);
    if (rows.a_column_stride != 1) {
      TransposeInto(rows.a, rows.a_column_stride, rows.k, rows.m, packed_left, rows.k);
      rows.a = reinterpret_cast<std::complex<T>*>(packed_left);
      rows.a_row_stride = rows.k;
    }
    for (int64_t first = 0; first < block.n; first += width / 2) {
      const Product<std::complex<T>> p = Columns(rows, first, width / 2);
      T* panel = panels + (4 * first * p.k);
      if (row == 0) PackPanel(p.b, p.b_row_stride, p.b_column_stride, p.k, p.n, width, panel);
      ActiveFloatKernels<T>().multiply_panel(
          {p.m, 2 * p.n, 2 * p.k, reinterpret_cast<const T*>(p.a), 2 * p.a_row_stride, 1, panel,
           width, 1, reinterpret_cast<T*>(p.c), 2 * p.c_row_stride, 1, p.accumulate});
    }
  }
}

template <typename T>
void Multiply(const Product<std::complex<T>>& p, std::complex<T>* scratch) {
  constexpr int64_t kBlockColumns = kBlockBytes / kBlockDepth / sizeof(T) / 2;
  const int64_t depth = Cut::Evenly(p.k, kBlockDepth / 2).step;
  T* parts = reinterpret_cast<T*>(scratch);
  for (int64_t column = 0; column < p.n; column += kBlockColumns) {
    for (int64_t term = 0; term < p.k; term += depth) {
      MultiplyComplexBlock(Terms(Columns(p, column, kBlockColumns), term, depth), parts,
                           parts + (kBlockBytes / sizeof(T)));
    }
  }
}

}  // namespace

template <typename T>
void Gemm(const Product<T>& product, std::byte* scratch) {
  Multiply(product, reinterpret_cast<T*>(scratch));
}

template <typename T>
void PackPanel(const T* b, int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns,
               int64_t width, RealOf<T>* panel) {
  if constexpr (kPartsOf<T> == 2) {
    for (int64_t row = 0; row < rows; ++row, panel += 2 * width) {
      for (int64_t j = 0; j < width / 2; ++j) {
        const T value = j < columns ? b[(row * row_stride) + (j * column_stride)] : T{0};
        panel[2 * j] = panel[width + (2 * j) + 1] = value.real();
        panel[(2 * j) + 1] = value.imag();
        panel[width + (2 * j)] = -value.imag();
      }
    }
  } else if (column_stride == 1) {
    ActiveFloatKernels<T>().pack_panels(b, row_stride, rows, columns, width, panel);
  } else {
    // Stale bytes in the unused lanes could be subnormal numbers, which are slow.
    if (columns % ActiveFloatKernels<T>().lanes != 0) std::fill_n(panel, rows * width, T{0});
    TransposeInto(b, column_stride, columns, rows, panel, width);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type.
#define KEEL_INSTANTIATE(T)                          \
  template void Gemm(const Product<T>&, std::byte*); \
  template void PackPanel(const T*, int64_t, int64_t, int64_t, int64_t, int64_t, RealOf<T>*)
// NOLINTEND(bugprone-macro-parentheses)
KEEL_INSTANTIATE(float);
KEEL_INSTANTIATE(double);
KEEL_INSTANTIATE(std::complex<float>);
KEEL_INSTANTIATE(std::complex<double>);

}  // namespace keel::library
