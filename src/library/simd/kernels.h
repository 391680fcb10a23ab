// The library's inner loops. They are written once, compiled for each instruction set, and chosen
// at run time. All strides are in elements, and no loop touches memory outside its operands.
#pragma once

#include <cstdint>

#include "base/isa.h"

namespace keel::library::simd {

inline constexpr int kTileRows = 6;
// The widest panel of any instruction set.
inline constexpr int64_t kMaxPanelBytes = 256;
// A product of few rows reads its large operand in so many places at once.
inline constexpr int kStreams = 6;
// So many rows share a pass over columns that are contiguous.
inline constexpr int kMaxDotRows = 4;

// c[m, n] = a[m, k] x b[k, n], or += if `accumulate`.
template <typename T, typename Right = T>
struct Product {
  int64_t m, n, k;
  const T* a;
  int64_t a_row_stride, a_column_stride;
  const Right* b;
  int64_t b_row_stride, b_column_stride;
  T* c;
  int64_t c_row_stride, c_column_stride;
  bool accumulate;
};

// Products of one shape whose right operands share their lines, as the heads of attention do.
struct Siblings {
  int64_t count;
  int64_t a_stride, b_stride, c_stride;
};

// For products of few rows, which read b once and in the order of memory.
template <typename T, typename Right = T>
struct StreamKernels {
  // For a and b both contiguous along k.
  void (*multiply_by_dots)(const Product<T, Right>&, const Siblings&);
  // For n a multiple of the lanes, and b and c with a column stride of 1. It always accumulates,
  // term after term.
  void (*multiply_by_scaling)(const Product<T, Right>&, const Siblings&);
};

// A matrix in runs of columns that are as wide as a tile. Its rows are readable up to a multiple of
// the lanes.
template <typename T>
struct Panels {
  T* data;
  int64_t row_stride;
  int64_t panel_stride;
};

// Rows of bytes that will be read after a product, which fetches them while it multiplies: each
// tile takes a piece from each of as many rows as it has rounds.
struct Upcoming {
  const char* data = nullptr;
  int64_t stride = 0;
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int64_t piece_bytes = 0;    // One cache line, or with wide panels up to four.
  int64_t fetched_bytes = 0;  // Of the first rows.
};

// A right operand that is not in its panels yet. The product packs it while it multiplies its first
// rows, whose arithmetic hides the copy.
template <typename T>
struct Unpacked {
  const T* source = nullptr;  // Null if there is nothing to pack.
  int64_t row_stride = 0;
  T* panels = nullptr;  // Those of the product.
};

template <typename T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;
};

// c[m, n] = a[m, k] x b, or +=. No sum is -0, so terms of zero change none.
template <typename T>
struct PanelProduct {
  int64_t m, n, k;
  const T* a;
  int64_t a_row_stride;
  int64_t further_rows;  // Of a, which are only prefetched.
  Panels<const T> b;
  T* c;
  int64_t c_row_stride;
  bool accumulate;
  Upcoming* upcoming;
  Unpacked<T> unpacked = {};
  Rows<T> copy_of_a = {};  // If it has data, the product fills it while it multiplies.
};

// c[m, n] = a[m, runs * run_length] x b, or +=. The rows of c lie anywhere, and so do the
// contiguous runs that each row of a is made of.
template <typename T>
struct IndirectProduct {
  int64_t m, n, runs, run_length;
  const T* const* a;  // [runs, m]
  Panels<const T> b;
  T* const* c;
  int64_t c_offset;  // From each row's pointer.
  bool accumulate;
  Upcoming* upcoming;
  Unpacked<T> unpacked = {};
};

inline constexpr int64_t kMostSliceTerms = 128;

// As an IndirectProduct, with the same bits, for at least two tiles of rows and for whole panels.
template <typename T>
struct SlicedProduct {
  int64_t m, n, runs, run_length;
  const T* const* a;  // [runs, m]
  Panels<const T> b;  // Where it lies.
  T* const* c;
  bool accumulate;
  Upcoming upcoming;  // It fetches a slice of that.
  T* scratch;         // As wide as a panel, for kMostSliceTerms + m rows.
};

