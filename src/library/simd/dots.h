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

// Of each stream.
inline constexpr int64_t kBytesForMoreRows = 2048;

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

// Sets `totals` to the products of `terms` of each row with each column, and pads it to near lanes.
template <typename Source, int Rows, int Columns, typename T, typename Right>
KEEL_INLINE void DotTile(const T* const (&a)[Rows], const Right* const (&b)[Columns], int64_t terms,
                         Lookahead lookahead, T* totals) {
  Vector<T> sums[Rows][Columns] = {};
  const int64_t whole = terms - (terms % kLanes<T>);
  // First, because these reads may be calls, which would drive the sums from the registers.
  if (whole < terms) [[unlikely]] {
    Vector<T> last[Columns];
    KEEL_UNROLL
    for (int j = 0; j < Columns; ++j)
      last[j] = Source::ReadFirst(b[j] + (whole * Source::kSize), terms - whole);
    AddOuterProduct<T>(
        sums, [&](int i) { return LoadFirst(a[i] + whole, terms - whole); },
        [&](int j) { return last[j]; });
  }
#pragma GCC unroll 1
  for (int64_t k = 0; k < whole; k += kLanes<T>) {
    if (k * kElementBytes<Source> % kLineBytes == 0) {
      const int64_t ahead = lookahead.From(k * kElementBytes<Source>) + (k * kElementBytes<Source>);
      KEEL_UNROLL
      for (int j = 0; j < Columns; ++j) Prefetch(b[j], ahead);
    }
    AddOuterProduct<T>(
        sums, [&](int i) { return Load(a[i] + k); },
        [&](int j) { return Source::Read(b[j] + (k * Source::kSize)); });
  }
  Vector<T> listed[(Rows * Columns) + kNearLanes<T>] = {};
  KEEL_UNROLL
  for (int i = 0; i < Rows * Columns; ++i) listed[i] = sums[i / Columns][i % Columns];
  // Products that underflow can sum to -0, which must not depend on how a tile is written.
  KEEL_UNROLL
  for (int i = 0; i < Rows * Columns; i += kNearLanes<T>)
    Store(totals + i, SumLanes<T>(listed + i) + T{0});
}

// A tile of at most Rows by kDotColumns, for each sibling and each of `lines` columns in a row. The
// tile's own columns are `apart`. Its last row and column stand in for those that `p` lacks.
template <typename Source, int Rows>
[[gnu::noinline]] void DotTiles(const ProductFrom<Source> p, const Siblings siblings, int64_t lines,
                                int64_t apart, Lookahead lookahead) {
  using T = Source::Real;
  constexpr int kColumns = kDotColumns<Rows>;
  const T* a[Rows];
  KEEL_UNROLL
  for (int i = 0; i < Rows; ++i) a[i] = p.a + (Min(i, p.m - 1) * p.a_row_stride);
  const typename Source::Right* b[kColumns];
  KEEL_UNROLL
  for (int j = 0; j < kColumns; ++j) b[j] = p.b + (Min(j, p.n - 1) * apart * p.b_column_stride);
  T* c = p.c;
  const auto out = [&](int i, int j) -> T& {
    return c[(i * p.c_row_stride) + (j * apart * p.c_column_stride)];
  };
  const bool is_plain = !p.accumulate && p.m >= Rows && p.n >= kColumns;
  // One loop, because compilers would prepare an inner one for longer than a short tile takes.
  for (int64_t sibling = 0;;) {
    T totals[(Rows * kColumns) + kNearLanes<T>];
    DotTile<Source>(a, b, p.k, lookahead.After(sibling * siblings.b_stride * sizeof(*p.b)), totals);
    if (is_plain) [[likely]] {
      KEEL_UNROLL
      for (int i = 0; i < Rows * kColumns; ++i) out(i / kColumns, i % kColumns) = totals[i];
    } else {
      for (int i = 0; i < Min(Rows, p.m); ++i) {
        for (int j = 0; j < Min(kColumns, p.n); ++j)
          out(i, j) = totals[(i * kColumns) + j] + (p.accumulate ? out(i, j) : T{0});
      }
    }
    const bool ends_line = sibling + 1 == siblings.count;
    if (ends_line && --lines == 0) return;
    const int64_t move = ends_line ? -sibling : 1;
    sibling += move;
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) a[i] += move * siblings.a_stride;
    KEEL_UNROLL
    for (int j = 0; j < kColumns; ++j)
      b[j] += (move * siblings.b_stride) + (ends_line ? p.b_column_stride : 0);
    c += (move * siblings.c_stride) + (ends_line ? p.c_column_stride : 0);
  }
}

template <typename Source, int Rows = kMaxDotRows>
void MultiplyByDots(const ProductFrom<Source>& p, const Siblings& siblings) {
  if constexpr (Rows > 1) {
    const int64_t passes = (p.m + kMaxDotRows - 1) / kMaxDotRows;
    if (p.m <= passes * (Rows - 1)) return MultiplyByDots<Source, Rows - 1>(p, siblings);
  }
  constexpr int64_t kDepth = kTermsInLane * kLanes<typename Source::Real>;
  const auto lookahead = Lookahead::Of<Source>(p.k, p.b_column_stride, siblings);
  const auto multiply = [&](int64_t column, int64_t lines, int64_t apart, int64_t count) {
    for (int64_t term = 0; term < p.k; term += kDepth) {
      for (int64_t row = 0; row < p.m; row += Rows) {
        ProductFrom<Source> part = p;
        part.m -= row;
        part.n = count;
        part.k = Min(kDepth, p.k - term);
        part.a += (row * p.a_row_stride) + term;
        part.b += (column * p.b_column_stride) + (term * Source::kSize);
        part.c += (row * p.c_row_stride) + (column * p.c_column_stride);
        part.accumulate |= term > 0;
        DotTiles<Source, Rows>(part, siblings, lines, apart,
                               lookahead.After(term * kElementBytes<Source>));
      }
    }
  };
  // Further rows find the lines in the nearest cache.
  const int64_t line_bytes = p.k * kElementBytes<Source> * siblings.count;
  const int64_t at_a_time =
      p.m <= Rows && p.k <= kDepth ? p.n : 1 + (kBytesForMoreRows / line_bytes);
  const int64_t done = InStreams<kDotColumns<Rows>>(p.n, [&](int64_t first, int64_t apart) {
    for (int64_t line = 0; line < apart; line += at_a_time)
      multiply(first + line, Min(at_a_time, apart - line), apart, kDotColumns<Rows>);
  });
  if (done < p.n) multiply(done, 1, 1, p.n - done);
}

}  // namespace keel::library::simd::KEEL_ISA
