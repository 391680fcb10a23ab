// Products of few rows, for one instruction set: see vector.h. A tile of b stays in the registers
// while the sums, which are in the nearest cache, go by. So b is read once, in the order of memory.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/tiles.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// How far to prefetch in a stream of rows of which only a part is read. The hardware foresees no
// jump from one to the next.
class Lookahead {
 public:
  KEEL_INLINE Lookahead(int64_t row_bytes, int64_t stride)
      : last_within_(row_bytes - kBytes),
        across_(row_bytes > kBytes ? stride - last_within_ : stride * (kBytes / row_bytes)) {}

  KEEL_INLINE int64_t From(int64_t byte) const { return byte < last_within_ ? kBytes : across_; }

 private:
  static constexpr int64_t kBytes = 512;

  int64_t last_within_;
  int64_t across_;
};

// Adds `Count` rows of b that are `apart`, each times its factor, to the columns of c from `first`
// on, as far as whole steps reach. An element of b is `Size` of Right.
template <auto Read, int Size, int Count, int Vectors, typename T, typename Right>
KEEL_INLINE int64_t AddScaledRows(const Product<T, Right>& p, int64_t term, int64_t apart,
                                  Lookahead lookahead, int64_t first) {
  constexpr int64_t kStep = Vectors * kLanes<T>;
  const int64_t b_step = apart * p.b_row_stride;
  const int64_t a_step = p.a_row_stride;
  const int64_t c_step = p.c_row_stride;
  const int64_t rows = p.m;
  const int64_t last = p.n - kStep;
  const T* const factors = p.a + term;
  T* const sums = p.c;
  const Right* b = p.b + (term * p.b_row_stride) + (first * Size);
  constexpr int64_t kBytes = Size * sizeof(Right);
  constexpr int kLines = ((kStep * kBytes) + kLineBytes - 1) / kLineBytes;
  const bool has_gaps = p.n * Size < p.b_row_stride;
  for (; first <= last; first += kStep, b += kStep * Size) {
    if (has_gaps && first * kBytes % kLineBytes == 0) {
      const int64_t ahead = lookahead.From(first * kBytes);
      KEEL_UNROLL
      for (int i = 0; i < Count * kLines; ++i)
        Prefetch(b + (i / kLines * b_step), ahead + (i % kLines * kLineBytes));
    }
    Vector<T> right[Count][Vectors];
    KEEL_UNROLL
    for (int i = 0; i < Count * Vectors; ++i)
      right[i / Vectors][i % Vectors] =
          Read(b + (i / Vectors * b_step) + (i % Vectors * kLanes<T> * Size));
    const T* a = factors;
    T* c = sums + first;
#pragma GCC unroll 1
    for (int64_t left = rows; left > 0; --left, a += a_step, c += c_step) {
      Vector<T> sum[Vectors];
      KEEL_UNROLL
      for (int j = 0; j < Vectors; ++j) sum[j] = Load(c + (j * kLanes<T>));
      KEEL_UNROLL
      for (int k = 0; k < Count; ++k) {
        const Vector<T> factor = Splat(a[k * apart]);
        KEEL_UNROLL
        for (int j = 0; j < Vectors; ++j) AddProduct<T>(sum[j], factor, right[k][j]);
      }
      KEEL_UNROLL
      for (int j = 0; j < Vectors; ++j) Store(c + (j * kLanes<T>), sum[j]);
    }
  }
  return first;
}

// The same for one row of c, whose factors can stay in registers. That matters where widening b
// takes longer than fetching it.
template <auto Read, int Size, int Count, typename T, typename Right>
KEEL_INLINE int64_t AddScaledRowsToOne(const Product<T, Right>& p, int64_t term, int64_t apart,
                                       Lookahead lookahead) {
  constexpr int kVectors = kLineBytes / kLanes<T> / Size / sizeof(Right);
  constexpr int64_t kStep = kVectors * kLanes<T>;
  const int64_t b_step = apart * p.b_row_stride;
  const int64_t whole = p.n - (p.n % kStep);
  const Right* b = p.b + (term * p.b_row_stride);
  Vector<T> factors[Count];
  KEEL_UNROLL
  for (int k = 0; k < Count; ++k) factors[k] = Splat(p.a[term + (k * apart)]);
  T* c = p.c;
  for (int64_t first = 0; first < whole; first += kStep, c += kStep, b += kStep * Size) {
    const int64_t ahead = lookahead.From(first * Size * sizeof(Right));
    Vector<T> sum[kVectors];
    KEEL_UNROLL
    for (int j = 0; j < kVectors; ++j) sum[j] = Load(c + (j * kLanes<T>));
    KEEL_UNROLL
    for (int k = 0; k < Count; ++k) {
      Prefetch(b + (k * b_step), ahead);
      KEEL_UNROLL
      for (int j = 0; j < kVectors; ++j)
        AddProduct<T>(sum[j], factors[k], Read(b + (k * b_step) + (j * kLanes<T> * Size)));
    }
    KEEL_UNROLL
    for (int j = 0; j < kVectors; ++j) Store(c + (j * kLanes<T>), sum[j]);
  }
  return whole;
}

template <auto Read, int Size, int Count, typename T, typename Right>
KEEL_INLINE void AddWholeRows(const Product<T, Right>& p, int64_t term, int64_t apart,
                              Lookahead lookahead) {
  int64_t done = 0;
  if constexpr (Size * sizeof(Right) == 1 && kVectorBytes > 16) {
    if (p.m == 1) done = AddScaledRowsToOne<Read, Size, Count>(p, term, apart, lookahead);
  }
  if (done < p.n)
    done = AddScaledRows<Read, Size, Count, kTileVectors>(p, term, apart, lookahead, done);
  if (done < p.n) AddScaledRows<Read, Size, Count, 1>(p, term, apart, lookahead, done);
}

template <auto Read, int Size, typename T, typename Right>
void MultiplyByScaling(const Product<T, Right>& p) {
  const Lookahead lookahead(p.n * Size * sizeof(Right), p.b_row_stride * sizeof(Right));
  InStreams<kTileRows>(p.k,
                       [&](auto count, int64_t term, int64_t apart) __attribute__((always_inline)) {
                         AddWholeRows<Read, Size, count.kValue>(p, term, apart, lookahead);
                       });
}

}  // namespace keel::library::simd::KEEL_ISA
