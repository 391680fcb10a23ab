// The inner loop of large products, for one instruction set: see vector.h. A few rows of a stay in
// the nearest cache while the panels of b stream by. The last panels fetch the next rows: sooner,
// those would leave that cache again.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/tiles.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

inline constexpr int kTermsInRound = 8;

// What a strip can assume. Only those of whole tiles, where the time goes, come in all kinds.
enum class Strip : uint8_t { kAny, kPacked, kPackedAndFetching };

// What one tile fetches of the upcoming rows.
struct Fetches {
  KEEL_INLINE Fetches(Upcoming& upcoming, int64_t terms) : first(&upcoming) {
    if (upcoming.rows <= 0) return;
    first = upcoming.data + upcoming.fetched_bytes;
    stride = upcoming.stride;
    upcoming.fetched_bytes += kLineBytes;
    if (upcoming.fetched_bytes < upcoming.row_bytes) return;
    upcoming.fetched_bytes = 0;
    upcoming.rows -= terms / kTermsInRound;
    if (upcoming.rows > 0) upcoming.data += terms / kTermsInRound * stride;
  }
  Fetches() = default;

  const void* first = nullptr;
  uintptr_t stride = 0;
  uintptr_t done = 0;
};

// Adds `terms` of the rows at `a`, fetches as many at `next`, and moves `b` on.
template <Strip Form, typename AnyTile, typename T, int Rows>
KEEL_INLINE void AddTerms(AnyTile& tile, const T* (&a)[Rows], const T* next, const T*& b,
                          int64_t b_stride, int64_t terms, Fetches& fetches) {
  // Measured with rows of one cache line only.
  constexpr bool kFetchesPanel = Form != Strip::kAny && kPanelWidth<T> * sizeof(T) == kLineBytes;
  const auto add = [&]<int Count>(Constant<Count>) __attribute__((always_inline)) {
    KEEL_UNROLL
    for (int t = 0; t < Count; ++t, b += Form == Strip::kAny ? b_stride : kPanelWidth<T>) {
      if constexpr (kFetchesPanel) Prefetch(b, kTermsInRound * kLineBytes);
      tile.Add([&](int i) { return a[i][t]; }, b);
    }
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) a[i] = Recomputed(a[i] + Count);
  };
  for (; terms >= kTermsInRound; terms -= kTermsInRound, next += kTermsInRound) {
    __builtin_prefetch(next);
    if constexpr (Form == Strip::kPackedAndFetching) {
      Prefetch(fetches.first, fetches.done);
      fetches.done += fetches.stride;
    }
    add(Constant<kTermsInRound>());
  }
#pragma GCC unroll 1
  for (; terms > 0; --terms) add(Constant<1>());
}

// Which row a strip fetches while so many columns are left, counted from its first.
template <int Rows, typename T>
KEEL_INLINE int64_t RowToFetch(uint64_t columns) {
  const uint64_t later = (columns - 1) / kPanelWidth<T>;
  return later < kTileRows ? Rows + kTileRows - 1 - later : 0;
}

// Rows from `row` on, times the panels that hold the columns from `first` to `end`.
template <Terms Kind, int Rows, int Vectors, Strip Form, typename T>
[[gnu::noinline]] void MultiplyStrip(const PanelProduct<T>& p, int64_t row, int64_t first,
                                     int64_t end) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  // Compilers keep nothing from memory in a register across the multiplications.
  const int64_t b_step = p.b.row_stride;
  const int64_t a_step = p.a_row_stride;
  const int64_t c_step = p.c_row_stride;
  const int64_t terms = p.k;
  const int64_t last_row = p.m + p.further_rows - 1 - row;
  const T* const corner = p.a + (row * a_step);
  const T* panel = p.b.data + (first / kWidth * p.b.panel_stride);
  T* c = p.c + (row * c_step) + first;
  for (int64_t left = end - first; left > 0;
       left -= kWidth, c += kWidth, panel += p.b.panel_stride) {
    Tile<T, Rows, Vectors, Kind> tile(RowsFrom(c, c_step));
    const T* a[Rows] = {Recomputed(corner)};
    KEEL_UNROLL
    for (int i = 1; i < Rows; ++i) a[i] = a[i - 1] + a_step;
    const T* b = panel;
    Fetches fetches = Form == Strip::kPackedAndFetching ? Fetches(*p.upcoming, terms) : Fetches();
    AddTerms<Form>(tile, a, corner + (Min(RowToFetch<Rows, T>(left), last_row) * a_step), b, b_step,
                   terms, fetches);
    tile.Write(RowsFrom(Recomputed(c), c_step), Min(kWidth, left), p.accumulate);
  }
}

