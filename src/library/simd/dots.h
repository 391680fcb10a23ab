// Products of few rows whose right operand lies by columns, for one instruction set: see vector.h.
// Each lane of a sum takes its share of the terms, and the lanes are added at the end.
#pragma once

#include <cstdint>
#include <utility>

#include "library/simd/kernels.h"
#include "library/simd/streams.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// A lane adds so many terms one after the other.
inline constexpr int64_t kTermsInLane = 512;

// Processors shuffle cheaply within so many lanes.
template <typename T>
inline constexpr int kNearLanes = 16 / sizeof(T);

// Each run of near lanes gets the sums of neighbours in that run of x, and then those of y.
template <typename T, int... Lane>
KEEL_INLINE Vector<T> AddNeighbours(Vector<T> x, Vector<T> y, std::integer_sequence<int, Lane...>) {
  constexpr auto kFirst = [](int lane) {
    constexpr int kRun = kNearLanes<T>;
    return (lane / kRun * kRun) + (2 * lane % kRun) + (lane % kRun < kRun / 2 ? 0 : kLanes<T>);
  };
  return __builtin_shufflevector(x, y, kFirst(Lane)...) +
         __builtin_shufflevector(x, y, (kFirst(Lane) + 1)...);
}

template <typename T, int Lanes>
KEEL_INLINE Vector<T, kNearLanes<T>> AddRuns(Vector<T, Lanes> vector) {
  if constexpr (Lanes == kNearLanes<T>) {
    return vector;
  } else {
    Vector<T, Lanes / 2> halves[2];
    __builtin_memcpy(halves, &vector, sizeof(vector));
    return AddRuns<T, Lanes / 2>(halves[0] + halves[1]);
  }
}

// The sum of the lanes of each of kNearLanes vectors.
template <typename T>
KEEL_INLINE Vector<T, kNearLanes<T>> SumLanes(const Vector<T>* vectors) {
  constexpr std::make_integer_sequence<int, kLanes<T>> kAll;
  Vector<T> sums = AddNeighbours<T>(vectors[0], vectors[1], kAll);
  if constexpr (kNearLanes<T> == 4)
    sums = AddNeighbours<T>(sums, AddNeighbours<T>(vectors[2], vectors[3], kAll), kAll);
  return AddRuns<T, kLanes<T>>(sums);
}

// sums[i][j] += left(i) * right(j). The shorter side stays in registers.
template <typename T, int Rows, int Columns, typename Left, typename Right>
KEEL_INLINE void AddOuterProduct(Vector<T> (&sums)[Rows][Columns], Left left, Right right) {
  constexpr bool kHoldsLeft = Rows < Columns;
  constexpr int kHeld = kHoldsLeft ? Rows : Columns;
  Vector<T> held[kHeld];
  KEEL_UNROLL
  for (int i = 0; i < kHeld; ++i) held[i] = kHoldsLeft ? left(i) : right(i);
  KEEL_UNROLL
  for (int j = 0; j < (kHoldsLeft ? Columns : Rows); ++j) {
    const Vector<T> passing = kHoldsLeft ? right(j) : left(j);
    KEEL_UNROLL
    for (int i = 0; i < kHeld; ++i)
      AddProduct<T>(sums[kHoldsLeft ? i : j][kHoldsLeft ? j : i], held[i], passing);
  }
}

template <int Rows>
inline constexpr int kDotColumns = Rows <= 2 ? kStreams : 12 / Rows;

