// Sums of rows, element by element, for one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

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

// The last vector has `lanes` of them.
template <typename T, int Rows, int Vectors>
KEEL_INLINE void SumProductsAt(const ElementwiseSums<T>& s, int64_t row, int64_t first,
                               int64_t lanes = kLanes<T>) {
  const auto load = [&](const T* at, int j) {
    at += first + (j * kLanes<T>);
    return lanes == kLanes<T> ? Load(at) : LoadFirst(at, lanes);
  };
  Vector<T> sums[Rows][Vectors] = {};
  const T* const* x = s.x + (row * s.x_row_stride);
  const int64_t row_stride = s.x_row_stride;
  const int64_t term_stride = s.x_term_stride;
  for (const T *const *y = s.y, *const *end = s.y + s.terms; y < end; ++y, x += term_stride) {
    const T* const factors = *y;
    const T* rows[Rows];
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) rows[i] = x[i * row_stride];
    KEEL_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      const Vector<T> factor = load(factors, j);
      KEEL_UNROLL
      for (int i = 0; i < Rows; ++i) AddProduct<T>(sums[i][j], load(rows[i], j), factor);
    }
  }
  KEEL_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    T* out = s.out[row + (i / Vectors)];
    const Vector<T> sum = sums[i / Vectors][i % Vectors];
    StoreFirst(out + first + (i % Vectors * kLanes<T>),
               s.accumulate ? sum + load(out, i % Vectors) : sum, lanes);
  }
}

template <typename T, int Rows>
int64_t SumProductsFrom(const ElementwiseSums<T>& s, int64_t row) {
  for (; row + Rows <= s.rows; row += Rows) {
    int64_t i = 0;
    for (; i + (4 * kLanes<T>) <= s.count; i += 4 * kLanes<T>) SumProductsAt<T, Rows, 4>(s, row, i);
    for (; i + (2 * kLanes<T>) <= s.count; i += 2 * kLanes<T>) SumProductsAt<T, Rows, 2>(s, row, i);
    for (; i < s.count; i += kLanes<T>)
      SumProductsAt<T, Rows, 1>(s, row, i, Min(kLanes<T>, s.count - i));
  }
  return row;
}

template <typename T>
void SumProducts(const ElementwiseSums<T>& s) {
  SumProductsFrom<T, 1>(s, SumProductsFrom<T, 3>(s, 0));
}

}  // namespace keel::library::simd::KEEL_ISA
