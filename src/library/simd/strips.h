// The inner loop of large products, for one instruction set: see vector.h. A few rows of a stay in
// the nearest cache while the panels of b stream by. The last panels fetch the next rows: sooner,
// those would leave that cache again.
#pragma once

#include <cstdint>

#include "library/simd/fetches.h"
#include "library/simd/kernels.h"
#include "library/simd/packing.h"
#include "library/simd/tiles.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// How many rows of a each of a strip's last tiles fetches. A block has only a few wide panels.
inline constexpr int kRowsAtOnce = kIsWide ? 2 : 1;
inline constexpr int kFetchingPanels = kTileRows / kRowsAtOnce;

// What a strip can assume, or does besides. Only those of whole tiles, where the time goes, come in
// all kinds.
enum class Strip : uint8_t { kAny, kPacked, kPackedAndFetching, kPackedAndCopying, kPacking };

template <Strip Form>
inline constexpr bool kHasWideRounds = kIsWide && Form != Strip::kAny && Form != Strip::kPacking;

// The row of a that one tile copies.
template <typename T>
struct RowCopy {
  const T* source = nullptr;
  T* target = nullptr;

  template <int Count>
  KEEL_INLINE void Advance() {
    if constexpr (Count > 1) Prefetch(target, 16 * kLineBytes);
    constexpr int kAtOnce = Count < kLanes<T> ? Count : kLanes<T>;
    KEEL_UNROLL
    for (int t = 0; t < Count; t += kAtOnce) Store(target + t, Load<T, kAtOnce>(source + t));
    source += Count;
    target += Count;
  }
};

// Adds `terms` of the rows at `a`, fetches as many at each `row_to_fetch(i)`, and moves `b` on.
template <Strip Form, typename AnyTile, typename T, int Rows, typename Row>
KEEL_INLINE void AddTerms(AnyTile& tile, const T* (&a)[Rows], Row row_to_fetch, const T*& b,
                          int64_t b_stride, int64_t terms, UpcomingFetches& fetches,
                          RowCopy<T> copy = {}) {
  // Measured with rows of one cache line only.
  constexpr bool kFetchesPanel = Form != Strip::kAny && kPanelWidth<T> * sizeof(T) == kLineBytes;
  const auto add = [&]<int Count>(Constant<Count>) __attribute__((always_inline)) {
    if constexpr (Form == Strip::kPackedAndCopying) copy.template Advance<Count>();
    KEEL_UNROLL
    for (int t = 0; t < Count; ++t, b += Form == Strip::kAny ? b_stride : kPanelWidth<T>) {
      if constexpr (kFetchesPanel) Prefetch(b, kTermsInRound * kLineBytes);
      tile.Add([&](int i) { return a[i][t]; }, b);
    }
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) a[i] = Recomputed(a[i] + Count);
  };
  const T* const next = row_to_fetch(0);
  const uintptr_t gap = reinterpret_cast<uintptr_t>(row_to_fetch(kRowsAtOnce - 1)) -
                        reinterpret_cast<uintptr_t>(next);
  // Where rows are a multiple of a page apart, a fetch in step with the loads measured slower. So
  // it starts further on, and wraps around.
  const T* const end = next + terms;
  const T* fetched = next + (terms / 4);
  for (; terms >= kTermsInRound; terms -= kTermsInRound) {
    __builtin_prefetch(fetched);
    if constexpr (kRowsAtOnce > 1) Prefetch(fetched, gap);
    fetched = end - fetched > kTermsInRound ? fetched + kTermsInRound : next;
    if constexpr (Form == Strip::kPackedAndFetching) fetches.Advance(0);
    add(Constant<kTermsInRound>());
  }
#pragma GCC unroll 1
  for (; terms > 0; --terms) add(Constant<1>());
}

// As AddTerms, for packed wide panels. Their multiplications fill both ports that can take them,
// so that other instructions cost time: all rows share one index.
template <Strip Form, typename AnyTile, typename T, int Rows, typename Row, typename Sums>
KEEL_INLINE void AddWideTerms(AnyTile& tile, const T* (&a)[Rows], Row row_to_fetch, const T*& b,
                              int64_t terms, UpcomingFetches& fetches, Sums& sums) {
  const T* const next[] = {row_to_fetch(0), row_to_fetch(1)};
  int64_t at = 0;
  const auto add_round = [&]() __attribute__((always_inline)) {
    __builtin_prefetch(next[0] + at);
    __builtin_prefetch(next[1] + at);
    KEEL_UNROLL
    for (int t = 0; t < kTermsInRound; ++t, b += kPanelWidth<T>) {
      if constexpr (Form == Strip::kPackedAndFetching) fetches.Advance(t);
      tile.Add([&](int i) { return a[i][at + t]; }, b);
    }
    at = Recomputed(at + kTermsInRound);
  };
  const int64_t in_rounds = terms - (terms % kTermsInRound);
  while (at < in_rounds && !sums.is_done()) {
    sums.Advance();
    add_round();
  }
  while (at < in_rounds) add_round();
#pragma GCC unroll 1
  for (; at < terms; ++at, b += kPanelWidth<T>) tile.Add([&](int i) { return a[i][at]; }, b);
}

