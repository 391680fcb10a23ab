// Products of few rows, which would wait for b, for one instruction set: see vector.h. A slice of a
// panel stays in the nearest cache while all rows go by, and the next slice comes meanwhile. Each
// sum goes on where the last slice left it, so it has the bits of strips.h.
#pragma once

#include <cstdint>

#include "library/simd/fetches.h"
#include "library/simd/kernels.h"
#include "library/simd/tiles.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

template <typename T>
struct Slice {
  const T* const* a;  // The rows of its run.
  int64_t first;      // Within the run.
  int64_t terms;
  const T* b;
  int64_t column;
  bool starts_sums, ends_sums;
};

// In round i, a strip fetches row i of the next one's part of a, and of its own results.
template <int Rows, typename T>
KEEL_INLINE void FetchRow(const SlicedProduct<T>& p, const Slice<T>& slice, int64_t row,
                          int64_t i) {
  const int64_t next = row + Rows + i;
  const T* terms = slice.first + (next < p.m ? slice.a[next] : slice.a[i] + slice.terms);
  KEEL_UNROLL
  for (int j = 0; j < kLinesInPanelRow; ++j) Prefetch(terms, j * kLineBytes);
  if (slice.ends_sums && i < Rows)
    Tile<T, 1, kTileVectors>::Fetch(RowsFrom(p.c[row + i] + slice.column, 0));
}

// The first strip of a slice also packs it.
template <int Rows, bool Packs, typename T, typename Fetches>
[[gnu::noinline]] void MultiplySliceStrip(const SlicedProduct<T>& p, const Slice<T>& slice,
                                          int64_t row, Fetches& upcoming) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const auto paused = RowsFrom(p.scratch + ((kMostSliceTerms + row) * kWidth), kWidth);
  Tile<T, Rows, kTileVectors> tile;
  if (!slice.starts_sums) tile.Resume(paused);
  const T* a[Rows];
  KEEL_UNROLL
  for (int i = 0; i < Rows; ++i) a[i] = slice.a[row + i];
  const int64_t stride = p.b.row_stride;
  const T* source = slice.b;
  T* panel = p.scratch;
  int64_t at = slice.first;
  const auto add = [&](int t) __attribute__((always_inline)) {
    Vector<T> right[kTileVectors];
    KEEL_UNROLL
    for (int j = 0; j < kTileVectors; ++j) {
      right[j] = Load((Packs ? source : panel) + (j * kLanes<T>));
      if constexpr (Packs) Store(panel + (j * kLanes<T>), right[j]);
    }
    tile.Add([&](int i) { return a[i][at + t]; }, right);
    if constexpr (Packs) source = Recomputed(source + stride);
    panel += kWidth;
  };
  Fetches fetches = upcoming;
  const int64_t end = at + slice.terms;
  for (int64_t round = 0; at + kTermsInRound <= end; at = Recomputed(at + kTermsInRound), ++round) {
    if (round < kTileRows) FetchRow<Rows>(p, slice, row, round);
    KEEL_UNROLL
    for (int t = 0; t < kTermsInRound; ++t) {
      fetches.Advance(t);
      add(t);
    }
  }
#pragma GCC unroll 1
  for (; at < end; ++at) add(0);
  upcoming = fetches;
  if (!slice.ends_sums) return tile.Pause(paused);
  tile.Write([&](int i) { return p.c[row + i] + slice.column; }, kWidth, p.accumulate);
}

// After a whole strip, at least half of one is left.
template <int Rows = kTileRows, typename T, typename Fetches>
KEEL_INLINE void MultiplySliceFrom(const SlicedProduct<T>& p, const Slice<T>& slice, int64_t row,
                                   Fetches& upcoming) {
  for (; RowsOfNextTile(p.m - row) == Rows; row += Rows)
    MultiplySliceStrip<Rows, false>(p, slice, row, upcoming);
  if constexpr (Rows > kTileRows / 2) {
    if (row < p.m) MultiplySliceFrom<Rows - 1>(p, slice, row, upcoming);
  }
}

// Deep slices pause the sums less often, and shallow ones wait less for the first.
template <typename T>
KEEL_INLINE int64_t TermsInSlice(const SlicedProduct<T>& p) {
  const int64_t most = kMostSliceTerms / 4 * (p.m >= 96 ? 4 : (p.m >= 48 ? 3 : 2));
  const int64_t rounds = DivideUp(p.run_length, kTermsInRound);
  return DivideUp(rounds, DivideUp(p.run_length, most)) * kTermsInRound;
}

template <typename T, typename Fetches>
KEEL_INLINE void MultiplySlices(const SlicedProduct<T>& p, Fetches upcoming) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const int64_t step = TermsInSlice(p);
  const T* panel = p.b.data;
  for (int64_t column = 0; column < p.n; column += kWidth, panel += p.b.panel_stride) {
    const T* b = panel;
    for (int64_t run = 0; run < p.runs; ++run) {
      for (int64_t first = 0; first < p.run_length; first += step) {
        const int64_t terms = Min(step, p.run_length - first);
        const bool is_first = run == 0 && first == 0;
        const bool is_last = run + 1 == p.runs && first + terms == p.run_length;
        const Slice<T> slice = {p.a + (run * p.m), first, terms, b, column, is_first, is_last};
        if (!is_last) {
          b += terms * p.b.row_stride;
          upcoming.Aim(b, p.b.row_stride * sizeof(T));
        } else if (column + kWidth < p.n) {
          upcoming.Aim(panel + p.b.panel_stride, p.b.row_stride * sizeof(T));
        } else {
          p.upcoming.rows > 0 ? upcoming.Aim(p.upcoming.data, p.upcoming.stride)
                              : upcoming.Aim(p.scratch, 0);
        }
        MultiplySliceStrip<kTileRows, true>(p, slice, 0, upcoming);
        MultiplySliceFrom(p, slice, kTileRows, upcoming);
      }
    }
  }
}

template <typename T>
void MultiplyInSlices(const SlicedProduct<T>& p) {
  const int64_t strips = DivideUp(p.m, kTileRows);
  strips < kTermsInRound ? MultiplySlices(p, PacedFetches<2>(strips))
                         : MultiplySlices(p, PacedFetches<1>(strips));
}

}  // namespace keel::library::simd::KEEL_ISA
