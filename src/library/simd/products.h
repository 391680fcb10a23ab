// The loops of products that do not go by tiles, for one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

template <typename T, int Rows, int Columns>
KEEL_INLINE void DotTile(const Product<T>& p, int64_t row) {
  const T* a = p.a + (row * p.a_row_stride);
  Vector<T> sums[Rows][Columns] = {};
  const auto add = [&](int64_t k, auto load) __attribute__((always_inline)) {
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Vector<T> left = load(a + (i * p.a_row_stride) + k);
      KEEL_UNROLL
      for (int j = 0; j < Columns; ++j)
        sums[i][j] += left * load(p.b + (j * p.b_column_stride) + k);
    }
  };
  int64_t k = 0;
  for (; k + kLanes<T> <= p.k; k += kLanes<T>) add(k, [](const T* at) { return Load(at); });
  if (k < p.k) add(k, [&](const T* at) { return LoadFirst(at, p.k - k); });
  KEEL_UNROLL
  for (int i = 0; i < Rows; ++i) {
    KEEL_UNROLL
    for (int j = 0; j < Columns; ++j) {
      T& out = p.c[((row + i) * p.c_row_stride) + (j * p.c_column_stride)];
      out = SumLanes<T>(sums[i][j]) + (p.accumulate ? out : T{0});
    }
  }
}

template <typename T, int Columns = kMaxDotColumns>
void MultiplyByDots(const Product<T>& p) {
  if constexpr (Columns > 1) {
    if (p.n < Columns) return MultiplyByDots<T, Columns - 1>(p);
  }
  constexpr int kRows = Columns * 8 <= kRegisters ? 4 : 2;
  int64_t row = 0;
  for (; row + kRows <= p.m; row += kRows) DotTile<T, kRows, Columns>(p, row);
  for (; row < p.m; ++row) DotTile<T, 1, Columns>(p, row);
}

// Adds `Terms` rows of b, each times its factor, to each row of c.
template <int Rows, int Terms, typename T>
KEEL_INLINE void AddScaledRows(const Product<T>& p, int64_t term) {
  T factors[Rows][Terms];
  KEEL_UNROLL
  for (int i = 0; i < Rows * Terms; ++i) {
    factors[i / Terms][i % Terms] =
        p.a[(i / Terms * p.a_row_stride) + ((term + (i % Terms)) * p.a_column_stride)];
  }
  const T* const b = p.b + (term * p.b_row_stride);
  const int64_t b_step = p.b_row_stride;
  const int64_t c_step = p.c_row_stride;
  T* const c = p.c;
  const bool accumulate = p.accumulate || term > 0;
  for (int64_t j = 0, n = p.n; j < n; j += kLanes<T>) {
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) {
      Vector<T> sum = accumulate ? Load(c + (i * c_step) + j) : Vector<T>{};
      KEEL_UNROLL
      for (int k = 0; k < Terms; ++k) sum += factors[i][k] * Load(b + (k * b_step) + j);
      Store(c + (i * c_step) + j, sum);
    }
  }
}

template <typename T, int Rows = kMaxScaledRows>
void MultiplyByScaling(const Product<T>& p) {
  if constexpr (Rows > 1) {
    if (p.m < Rows) return MultiplyByScaling<T, Rows - 1>(p);
  }
  constexpr int kTerms = 4;
  int64_t term = 0;
  for (; term + kTerms <= p.k; term += kTerms) AddScaledRows<Rows, kTerms>(p, term);
  for (; term < p.k; ++term) AddScaledRows<Rows, 1>(p, term);
}

template <typename T>
void PackPanels(const T* source, int64_t stride, int64_t rows, int64_t columns, int64_t width,
                T* target) {
  for (int64_t row = 0; row < rows; ++row, source += stride, target += width) {
    T* panel = target;
    for (int64_t first = 0; first < columns; first += width, panel += rows * width) {
      const int64_t count = Min(width, columns - first);
      int64_t j = 0;
      for (; j + kLanes<T> <= count; j += kLanes<T>) {
        Prefetch(source + first + j, kRowsAhead * stride * sizeof(T));
        Store(panel + j, Load(source + first + j));
      }
      if (j < count) Store(panel + j, LoadFirst(source + first + j, count - j));
    }
  }
}

template <typename T>
void AddRows(const T* source, int64_t stride, int64_t rows, int64_t columns, T* target) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* from = source + (row * stride);
    int64_t j = 0;
    for (; j + kLanes<T> <= columns; j += kLanes<T>)
      Store(target + j, Load(target + j) + Load(from + j));
    for (; j < columns; ++j) target[j] += from[j];
  }
}

// Knuth's two-sum. An infinite total has no error.
template <typename T>
void Carry(T* sums, int64_t count, T* totals) {
  for (int64_t j = 0; j < count; j += kLanes<T>) {
    const int64_t lanes = Min(kLanes<T>, count - j);
    const Vector<T> before = LoadFirst(totals + j, lanes);
    const Vector<T> sum = LoadFirst(sums + j, lanes);
    const Vector<T> after = before + sum;
    const Vector<T> added = after - before;
    const Vector<T> error = (before - (after - added)) + (sum - added);
    StoreFirst(totals + j, after, lanes);
    StoreFirst(sums + j, error * 0 == 0 ? error : Vector<T>{}, lanes);
  }
}

template <typename T, int Rows, bool IsWhole>
KEEL_INLINE void SumProductsAt(const ElementwiseSums<T>& s, int64_t row, int64_t first) {
  const int64_t lanes = IsWhole ? kLanes<T> : s.count - first;
  const auto load = [&](const T* at) {
    return IsWhole ? Load(at + first) : LoadFirst(at + first, lanes);
  };
  Vector<T> sums[Rows] = {};
  const T* const* x = s.x + (row * s.x_row_stride);
  for (int64_t term = 0; term < s.terms; ++term, x += s.x_term_stride) {
    const Vector<T> y = load(s.y[term]);
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) sums[i] += load(x[i * s.x_row_stride]) * y;
  }
  KEEL_UNROLL
  for (int i = 0; i < Rows; ++i) {
    T* out = s.out[row + i];
    StoreFirst(out + first, s.accumulate ? sums[i] + load(out) : sums[i], lanes);
  }
}

template <typename T, int Rows>
int64_t SumProductsFrom(const ElementwiseSums<T>& s, int64_t row) {
  for (; row + Rows <= s.rows; row += Rows) {
    int64_t i = 0;
    for (; i + kLanes<T> <= s.count; i += kLanes<T>) SumProductsAt<T, Rows, true>(s, row, i);
    if (i < s.count) SumProductsAt<T, Rows, false>(s, row, i);
  }
  return row;
}

template <typename T>
void SumProducts(const ElementwiseSums<T>& s) {
  SumProductsFrom<T, 1>(s, SumProductsFrom<T, 3>(s, SumProductsFrom<T, 6>(s, 0)));
}

}  // namespace keel::library::simd::KEEL_ISA