// As AddTerms, with the rows of b read at `source` and copied to `panel`. It fetches the next
// panel's piece of each row, if there is one, and for the first panel the rows ahead.
template <typename AnyTile, typename T, int Rows>
KEEL_INLINE void AddAndPackTerms(AnyTile& tile, const T* (&a)[Rows], const T*& source,
                                 int64_t stride, T*& panel, int64_t terms, bool is_last) {
  constexpr int kRowBytes = kPanelWidth<T> * sizeof(T);
  const uintptr_t below = kLinesInFlight * stride * sizeof(T);
  const uintptr_t beside = (is_last ? below : kRowBytes) + kLineBytes - 1;
  const auto add = [&]<int Count>(Constant<Count>) __attribute__((always_inline)) {
    KEEL_UNROLL
    for (int t = 0; t < Count; ++t, source = Recomputed(source + stride), panel += kPanelWidth<T>) {
      Vector<T> right[kTileVectors];
      KEEL_UNROLL
      for (int j = 0; j < kTileVectors; ++j) {
        if (j * kVectorBytes % kLineBytes == 0) {
          Prefetch(source + (j * kLanes<T>), beside);
          Prefetch(source + (j * kLanes<T>), below);
          Prefetch(panel + (j * kLanes<T>), kTermsInRound * kRowBytes);
        }
        right[j] = Load(source + (j * kLanes<T>));
        Store(panel + (j * kLanes<T>), right[j]);
      }
      tile.Add([&](int i) { return a[i][t]; }, right);
    }
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) a[i] = Recomputed(a[i] + Count);
  };
  constexpr int kAtOnce = kTermsInRound / 2;
  for (; terms >= kAtOnce; terms -= kAtOnce) add(Constant<kAtOnce>());
#pragma GCC unroll 1
  for (; terms > 0; --terms) add(Constant<1>());
}

// Without wide rounds, it fetches all places of a tile's sums at once.
template <Strip Form, typename T, int Rows, int Vectors, typename Target>
KEEL_INLINE auto StartToFetch(Target target, int64_t rounds) {
  if constexpr (kHasWideRounds<Form>) {
    return SumFetches<T, Rows, Vectors, Target>(target, rounds);
  } else {
    Tile<T, Rows, Vectors>::Fetch(target);
    return nullptr;
  }
}

// From which row on a strip fetches while so many columns are left, counted from its first.
template <int Rows, typename T>
KEEL_INLINE int64_t RowToFetch(uint64_t columns) {
  const uint64_t later = (columns - 1) / kPanelWidth<T>;
  return later < kFetchingPanels ? Rows + kTileRows - (kRowsAtOnce * (later + 1)) : 0;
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
    Tile<T, Rows, Vectors, Kind> tile;
    [[maybe_unused]] auto sums =
        StartToFetch<Form, T, Rows, Vectors>(RowsFrom(c, c_step), terms / kTermsInRound);
    const T* a[Rows] = {Recomputed(corner)};
    KEEL_UNROLL
    for (int i = 1; i < Rows; ++i) a[i] = a[i - 1] + a_step;
    if constexpr (Form == Strip::kPacking) {
      const T* source = p.unpacked.source + (end - left);
      T* copy = p.unpacked.panels + (panel - p.b.data);
      AddAndPackTerms(tile, a, source, p.unpacked.row_stride, copy, terms, left <= kWidth);
    } else {
      const T* b = panel;
      UpcomingFetches fetches;
      if constexpr (Form == Strip::kPackedAndFetching) fetches = {*p.upcoming, terms};
      const int64_t fetched = RowToFetch<Rows, T>(left);
      RowCopy<T> copy;
      if constexpr (Form == Strip::kPackedAndCopying) {
        const int64_t i = fetched % Rows;
        copy = {corner + (i * a_step), p.copy_of_a.data + ((row + i) * p.copy_of_a.stride)};
      }
      const auto next = [&](int i) { return corner + (Min(fetched + i, last_row) * a_step); };
      if constexpr (kHasWideRounds<Form>) {
        AddWideTerms<Form>(tile, a, next, b, terms, fetches, sums);
      } else {
        AddTerms<Form>(tile, a, next, b, b_step, terms, fetches, copy);
      }
    }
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
    Tile<T, Rows, Vectors, Kind> tile;
    [[maybe_unused]] auto places =
        StartToFetch<Form, T, Rows, Vectors>(target, p.runs * (p.run_length / kTermsInRound));
    const int64_t fetched = RowToFetch<Rows, T>(end - column);
    const T* b = Form == Strip::kPacking ? p.unpacked.source + column : panel;
    T* copy = Form == Strip::kPacking ? p.unpacked.panels + (panel - p.b.data) : nullptr;
    const T* const* runs = p.a + row;
    UpcomingFetches fetches;
    if constexpr (Form == Strip::kPackedAndFetching) fetches = {*p.upcoming, p.runs * p.run_length};
    for (int64_t run = p.runs; run > 0; --run, runs += p.m) {
      const T* a[Rows];
      KEEL_UNROLL
      for (int i = 0; i < Rows; ++i) a[i] = runs[i];
      [[maybe_unused]] const auto next = [&](int i) { return runs[Min(fetched + i, last_row)]; };
      if constexpr (Form == Strip::kPacking) {
        AddAndPackTerms(tile, a, b, p.unpacked.row_stride, copy, p.run_length,
                        end - column <= kWidth);
      } else if constexpr (kHasWideRounds<Form>) {
        AddWideTerms<Form>(tile, a, next, b, p.run_length, fetches, places);
      } else {
        AddTerms<Form>(tile, a, next, b, b_step, p.run_length, fetches);
      }
    }
    tile.Write(target, Min(kWidth, end - column), p.accumulate);
  }
}