// c[m, n] = a[m, k] x panel, or +=. The columns of a lie anywhere.
template <typename T>
struct IndirectColumnProduct {
  int64_t m, n, k;
  const T* const* a;  // [k]
  int64_t a_row_stride;
  const T* panel;
  int64_t panel_stride;
  T* c;
  int64_t c_row_stride;
  bool accumulate;
};

// For each row and i < count, out[row][i] = the sum over terms of x[row, term][i] * y[term][i], or
// +=.
template <typename T>
struct ElementwiseSums {
  int64_t rows, terms, count;
  const T* const* x;
  int64_t x_row_stride, x_term_stride;
  const T* const* y;
  T* const* out;
  bool accumulate;
};

// The types that a product widens as it reads them. Four bits take a byte each.
enum class Narrow : uint8_t { kBF16, kF16, kF8E4M3FN, kF8E5M2, kI8, kU8, kI4, kU4 };
inline constexpr int kNarrowTypes = 8;

// Cuts source[rows, columns] into panels. If their row stride, a multiple of the lanes, is not a
// tile's width, there is only one. The last vector of a row is filled up with zeros.
template <typename T>
using PackFunction = void (*)(const void* source, int64_t stride, int64_t rows, int64_t columns,
                              const Panels<T>& target);

struct NarrowKernels {
  int bytes;
  PackFunction<float> widen;
  StreamKernels<float, char> stream;  // The strides of b are in bytes.
  // For integers: as 16 bits, with two neighbouring rows in each word, or two neighbouring columns.
  // The second makes only one panel.
  PackFunction<uint32_t> pair_rows;
  PackFunction<uint32_t> pair_columns;
};

// Their panels are as wide as those of f32, and their sums wrap.
struct IntegerKernels {
  void (*multiply_words)(const PanelProduct<uint32_t>&);
  // Each word of a and b holds two signed terms.
  void (*multiply_pairs)(const PanelProduct<uint32_t>&);
  void (*multiply_pairs_with_vnni)(const PanelProduct<uint32_t>&);
};

struct Span {
  int64_t begin, end;
};

inline constexpr int kMaxRadix = 61;
inline constexpr int kFineTwiddles = 32;

// The discrete Fourier transforms of as many lines as a vector has lanes.
template <typename T>
struct LineTransforms {
  int64_t length;
  const uint8_t* radices;  // 2, 4 or odd, up to kMaxRadix. Their product is `length`.
  const T* roots;          // exp(-2 pi i j / length) for each j, as real and imaginary parts.
  bool inverse;            // Which also divides by `length`.
  // Both are [length, real and imaginary part, lane].
  T* data;
  T* spare;
};

// In vectors.
struct LaneStrides {
  int64_t row;
  int64_t column;
};

template <typename T>
struct FloatKernels {
  int lanes;
  int panel_columns;
  // For n <= panel_columns, one stride of a being 1, and b and c with a column stride of 1. The
  // rows of b must be readable up to a multiple of `lanes`.
  void (*multiply_panel)(const Product<T>&);
  // With the same demands on n and the panel.
  void (*multiply_indirect_columns)(const IndirectColumnProduct<T>&);
  // For any n.
  void (*multiply_strips)(const PanelProduct<T>&);
  void (*multiply_indirect)(const IndirectProduct<T>&);
  // Null without wide panels.
  void (*multiply_in_slices)(const SlicedProduct<T>&);
  // Columns outside which all of the rows are zero.
  Span (*find_nonzero)(const T* source, int64_t stride, int64_t rows, int64_t columns);
  // `columns` is a multiple of the lanes.
  bool (*are_finite)(const T* source, int64_t stride, int64_t rows, int64_t columns);
  StreamKernels<T> stream;
  PackFunction<T> pack_panels;
  // Adds each row to `target`, in order.
  void (*add_rows)(const T* source, int64_t stride, int64_t rows, int64_t columns, T* target);
  // Adds `sums` to `totals`, and leaves the rounding error of that in `sums`.
  void (*carry)(T* sums, int64_t count, T* totals);
  void (*sum_products)(const ElementwiseSums<T>&);
  // Returns which of `data` and `spare` holds the result.
  T* (*transform_lines)(const LineTransforms<T>&);
  // These multiply element k of each line in `data`: by complex number k of `factors`, or by the
  // line's own entries k % kFineTwiddles and kFineTwiddles + k / kFineTwiddles of `twiddles`.
  void (*scale_lines)(const T* factors, int64_t length, T* data);
  void (*twiddle_lines)(const T* twiddles, int64_t length, T* data);
  // On complex numbers: out[i] = m + factors[i] * (values[i] - m), where m = conj(mirror[-i]).
  void (*mix_with_mirror)(const T* values, const T* mirror, const T* factors, int64_t count,
                          T* out);

