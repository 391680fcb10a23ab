#include "library/matmul/streaming.h"

#include <algorithm>
#include <utility>

namespace keel::library {
namespace {

using simd::ActiveFloatKernels;
using simd::Product;
using simd::Siblings;

// The sums of a product by scaling stay in a core's own caches.
constexpr int64_t kScaledSumsBytes = cost::kCacheBytes / 2;
// At a time, for their sums must fit the scratch.
constexpr int64_t kMostSiblings = 64;
// A multiple of the kernel's terms at a time.
constexpr int64_t kScaledDepth = 264;
// No more than a panel of the widest vectors, and yet worth streaming.
constexpr int64_t kUsualHeadWidth = 64;
// Of a small operand that must be transposed first.
constexpr int64_t kTransposedDepth = 4096;

template <typename T, typename Right>
Product<T, Right> Columns(Product<T, Right> p, int64_t first, int64_t limit) {
  p.n = std::min(limit, p.n - first);
  p.b += first * p.b_column_stride;
  p.c += first * p.c_column_stride;
  return p;
}

template <typename T, typename Right>
Product<T, Right> Terms(Product<T, Right> p, int64_t first, int64_t limit) {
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

// For whole vectors of columns, whose sums fit the scratch.
template <typename T, typename Right>
void AddScaledBlock(const Product<T, Right>& p, const Siblings& siblings,
                    const simd::StreamKernels<T, Right>& kernels, T* sums) {
  Product<T, Right> block = p;
  block.c = sums;
  block.c_row_stride = p.n + (runtime::kAlignment / sizeof(T));
  Siblings blocks = siblings;
  blocks.c_stride = p.m * block.c_row_stride;
  std::fill_n(sums, blocks.count * blocks.c_stride, T{0});
  kernels.multiply_by_scaling(block, blocks);
  for (int64_t sibling = 0; sibling < siblings.count; ++sibling) {
    for (int64_t i = 0; i < p.m; ++i, sums += block.c_row_stride) {
      T* out = p.c + (sibling * siblings.c_stride) + (i * p.c_row_stride);
      if (p.accumulate) {
        ActiveFloatKernels<T>().add_rows(sums, 0, 1, p.n, out);
      } else {
        std::copy_n(sums, p.n, out);
      }
    }
  }
}

// Of the columns that fill whole vectors. Returns how many those are.
template <typename T, typename Right>
int64_t MultiplyByScaling(const Product<T, Right>& p, const Siblings& siblings,
                          const simd::StreamKernels<T, Right>& kernels, T* scratch) {
  const int64_t whole = p.n - (p.n % ActiveFloatKernels<T>().lanes);
  if (whole == 0) return 0;
  const int64_t most = kScaledSumsBytes / sizeof(T) / p.m / siblings.count;
  const int64_t width =
      RoundUp(Cut::Evenly(whole, most).step, ActiveFloatKernels<T>().panel_columns);
  // The kernel adds term after term, so each block of terms gets sums of its own.
  for (int64_t term = 0; term < p.k; term += kScaledDepth) {
    for (int64_t column = 0; column < whole; column += width) {
      AddScaledBlock(Columns(Terms(p, term, kScaledDepth), column, std::min(width, whole - column)),
                     siblings, kernels, scratch);
    }
  }
  return whole;
}

// With b as the large operand, whose elements are `size` times Right. Columns that fill no vector
// go in blocks.
template <typename T, typename Right>
void Multiply(const Product<T, Right>& p, const Streaming& way, const Siblings& siblings,
              const simd::StreamKernels<T, Right>& kernels, std::optional<simd::Narrow> narrow,
              int64_t size, const KernelCall& call) {
  T* const scratch = reinterpret_cast<T*>(call.scratch);
  if (way.has_line_for_each_term) {
    const int64_t done = MultiplyByScaling(p, siblings, kernels, scratch);
    const Product<T, Right> rest = Columns(p, done, p.n);
    for (int64_t i = 0; rest.n > 0 && i < siblings.count; ++i) {
      const Operand a = {reinterpret_cast<const char*>(p.a + (i * siblings.a_stride)),
                         p.a_row_stride, p.a_column_stride};
      const Operand b = {reinterpret_cast<const char*>(rest.b + (i * siblings.b_stride)),
                         p.b_row_stride / size, 1, narrow};
      MultiplyInBlocks<T>(
          {p.m, rest.n, p.k, a, b, rest.c + (i * siblings.c_stride), p.c_row_stride, p.accumulate},
          call);
    }
  } else if (p.a_column_stride == 1) {
    kernels.multiply_by_dots(p, siblings);
  } else {
    for (int64_t term = 0; term < p.k; term += kTransposedDepth) {
      Product<T, Right> part = Terms(p, term, kTransposedDepth);
      TransposeInto(part.a, part.a_column_stride, part.k, part.m, scratch, part.k);
      part.a = scratch;
      part.a_row_stride = part.k;
      kernels.multiply_by_dots(part, siblings);
    }
  }
}

std::optional<Streaming> WayThroughOneMatrix(const MatmulShape& s) {
  // Adding up the lanes of a sum takes as long as a few vectors of its terms.
  const auto suits_dots = [&](int64_t few) {
    return few <= kMostThinRows && s.k >= 16 * std::min<int64_t>(few, simd::kMaxDotRows);
  };
  const bool left_lies_by_rows = s.lhs.column_stride == 1;
  const bool right_lies_by_columns = s.rhs.row_stride == 1;
  if (!s.narrow_rhs && left_lies_by_rows && (s.m >= s.n || !right_lies_by_columns) &&
      suits_dots(s.n) &&
      (s.n <= simd::kMaxDotRows || (s.k >= kLeastBlockDepth && right_lies_by_columns))) {
    return Streaming{.is_left = true};
  }
  if (right_lies_by_columns && suits_dots(s.m)) return Streaming{};
  // Fewer sums stay in the registers.
  const int64_t panel = PanelColumns(s.element);
  if (!s.narrow_rhs && s.n == 1 && s.lhs.row_stride == 1 && s.m > panel)
    return Streaming{.is_left = true, .has_line_for_each_term = true};
  if (s.m <= kMostThinRows && s.rhs.column_stride == 1 && (s.n > panel || s.n >= kUsualHeadWidth))
    return Streaming{.has_line_for_each_term = true};
  return std::nullopt;
}

}  // namespace

std::optional<Streaming> StreamingOf(const MatmulShape& s) {
  std::optional<Streaming> way = WayThroughOneMatrix(s);
  if (!way || s.batch.empty()) return way;
  const MatrixLayout& large = way->is_left ? s.lhs : s.rhs;
  const int64_t small_term_stride = way->is_left ? s.rhs.row_stride : s.lhs.column_stride;
  const int64_t stride = large.batch_strides.back();
  if (stride > 0 && stride < std::max(large.row_stride, large.column_stride) &&
      (way->has_line_for_each_term || small_term_stride == 1)) {
    const int64_t length = way->has_line_for_each_term ? (way->is_left ? s.m : s.n) : s.k;
    way->siblings =
        Cut::Evenly(s.batch.back(), std::min(kMostSiblings, CeilDiv(LongRun(s), length))).step;
  }
  return way;
}

int64_t LongRun(const MatmulShape& s) {
  return 16 * kKiB / ByteWidth(s.narrow_rhs.value_or(s.element));
}

int64_t TermsAtATime(const Streaming& way) {
  return way.has_line_for_each_term ? 4 * kScaledDepth : 8 * kTransposedDepth;
}

template <typename T>
void MultiplyStreaming(const TileProduct<T>& tile, const Streaming& way, const Siblings& siblings,
                       const KernelCall& call) {
  const auto product = [&]<typename Right>(const Right* b, int64_t size) {
    return Product<T, Right>{tile.m,
                             tile.n,
                             tile.k,
                             reinterpret_cast<const T*>(tile.a.data),
                             tile.a.row_stride,
                             tile.a.column_stride,
                             b,
                             tile.b.row_stride * size,
                             tile.b.column_stride * size,
                             tile.c,
                             tile.c_row_stride,
                             1,
                             tile.accumulate};
  };
  Siblings oriented = siblings;
  if constexpr (std::is_same_v<T, float>) {
    if (tile.b.narrow) {
      const auto& kernels = simd::ActiveNarrowKernels(*tile.b.narrow);
      oriented.b_stride *= kernels.bytes;
      return Multiply(product(tile.b.data, kernels.bytes), way, oriented, kernels.stream,
                      tile.b.narrow, kernels.bytes, call);
    }
  }
  const Product<T> p = product(reinterpret_cast<const T*>(tile.b.data), 1);
  if (way.is_left) std::swap(oriented.a_stride, oriented.b_stride);
  Multiply(way.is_left ? Transposed(p) : p, way, oriented, ActiveFloatKernels<T>().stream,
           std::nullopt, 1, call);
}

template void MultiplyStreaming(const TileProduct<float>&, const Streaming&, const Siblings&,
                                const KernelCall&);
template void MultiplyStreaming(const TileProduct<double>&, const Streaming&, const Siblings&,
                                const KernelCall&);

}  // namespace keel::library
