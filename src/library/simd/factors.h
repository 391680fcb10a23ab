// Small matrices as [rows, columns, lanes], for one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

template <typename T>
void CopyLanes(const T* source, int64_t source_stride, int64_t rows, int64_t count, T* target,
               int64_t target_stride) {
  for (int64_t i = 0; i < rows; ++i, source += source_stride, target += target_stride) {
    if (count == kLanes<T>) {
      Store(target, Load(source));
    } else {
      StoreFirst<T>(target, LoadFirst(source, count), count);
    }
  }
}

template <typename T>
KEEL_INLINE Vector<T> SquareRoot(Vector<T> x) {
  KEEL_UNROLL
  for (int i = 0; i < kLanes<T>; ++i)
    x[i] = sizeof(T) == sizeof(float) ? __builtin_sqrtf(x[i]) : __builtin_sqrt(x[i]);
  return x;
}

template <typename T>
void FactorCholesky(T* matrix, int64_t n, T* status) {
  auto* a = reinterpret_cast<Vector<T>*>(matrix);
  Vector<T> failed = {};
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = j; i < n; ++i) {
      Vector<T> rest = a[(i * n) + j];
      for (int64_t k = 0; k < j; ++k) rest -= a[(i * n) + k] * a[(j * n) + k];
      if (i == j) failed = ((rest > 0) | (failed > 0)) ? failed : Splat(static_cast<T>(j + 1));
      a[(i * n) + j] = i == j ? SquareRoot<T>(rest) : rest / a[(j * n) + j];
    }
  }
  Store(status, failed);
}

// The first row from `j` on with the largest entry in that column.
template <typename T>
KEEL_INLINE Vector<T> FindPivot(const Vector<T>* a, int64_t n, int64_t j) {
  const auto size = [&](int64_t i) {
    return a[(i * n) + j] < 0 ? -a[(i * n) + j] : a[(i * n) + j];
  };
  Vector<T> largest = size(j);
  Vector<T> row = Splat(static_cast<T>(j));
  for (int64_t i = j + 1; i < n; ++i) {
    row = size(i) > largest ? Splat(static_cast<T>(i)) : row;
    largest = size(i) > largest ? size(i) : largest;
  }
  return row;
}

template <typename T>
void FactorLu(T* matrix, int64_t n, T* pivots, T* status) {
  auto* a = reinterpret_cast<Vector<T>*>(matrix);
  Vector<T> singular = {};
  for (int64_t j = 0; j < n; ++j) {
    Vector<T>* top = a + (j * n);
    const Vector<T> pivot = FindPivot<T>(a, n, j);
    Store(pivots + (j * kLanes<T>), pivot + 1);
    for (int64_t i = j + 1; i < n; ++i) {
      const auto swaps = pivot == static_cast<T>(i);
      for (int64_t k = 0; k < n; ++k) {
        const Vector<T> lower = a[(i * n) + k];
        a[(i * n) + k] = swaps ? top[k] : lower;
        top[k] = swaps ? lower : top[k];
      }
    }
    singular = ((top[j] == 0) & (singular == 0)) ? Splat(static_cast<T>(j + 1)) : singular;
    const Vector<T> divisor = top[j] == 0 ? Splat(T{1}) : top[j];
    for (int64_t i = j + 1; i < n; ++i) {
      const Vector<T> factor = a[(i * n) + j] /= divisor;
      for (int64_t k = j + 1; k < n; ++k) a[(i * n) + k] -= factor * top[k];
    }
  }
  Store(status, singular);
}

template <typename T>
void Substitute(const T* matrix, LaneStrides in_a, T* unknowns, LaneStrides in_x, int64_t n,
                int64_t sides, bool unit_diagonal) {
  for (int64_t i = 0; i < n; ++i) {
    const Vector<T>* row = reinterpret_cast<const Vector<T>*>(matrix) + (i * in_a.row);
    for (int64_t side = 0; side < sides; ++side) {
      Vector<T>* x = reinterpret_cast<Vector<T>*>(unknowns) + (side * in_x.column);
      Vector<T> rest = x[i * in_x.row];
      for (int64_t k = 0; k < i; ++k) rest -= row[k * in_a.column] * x[k * in_x.row];
      x[i * in_x.row] = unit_diagonal ? rest : rest / row[i * in_a.column];
    }
  }
}

}  // namespace keel::library::simd::KEEL_ISA
