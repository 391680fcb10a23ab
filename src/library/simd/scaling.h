// Products of few rows whose right operand lies by rows, for one instruction set: see vector.h. A
// tile of b stays in the registers while the sums, which are in a near cache, go by. So b is
// read once, in the order of memory.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/streams.h"
#include "library/simd/tiles.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// Adds `Count` rows of b that are `apart`, each times its factor, to the columns of c from `first`
// on, as far as whole steps reach.
template <typename Source, int Count, int Vectors, typename T, typename Right>
KEEL_INLINE int64_t AddScaledRows(const Product<T, Right>& p, int64_t term, int64_t apart,
                                  Lookahead lookahead, int64_t first) {
  constexpr int64_t kStep = Vectors * kLanes<T>;
  const int64_t b_step = apart * p.b_row_stride;
  const int64_t a_step = p.a_row_stride;
  const int64_t c_step = p.c_row_stride;
  const int64_t rows = p.m;
  const int64_t last = p.n - kStep;
  const int64_t factor_step = apart * p.a_column_stride;
  const T* const factors = p.a + (term * p.a_column_stride);
  T* const sums = p.c;
  const Right* b = p.b + (term * p.b_row_stride) + (first * Source::kSize);
  constexpr int64_t kBytes = kElementBytes<Source>;
  constexpr int kLines = ((kStep * kBytes) + kLineBytes - 1) / kLineBytes;
  for (; first <= last; first += kStep, b += kStep * Source::kSize) {
    if (first * kBytes % kLineBytes == 0) {
      const int64_t ahead = lookahead.From(first * kBytes);
      KEEL_UNROLL
      for (int i = 0; i < Count * kLines; ++i)
        Prefetch(b + (i / kLines * b_step), ahead + (i % kLines * kLineBytes));
    }
    Vector<T> right[Count][Vectors];
    KEEL_UNROLL
    for (int i = 0; i < Count * Vectors; ++i)
      right[i / Vectors][i % Vectors] =
          Source::Read(b + (i / Vectors * b_step) + (i % Vectors * kLanes<T> * Source::kSize));
    const T* a = factors;
    T* c = sums + first;
#pragma GCC unroll 1
    for (int64_t left = rows; left > 0; --left, a += a_step, c += c_step) {
      Vector<T> sum[Vectors];
      KEEL_UNROLL
      for (int j = 0; j < Vectors; ++j) sum[j] = Load(c + (j * kLanes<T>));
      KEEL_UNROLL
      for (int k = 0; k < Count; ++k) {
        const Vector<T> factor = Splat(a[k * factor_step]);
        KEEL_UNROLL
        for (int j = 0; j < Vectors; ++j) AddProduct<T>(sum[j], factor, right[k][j]);
      }
      KEEL_UNROLL
      for (int j = 0; j < Vectors; ++j) Store(c + (j * kLanes<T>), sum[j]);
    }
  }
  return first;
}

template <typename Source>
inline constexpr int kVectorsInLine =
    kLineBytes / kLanes<typename Source::Real> / kElementBytes<Source>;

// The same for one row of c, whose factors can stay in registers, a cache line at a time.
template <typename Source, int Count, typename T, typename Right>
KEEL_INLINE int64_t AddScaledRowsToOne(const Product<T, Right>& p, int64_t term, int64_t apart,
                                       Lookahead lookahead) {
  constexpr int kVectors = kVectorsInLine<Source>;
  constexpr int64_t kStep = kVectors * kLanes<T>;
  const int64_t b_step = apart * p.b_row_stride;
  const int64_t whole = p.n - (p.n % kStep);
  const Right* b = p.b + (term * p.b_row_stride);
  Vector<T> factors[Count];
  KEEL_UNROLL
  for (int k = 0; k < Count; ++k) factors[k] = Splat(p.a[(term + (k * apart)) * p.a_column_stride]);
  T* c = p.c;
  for (int64_t first = 0; first < whole; first += kStep, c += kStep, b += kStep * Source::kSize) {
    const int64_t ahead = lookahead.From(first * kElementBytes<Source>);
    Vector<T> sum[kVectors];
    KEEL_UNROLL
    for (int j = 0; j < kVectors; ++j) sum[j] = Load(c + (j * kLanes<T>));
    KEEL_UNROLL
    for (int k = 0; k < Count; ++k) {
      Prefetch(b + (k * b_step), ahead);
      KEEL_UNROLL
      for (int j = 0; j < kVectors; ++j)
        AddProduct<T>(sum[j], factors[k],
                      Source::Read(b + (k * b_step) + (j * kLanes<T> * Source::kSize)));
    }
    KEEL_UNROLL
    for (int j = 0; j < kVectors; ++j) Store(c + (j * kLanes<T>), sum[j]);
  }
  return whole;
}

template <typename Source, int Count, typename T, typename Right>
KEEL_INLINE void AddWholeRows(const Product<T, Right>& p, int64_t term, int64_t apart,
                              Lookahead lookahead) {
  int64_t done = 0;
  if constexpr (kVectorsInLine<Source> >= 2 && kVectorsInLine<Source> <= 8) {
    if (p.m == 1) done = AddScaledRowsToOne<Source, Count>(p, term, apart, lookahead);
  }
  if (done < p.n)
    done = AddScaledRows<Source, Count, kTileVectors>(p, term, apart, lookahead, done);
  if (done < p.n) AddScaledRows<Source, Count, 1>(p, term, apart, lookahead, done);
}

template <typename Source, int Count>
KEEL_INLINE void AddToSiblings(const ProductFrom<Source>& p, const Siblings& siblings, int64_t term,
                               int64_t apart, Lookahead lookahead) {
  for (int64_t i = 0; i < siblings.count; ++i) {
    AddWholeRows<Source, Count>(Sibling(p, siblings, i), term, apart,
                                lookahead.After(i * siblings.b_stride * sizeof(*p.b)));
  }
}

template <typename Source>
void MultiplyByScaling(const ProductFrom<Source>& p, const Siblings& siblings) {
  const auto lookahead = Lookahead::Of<Source>(p.n, p.b_row_stride, siblings);
  int64_t done =
      InStreams<kStreams>(p.k, [&](int64_t first, int64_t apart) __attribute__((always_inline)) {
        for (int64_t term = first; term < first + apart; ++term)
          AddToSiblings<Source, kStreams>(p, siblings, term, apart, lookahead);
      });
  for (; done < p.k; ++done) AddToSiblings<Source, 1>(p, siblings, done, 0, lookahead);
}

}  // namespace keel::library::simd::KEEL_ISA