template <Terms Kind, int Rows, int Vectors, Strip Form, typename T>
[[gnu::noinline]] void MultiplyStrip(const IndirectProduct<T>& p, int64_t row, int64_t first,
                                     int64_t end) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const int64_t b_step = p.b.row_stride;
  T* sums[Rows];
  KEEL_UNROLL
  for (int i = 0; i < Rows; ++i) sums[i] = p.c[row + i] + p.c_offset;
  const int64_t last_row = p.m - 1 - row;
  const T* panel = p.b.data + (first / kWidth * p.b.panel_stride);
  for (int64_t column = first; column < end; column += kWidth, panel += p.b.panel_stride) {
    const auto target = [&](int i) { return sums[i] + column; };
    Tile<T, Rows, Vectors, Kind> tile(target);
    const int64_t fetched = Min(RowToFetch<Rows, T>(end - column), last_row);
    const T* b = panel;
    const T* const* runs = p.a + row;
    Fetches fetches =
        Form == Strip::kPackedAndFetching ? Fetches(*p.upcoming, p.runs * p.run_length) : Fetches();
    for (int64_t run = p.runs; run > 0; --run, runs += p.m) {
      const T* a[Rows];
      KEEL_UNROLL
      for (int i = 0; i < Rows; ++i) a[i] = runs[i];
      AddTerms<Form>(tile, a, runs[fetched], b, b_step, p.run_length, fetches);
    }
    tile.Write(target, Min(kWidth, end - column), p.accumulate);
  }
}

template <Terms Kind, int Rows, int Vectors, template <typename> typename AnyProduct, typename T>
KEEL_INLINE void MultiplyBestStrip(const AnyProduct<T>& p, int64_t row, int64_t first,
                                   int64_t end) {
  if constexpr (Rows == kTileRows && Vectors == kTileVectors) {
    if (p.b.row_stride == kPanelWidth<T>) {
      return p.upcoming->rows > 0
                 ? MultiplyStrip<Kind, Rows, Vectors, Strip::kPackedAndFetching>(p, row, first, end)
                 : MultiplyStrip<Kind, Rows, Vectors, Strip::kPacked>(p, row, first, end);
    }
  }
  MultiplyStrip<Kind, Rows, Vectors, Strip::kAny>(p, row, first, end);
}

template <Terms Kind, int Rows, int Vectors = kTileVectors, template <typename> typename AnyProduct,
          typename T>
KEEL_INLINE void MultiplyFrom(const AnyProduct<T>& p, int64_t row, int64_t first) {
  const int64_t rest = (p.n - first) % kPanelWidth<T>;
  const int64_t end = rest > (Vectors - 1) * kLanes<T> ? p.n : p.n - rest;
  if (first < end) MultiplyBestStrip<Kind, Rows, Vectors>(p, row, first, end);
  if constexpr (Vectors > 1) {
    if (end < p.n) MultiplyFrom<Kind, Rows, Vectors - 1>(p, row, end);
  }
}

template <Terms Kind, int Rows = kTileRows, typename AnyProduct>
KEEL_INLINE void MultiplyStripsFrom(const AnyProduct& p, int64_t row) {
  for (; RowsOfNextTile(p.m - row) == Rows; row += Rows) MultiplyFrom<Kind, Rows>(p, row, 0);
  if constexpr (Rows > 1) {
    if (row < p.m) MultiplyStripsFrom<Kind, Rows - 1>(p, row);
  }
}

template <Terms Kind, typename AnyProduct>
void MultiplyStrips(const AnyProduct& p) {
  MultiplyStripsFrom<Kind>(p, 0);
}

}  // namespace keel::library::simd::KEEL_ISA
