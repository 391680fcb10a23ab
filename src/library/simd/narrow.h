// Products with an operand of few bits, for one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

template <Narrow Type>
inline constexpr int64_t kBytesOf = Type <= Narrow::kF16 ? 2 : 1;
inline constexpr int64_t kLineBytes = 64;

// GCC converts such vectors lane by lane.
template <typename T>
KEEL_INLINE Vector<int32_t> LoadExtended(const void* source) {
  const auto narrow = Load<T, kLanes<float>>(static_cast<const T*>(source));
#if defined(__AVX512F__)
  // The masked forms, because GCC takes the others' undefined operand for a mistake.
  if constexpr (sizeof(T) == 2) {
    return (Vector<int32_t>)_mm512_maskz_cvtepu16_epi32(0xffff, (__m256i)narrow);
  } else {
    return (Vector<int32_t>)(T(-1) < 0 ? _mm512_maskz_cvtepi8_epi32(0xffff, (__m128i)narrow)
                                       : _mm512_maskz_cvtepu8_epi32(0xffff, (__m128i)narrow));
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 2) {
    return (Vector<int32_t>)_mm256_cvtepu16_epi32((__m128i)narrow);
  } else {
    const __m128i low = _mm_cvtsi64_si128((int64_t)narrow);
    return (Vector<int32_t>)(T(-1) < 0 ? _mm256_cvtepi8_epi32(low) : _mm256_cvtepu8_epi32(low));
  }
#else
  return __builtin_convertvector(narrow, Vector<int32_t>);
#endif
}

KEEL_INLINE Vector<float> LoadHalves(const void* source) {
#if defined(__AVX512F__)
  return (Vector<float>)_mm512_maskz_cvtph_ps(
      0xffff, (__m256i)Load<uint16_t, 16>(static_cast<const uint16_t*>(source)));
#elif defined(__F16C__)
  return (Vector<float>)_mm256_cvtph_ps(
      (__m128i)Load<uint16_t, 8>(static_cast<const uint16_t*>(source)));
#else
  const auto bits = (Vector<uint32_t>)LoadExtended<uint16_t>(source);
  const Vector<uint32_t> size = (bits & 0x7fff) << 13;
  const auto finite = (Vector<uint32_t>)((Vector<float>)size * 0x1p112F);
  return (Vector<float>)((size >= 0x0f800000 ? size | 0x7f800000 : finite) | (bits >> 15 << 31));
#endif
}

template <Narrow Type>
KEEL_INLINE Vector<float> LoadWidened(const char* source) {
  if constexpr (Type == Narrow::kBF16) {
    return (Vector<float>)((Vector<uint32_t>)LoadExtended<uint16_t>(source) << 16);
  } else if constexpr (Type == Narrow::kF16) {
    return LoadHalves(source);
  } else {
    Vector<int32_t> whole =
        Type == Narrow::kI8 ? LoadExtended<int8_t>(source) : LoadExtended<uint8_t>(source);
    if constexpr (Type == Narrow::kI4) whole = ((whole & 15) ^ 8) - 8;
    if constexpr (Type == Narrow::kU4) whole &= 15;
    return __builtin_convertvector(whole, Vector<float>);
  }
}

template <Narrow Type>
void Widen(const void* source, int64_t stride, int64_t rows, int64_t columns, float* target,
           int64_t target_stride) {
  constexpr int64_t kBytes = kBytesOf<Type>;
  for (int64_t row = 0; row < rows; ++row, target += target_stride) {
    const char* from = static_cast<const char*>(source) + (row * stride * kBytes);
    int64_t j = 0;
    for (; j + kLanes<float> <= columns; j += kLanes<float>) {
      Prefetch(from + (j * kBytes), kRowsAhead * stride * kBytes);
      Store(target + j, LoadWidened<Type>(from + (j * kBytes)));
    }
    if (j == columns) continue;
    char rest[kLanes<float> * kBytes] = {};
    __builtin_memcpy(rest, from + (j * kBytes), (columns - j) * kBytes);
    StoreFirst(target + j, LoadWidened<Type>(rest), columns - j);
  }
}

