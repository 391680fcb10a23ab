// The blocks in which products take their right operand, and the copies that bring it into them.
#pragma once

#include <algorithm>
#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/units.h"
#include "library/phase.h"
#include "library/simd/kernels.h"

namespace keel::library {

// A block stays in the second-level cache while all rows of the left operand go by.
inline constexpr int64_t kBlockBytes = 256 * kKiB;
inline constexpr int64_t kTallBlockBytes = 2 * kBlockBytes;
inline constexpr int64_t kLeastBlockDepth = 256;
inline constexpr int64_t kMostBlockDepth = 512;
// The gaps between a block's panels.
inline constexpr int64_t kBlockGapBytes = 16 * kKiB;

template <typename T>
using RealOf = std::conditional_t<std::is_integral_v<T>, T, decltype(std::real(T{}))>;
template <typename T>
inline constexpr int64_t kPartsOf = std::is_same_v<T, RealOf<T>> ? 1 : 2;

// Whether a panel's row is several cache lines, as with AVX-512.
bool HasWidePanels();

inline constexpr int64_t kLeastTallRows = 384;

// Processors with wide panels have room for two blocks: one in use, and the next being fetched. A
// tall tile gains more from one block of twice the size, which halves the passes over its rows.
inline bool IsTall(int64_t rows) { return rows >= kLeastTallRows && HasWidePanels(); }
inline int64_t BlockBytes(int64_t rows) { return IsTall(rows) ? kTallBlockBytes : kBlockBytes; }

// Whether a tile goes through its panels slice by slice. More rows hide the coming of a whole
// block, unless that is packed already, and so is not fetched.
inline bool IsSliced(int64_t rows, int64_t run_length, bool is_packed = false) {
  return rows >= int64_t{2} * simd::kTileRows && rows < (is_packed ? kLeastTallRows : 200) &&
         run_length >= 32 && HasWidePanels();
}

// How much of the next block a round fetches, so that all is there after so many rows. Sooner
// measured slower.
inline int64_t FetchedInRound(int64_t rows) {
  if (!HasWidePanels() || rows >= 192) return runtime::kAlignment;
  return (rows >= 96 ? 2 : 4) * runtime::kAlignment;
}

inline simd::Upcoming ToFetch(const FirstRead& read, int64_t rows) {
  return {read.data, read.stride, read.rows, read.row_bytes, FetchedInRound(rows)};
}

// In reals, for a product with so many rows in all. Each block of terms loads and stores the sums
// once, so blocks are deep. They are shallow and wide where the left operand is copied for each
// block of columns, and where wide panels meet few rows, which measured faster.
inline int64_t BlockDepth(int64_t rows, bool copies_left) {
  return copies_left || (HasWidePanels() && !IsTall(rows)) ? kLeastBlockDepth : kMostBlockDepth;
}

// Each block is summed by itself, and then added to those before it.
inline Cut BlocksOfTerms(int64_t terms, int64_t most) {
  return Cut::Evenly(terms, most).InUnits(16);
}

// Of copied rows, in reals. Not a power of two, whose lines would share the sets of the cache.
constexpr int64_t StrideOfCopy(int64_t depth, int64_t real_bytes) {
  return depth + (runtime::kAlignment / real_bytes);
}

// How many reals wide the panels are that `columns` columns of T are best cut into, where one is
// used at a time.
template <typename T>
int64_t PanelWidth(int64_t columns) {
  const auto& kernels = simd::ActiveFloatKernels<RealOf<T>>();
  return RoundUp(Cut::Evenly(columns * kPartsOf<T>, kernels.panel_columns).step, kernels.lanes);
}

// A place for a block of so many reals each way. Panels that lay a power of two apart would share
// the sets of the cache.
template <typename Real>
simd::Panels<Real> BlockAt(Real* scratch, int64_t depth, int64_t columns) {
  const auto& kernels = simd::ActiveFloatKernels<Real>();
  const int64_t width = std::min<int64_t>(RoundUp(columns, kernels.lanes), kernels.panel_columns);
  return {scratch, width, (depth | 1) * width};
}

// How many columns of T fill a block that is so many reals deep, in whole panels.
template <typename T>
int64_t BlockColumns(int64_t depth, int64_t block_bytes = kBlockBytes) {
  const int64_t width = simd::ActiveFloatKernels<RealOf<T>>().panel_columns;
  const int64_t reals = block_bytes / std::max(depth, kLeastBlockDepth / 2) / sizeof(RealOf<T>);
  return reals / width * width / kPartsOf<T>;
}

template <typename Real>
simd::Panels<const Real> ToRead(const simd::Panels<Real>& panels) {
  return {panels.data, panels.row_stride, panels.panel_stride};
}

// A block of the right operand, which may still have to be packed.
template <typename Real>
struct RightBlock {
  simd::Panels<const Real> panels = {};
  simd::Unpacked<Real> unpacked = {};

  static RightBlock ToPack(const Real* source, int64_t stride, const simd::Panels<Real>& target) {
    return {ToRead(target), {source, stride, target.data}};
  }
};

// Writes b[rows, columns] as panels of rows * kPartsOf<T> rows. A complex product is a real one
// with twice the columns and terms, where the panel maps (x, y) to (x re - y im, x im + y re).
template <typename T>
void PackPanels(const T* b, int64_t row_stride, int64_t column_stride, int64_t rows,
                int64_t columns, const simd::Panels<RealOf<T>>& panels);

template <typename T>
void TransposeInto(const T* source, int64_t source_stride, int64_t rows, int64_t columns,
                   void* target, int64_t target_stride) {
  simd::ActiveKernels().transpose[std::countr_zero(sizeof(T))](source, source_stride, rows, columns,
                                                               target, target_stride);
}

}  // namespace keel::library
