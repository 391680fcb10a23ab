// One matrix product on one thread, in cache-sized blocks. It allocates nothing.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/units.h"
#include "library/phase.h"
#include "library/simd/kernels.h"

namespace keel::library {

using simd::Product;

inline constexpr int64_t kGemmScratchBytes = 512 * kKiB;

// For float, double and their complex types. No size is 0, `a` and `b` each have a stride of 1, and
// the column stride of `c` is 1. `scratch` is aligned to a cache line.
template <typename T>
void Gemm(const Product<T>& product, std::byte* scratch);

template <typename T>
using RealOf = decltype(std::real(T{}));
template <typename T>
inline constexpr int64_t kPartsOf = std::is_same_v<T, RealOf<T>> ? 1 : 2;

// How many reals wide the panels are that `columns` columns of T are best cut into.
template <typename T>
int64_t PanelWidth(int64_t columns) {
  const auto& kernels = simd::ActiveFloatKernels<RealOf<T>>();
  return RoundUp(Cut::Evenly(columns * kPartsOf<T>, kernels.panel_columns).step, kernels.lanes);
}

// Writes b[rows, columns] as one panel [rows * kPartsOf<T>, width]. A complex product is a real one
// with twice the columns and terms, where the panel maps (x, y) to (x re - y im, x im + y re).
template <typename T>
void PackPanel(const T* b, int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns,
               int64_t width, RealOf<T>* panel);

}  // namespace keel::library