template <Terms Kind, int Rows, int Vectors, template <typename> typename AnyProduct, typename T>
KEEL_INLINE void MultiplyBestStrip(const AnyProduct<T>& p, int64_t row, int64_t first,
                                   int64_t end) {
  if constexpr (2 * Rows >= kTileRows && Vectors == kTileVectors) {
    if (p.b.row_stride == kPanelWidth<T>) {
      if constexpr (Rows == kTileRows) {
        if (p.upcoming->rows <= 0)
          return MultiplyStrip<Kind, Rows, Vectors, Strip::kPacked>(p, row, first, end);
      }
      return MultiplyStrip<Kind, Rows, Vectors, Strip::kPackedAndFetching>(p, row, first, end);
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

template <typename T>
KEEL_INLINE int64_t TermsOf(const PanelProduct<T>& p) {
  return p.k;
}

template <typename T>
KEEL_INLINE int64_t TermsOf(const IndirectProduct<T>& p) {
  return p.runs * p.run_length;
}

// Packs b, and returns how many rows of the product that has finished.
template <template <typename> typename AnyProduct, typename T>
KEEL_INLINE int64_t PackWithFirstStrip(const AnyProduct<T>& p) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const bool has_strip = RowsOfNextTile(p.m) == kTileRows;
  const int64_t whole = has_strip ? p.n / kWidth * kWidth : 0;
  const auto [source, stride, panels] = p.unpacked;
  if (whole > 0)
    MultiplyStrip<Terms::kWhole, kTileRows, kTileVectors, Strip::kPacking>(p, 0, 0, whole);
  if (whole < p.n) {
    PackPanels<T>(source + whole, stride, TermsOf(p), p.n - whole,
                  {panels + (whole / kWidth * p.b.panel_stride), p.b.row_stride, p.b.panel_stride});
    if (has_strip) MultiplyFrom<Terms::kWhole, kTileRows>(p, 0, whole);
  }
  return has_strip ? kTileRows : 0;
}

template <typename T>
KEEL_INLINE void CopyRows(const PanelProduct<T>& p, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) {
    __builtin_memcpy(p.copy_of_a.data + (i * p.copy_of_a.stride), p.a + (i * p.a_row_stride),
                     p.k * sizeof(T));
  }
}

// Copies all of a, and returns how many rows of the product are finished then. Of a whole strip,
// each of the last panels takes one row, if a block has that many.
template <typename T>
KEEL_INLINE int64_t CopyWithStrips(const PanelProduct<T>& p, int64_t row) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  CopyRows(p, 0, row);
  if constexpr (kRowsAtOnce == 1) {
    if (p.n % kWidth == 0 && p.n >= kTileRows * kWidth && p.b.row_stride == kWidth) {
      for (; RowsOfNextTile(p.m - row) == kTileRows; row += kTileRows)
        MultiplyStrip<Terms::kWhole, kTileRows, kTileVectors, Strip::kPackedAndCopying>(p, row, 0,
                                                                                        p.n);
    }
  }
  CopyRows(p, row, p.m);
  return row;
}

template <Terms Kind, typename AnyProduct>
void MultiplyStrips(const AnyProduct& p) {
  int64_t row = 0;
  if constexpr (Kind == Terms::kWhole) {
    if (p.unpacked.source != nullptr) row = PackWithFirstStrip(p);
    if constexpr (requires { p.copy_of_a; }) {
      if (p.copy_of_a.data != nullptr) row = CopyWithStrips(p, row);
    }
  }
  MultiplyStripsFrom<Kind>(p, row);
}

}  // namespace keel::library::simd::KEEL_ISA