// Adds `Terms` rows of b, each times its factor, to each row of c.
template <Narrow Type, int Rows, int Terms>
KEEL_INLINE void AddWidenedRows(const NarrowProduct& p, int64_t term) {
  Vector<float> factors[Rows][Terms];
  KEEL_UNROLL
  for (int i = 0; i < Rows * Terms; ++i)
    factors[i / Terms][i % Terms] =
        Splat(p.a[(i / Terms * p.a_row_stride) + ((term + (i % Terms)) * p.a_column_stride)]);
  const int64_t b_step = p.b_row_stride * kBytesOf<Type>;
  const int64_t c_step = p.c_row_stride;
  const char* b = static_cast<const char*>(p.b) + (term * b_step);
  float* const c = p.c;
  const bool accumulate = p.accumulate || term > 0;
  for (int64_t j = 0, n = p.n; j < n; j += kLanes<float>, b += kLanes<float> * kBytesOf<Type>) {
    if (j * kBytesOf<Type> % kLineBytes == 0) {
      KEEL_UNROLL
      for (int k = 0; k < Terms; ++k) Prefetch(b + (k * b_step), Terms * b_step);
    }
    Vector<float> sums[Rows];
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i)
      sums[i] = accumulate ? Load(c + (i * c_step) + j) : Vector<float>{};
    KEEL_UNROLL
    for (int k = 0; k < Terms; ++k) {
      const Vector<float> right = LoadWidened<Type>(b + (k * b_step));
      KEEL_UNROLL
      for (int i = 0; i < Rows; ++i) sums[i] += factors[i][k] * right;
    }
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) Store(c + (i * c_step) + j, sums[i]);
  }
}

template <Narrow Type, int Rows = kMaxScaledRows>
void ScaleWidened(const NarrowProduct& p) {
  if constexpr (Rows > 1) {
    if (p.m < Rows) return ScaleWidened<Type, Rows - 1>(p);
  }
  constexpr int kTerms = 8 / Rows;
  int64_t term = 0;
  for (; term + kTerms <= p.k; term += kTerms) AddWidenedRows<Type, Rows, kTerms>(p, term);
  for (; term < p.k; ++term) AddWidenedRows<Type, Rows, 1>(p, term);
}

template <Narrow Type, int Rows, int Columns>
KEEL_INLINE void DotWidenedColumns(const NarrowProduct& p, int64_t column) {
  const int64_t b_step = p.b_column_stride * kBytesOf<Type>;
  const char* b = static_cast<const char*>(p.b) + (column * b_step);
  Vector<float> sums[Rows][Columns] = {};
  for (int64_t k = 0; k < p.k; k += kLanes<float>, b += kLanes<float> * kBytesOf<Type>) {
    if (k * kBytesOf<Type> % kLineBytes == 0) {
      KEEL_UNROLL
      for (int j = 0; j < Columns; ++j) Prefetch(b + (j * b_step), Columns * b_step);
    }
    KEEL_UNROLL
    for (int j = 0; j < Columns; ++j) {
      const Vector<float> right = LoadWidened<Type>(b + (j * b_step));
      KEEL_UNROLL
      for (int i = 0; i < Rows; ++i) sums[i][j] += Load(p.a + (i * p.a_row_stride) + k) * right;
    }
  }
  KEEL_UNROLL
  for (int i = 0; i < Rows * Columns; ++i) {
    float& out = p.c[(i / Columns * p.c_row_stride) + column + (i % Columns)];
    out = SumLanes<float>(sums[i / Columns][i % Columns]) + (p.accumulate ? out : 0);
  }
}

template <Narrow Type, int Rows = kMaxScaledRows>
void DotWidened(const NarrowProduct& p) {
  if constexpr (Rows > 1) {
    if (p.m < Rows) return DotWidened<Type, Rows - 1>(p);
  }
  constexpr int kColumns = 8 / Rows;
  int64_t column = 0;
  for (; column + kColumns <= p.n; column += kColumns)
    DotWidenedColumns<Type, Rows, kColumns>(p, column);
  for (; column < p.n; ++column) DotWidenedColumns<Type, Rows, 1>(p, column);
}

template <Narrow Type>
inline constexpr NarrowKernels kNarrowKernels = {kBytesOf<Type>, Widen<Type>, ScaleWidened<Type>,
                                                 DotWidened<Type>};

}  // namespace keel::library::simd::KEEL_ISA