// Rows from `row` on, times the columns that are `apart` from `column` on. Where the product ends
// sooner, its last row and column stand in.
template <typename Source, int Rows>
KEEL_INLINE void DotTile(const ProductFrom<Source>& p, int64_t row, int64_t column, int64_t apart,
                         Lookahead lookahead) {
  using T = Source::Real;
  constexpr int kColumns = kDotColumns<Rows>;
  constexpr int kSums = (Rows * kColumns + 3) / 4 * 4;
  const T* a[Rows];
  KEEL_UNROLL
  for (int i = 0; i < Rows; ++i) a[i] = p.a + (Min(row + i, p.m - 1) * p.a_row_stride);
  const typename Source::Right* b[kColumns];
  KEEL_UNROLL
  for (int j = 0; j < kColumns; ++j)
    b[j] = p.b + (Min(column + (j * apart), p.n - 1) * p.b_column_stride);

  Vector<T> sums[Rows][kColumns] = {};
  const int64_t whole = p.k - (p.k % kLanes<T>);
  // First, because these reads may be calls, which would drive the sums from the registers.
  if (whole < p.k) [[unlikely]] {
    Vector<T> last[kColumns];
    for (int j = 0; j < kColumns; ++j)
      last[j] = Source::ReadFirst(b[j] + (whole * Source::kSize), p.k - whole);
    AddOuterProduct<T>(
        sums, [&](int i) { return LoadFirst(a[i] + whole, p.k - whole); },
        [&](int j) { return last[j]; });
  }
#pragma GCC unroll 1
  for (int64_t k = 0; k < whole; k += kLanes<T>) {
    if (k * kElementBytes<Source> % kLineBytes == 0) {
      const int64_t ahead = lookahead.From(k * kElementBytes<Source>);
      KEEL_UNROLL
      for (int j = 0; j < kColumns; ++j) Prefetch(b[j] + (k * Source::kSize), ahead);
    }
    AddOuterProduct<T>(
        sums, [&](int i) { return Load(a[i] + k); },
        [&](int j) { return Source::Read(b[j] + (k * Source::kSize)); });
  }

  Vector<T> listed[kSums] = {};
  KEEL_UNROLL
  for (int i = 0; i < Rows * kColumns; ++i) listed[i] = sums[i / kColumns][i % kColumns];
  T totals[kSums];
  KEEL_UNROLL
  for (int i = 0; i < kSums; i += kNearLanes<T>) Store(totals + i, SumLanes<T>(listed + i));
  T* const corner = p.c + (row * p.c_row_stride) + (column * p.c_column_stride);
  const auto out = [&](int i, int j) -> T& {
    return corner[(i * p.c_row_stride) + (j * apart * p.c_column_stride)];
  };
  if (!p.accumulate && row + Rows <= p.m && column + ((kColumns - 1) * apart) < p.n) {
    KEEL_UNROLL
    for (int i = 0; i < Rows * kColumns; ++i) out(i / kColumns, i % kColumns) = totals[i];
    return;
  }
  for (int i = 0; i < Min(Rows, p.m - row); ++i) {
    for (int j = 0; j < kColumns && column + (j * apart) < p.n; ++j)
      out(i, j) = totals[(i * kColumns) + j] + (p.accumulate ? out(i, j) : T{0});
  }
}

template <typename Source, int Rows>
KEEL_INLINE void DotColumns(const ProductFrom<Source>& whole, const Siblings& siblings,
                            int64_t column, int64_t apart, Lookahead lookahead) {
  constexpr int64_t kDepth = kTermsInLane * kLanes<typename Source::Real>;
  for (int64_t i = 0; i < siblings.count; ++i) {
    ProductFrom<Source> p = Sibling(whole, siblings, i);
    for (int64_t left = whole.k; left > 0; left -= kDepth) {
      p.k = Min(left, kDepth);
      const Lookahead rest = lookahead.After((p.b - whole.b) * sizeof(*p.b));
      for (int64_t row = 0; row < p.m; row += Rows)
        DotTile<Source, Rows>(p, row, column, apart, rest);
      p.a += p.k;
      p.b += p.k * Source::kSize;
      p.accumulate = true;
    }
  }
}

template <typename Source, int Rows = kMaxDotRows>
void MultiplyByDots(const ProductFrom<Source>& p, const Siblings& siblings) {
  if constexpr (Rows > 1) {
    const int64_t passes = (p.m + kMaxDotRows - 1) / kMaxDotRows;
    if (p.m <= passes * (Rows - 1)) return MultiplyByDots<Source, Rows - 1>(p, siblings);
  }
  const auto lookahead = Lookahead::Of<Source>(p.k, p.b_column_stride, siblings);
  constexpr int kColumns = kDotColumns<Rows>;
  InStreams<kColumns>((p.n + kColumns - 1) / kColumns * kColumns,
                      [&](int64_t column, int64_t apart) __attribute__((always_inline)) {
                        DotColumns<Source, Rows>(p, siblings, column, apart, lookahead);
                      });
}

}  // namespace keel::library::simd::KEEL_ISA