  // The first `count` lanes of each row.
  void (*copy_lanes)(const T* source, int64_t source_stride, int64_t rows, int64_t count, T* target,
                     int64_t target_stride);
  // On aligned [n, n, lanes], in place. Pivots and statuses are LAPACK's, as floats.
  void (*factor_cholesky)(T* matrix, int64_t n, T* status);
  void (*factor_lu)(T* matrix, int64_t n, T* pivots, T* status);
  // Solves with a lower triangle.
  void (*substitute)(const T* matrix, LaneStrides in_a, T* unknowns, LaneStrides in_x, int64_t n,
                     int64_t sides, bool unit_diagonal);
};

// For unsigned integers.
template <typename T>
struct KeyKernels {
  // The position of the first key that is at least `bound`, or `count`.
  int64_t (*find_at_least)(const T* keys, int64_t count, T bound);
  // Of keys[rows, columns]. `columns` is a multiple of 64.
  void (*column_maxima)(const T* keys, int64_t rows, int64_t columns, T* maxima);
};

// target[column, row] = source[row, column]
using TransposeFunction = void (*)(const void* source, int64_t source_stride, int64_t rows,
                                   int64_t columns, void* target, int64_t target_stride);

struct Kernels {
  FloatKernels<float> f32;
  FloatKernels<double> f64;
  NarrowKernels narrow[kNarrowTypes];
  IntegerKernels integer;
  TransposeFunction transpose[5];  // By the logarithm of the element's size.
  KeyKernels<uint8_t> u8;
  KeyKernels<uint16_t> u16;
  KeyKernels<uint32_t> u32;
  KeyKernels<uint64_t> u64;
  // For distinct items. It takes quadratic time, and pays up to `max_ranked_items`.
  void (*sort_by_rank)(const uint64_t* items, int64_t count, uint64_t* sorted);
  int max_ranked_items;
};

// Those for UsableIsa(), unless a test has asked for less.
const Kernels& ActiveKernels();
void LimitIsaForTesting(Isa limit);
// Whether those may use the instruction that multiplies and adds pairs of 16 bits.
bool ActiveKernelsHaveVnni();

inline const NarrowKernels& ActiveNarrowKernels(Narrow type) {
  return ActiveKernels().narrow[static_cast<int>(type)];
}

// Those for floats of this size.
template <typename T>
const auto& ActiveFloatKernels() {
  if constexpr (sizeof(T) == sizeof(float)) {
    return ActiveKernels().f32;
  } else {
    return ActiveKernels().f64;
  }
}

template <typename T>
const KeyKernels<T>& ActiveKeyKernels() {
  if constexpr (sizeof(T) == 1) {
    return ActiveKernels().u8;
  } else if constexpr (sizeof(T) == 2) {
    return ActiveKernels().u16;
  } else if constexpr (sizeof(T) == 4) {
    return ActiveKernels().u32;
  } else {
    return ActiveKernels().u64;
  }
}

extern const Kernels kBaselineKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;

}  // namespace keel::library::simd
