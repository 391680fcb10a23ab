// Products with an operand of few bits, for one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/dots.h"
#include "library/simd/kernels.h"
#include "library/simd/packing.h"
#include "library/simd/scaling.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

template <Narrow Type>
inline constexpr int64_t kBytesOf = Type <= Narrow::kF16 ? 2 : 1;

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
#elif defined(__aarch64__)
  if constexpr (sizeof(T) == 2) {
    return (Vector<int32_t>)vmovl_u16((uint16x4_t)narrow);
  } else {
    const uint32x2_t low = vdup_n_u32((uint32_t)narrow);
    const int16x8_t halves =
        T(-1) < 0 ? vmovl_s8((int8x8_t)low) : (int16x8_t)vmovl_u8((uint8x8_t)low);
    return (Vector<int32_t>)vmovl_s16(vget_low_s16(halves));
  }
#else
  return __builtin_convertvector(narrow, Vector<int32_t>);
#endif
}

using Halves = Vector<uint16_t, kLanes<float>>;

KEEL_INLINE Vector<float> FromHalves(Halves halves) {
#if defined(__AVX512F__)
  return (Vector<float>)_mm512_maskz_cvtph_ps(0xffff, (__m256i)halves);
#elif defined(__F16C__)
  return (Vector<float>)_mm256_cvtph_ps((__m128i)halves);
#elif defined(__aarch64__)
  return (Vector<float>)vcvt_f32_f16((float16x4_t)halves);
#else
  const auto bits = __builtin_convertvector(halves, Vector<uint32_t>);
  const Vector<uint32_t> size = (bits & 0x7fff) << 13;
  const auto finite = (Vector<uint32_t>)((Vector<float>)size * 0x1p112F);
  return (Vector<float>)((size >= 0x0f800000 ? size | 0x7f800000 : finite) | (bits >> 15 << 31));
#endif
}

// Each in the upper half of its lane.
KEEL_INLINE Halves LoadBytesAsHalves(const char* source) {
  const auto bytes = Load<uint8_t, kLanes<float>>(reinterpret_cast<const uint8_t*>(source));
#if defined(__AVX512F__)
  return (Halves)_mm256_cvtepu8_epi16((__m128i)bytes) << 8;
#elif defined(__AVX2__)
  return (Halves)_mm_cvtepu8_epi16(_mm_cvtsi64_si128((int64_t)bytes)) << 8;
#elif defined(__aarch64__)
  return (Halves)vget_low_u16(vshll_n_u8((uint8x8_t)vdup_n_u32((uint32_t)bytes), 8));
#else
  return __builtin_convertvector(bytes, Halves) << 8;
#endif
}

template <Narrow Type>
KEEL_INLINE Vector<int32_t> LoadIntegers(const char* source) {
  const Vector<int32_t> whole =
      Type == Narrow::kI8 ? LoadExtended<int8_t>(source) : LoadExtended<uint8_t>(source);
  if constexpr (Type == Narrow::kI4) return ((whole & 15) ^ 8) - 8;
  return Type == Narrow::kU4 ? whole & 15 : whole;
}

template <Narrow Type>
KEEL_INLINE Vector<float> LoadWidened(const char* source) {
  if constexpr (Type == Narrow::kBF16) {
    return (Vector<float>)((Vector<uint32_t>)LoadExtended<uint16_t>(source) << 16);
  } else if constexpr (Type == Narrow::kF16) {
    return FromHalves(Load<uint16_t, kLanes<float>>(reinterpret_cast<const uint16_t*>(source)));
  } else if constexpr (Type == Narrow::kF8E5M2) {
    return FromHalves(LoadBytesAsHalves(source));
  } else if constexpr (Type == Narrow::kF8E4M3FN) {
    // As an f16 with one more bit of exponent, it is 256 times too small. All ones is NaN.
    const Halves bits = LoadBytesAsHalves(source);
    const Halves size = (bits & 0x7f00) >> 1;
    return FromHalves((bits & 0x8000) | size | (Halves)(size == 0x3f80)) * 256;
  } else {
    return __builtin_convertvector(LoadIntegers<Type>(source), Vector<float>);
  }
}

// What `Read` makes of `count` elements, and zeros for the other lanes.
template <Narrow Type, auto Read>
KEEL_INLINE auto LoadSome(const char* source, int64_t count) {
  if (count == kLanes<float>) return Read(source);
  char rest[kLanes<float> * kBytesOf<Type>] = {};
  __builtin_memcpy(rest, source, count * kBytesOf<Type>);
  return Read(rest);
}

template <Narrow Type>
void Widen(const void* source, int64_t stride, int64_t rows, int64_t columns,
           const Panels<float>& target) {
  FillPanels<kBytesOf<Type>>(
      source, stride, rows, columns, target,
      [](const char* at, int64_t count) { return LoadSome<Type, LoadWidened<Type>>(at, count); });
}

template <Narrow Type>
void PairRows(const void* source, int64_t stride, int64_t rows, int64_t columns,
              const Panels<uint32_t>& target) {
  const auto low = [](const char* at, int64_t count) {
    return (Vector<uint32_t>)LoadSome<Type, LoadIntegers<Type>>(at, count) & 0xffff;
  };
  FillPanels<1>(source, 2 * stride, rows / 2, columns, target, [&](const char* at, int64_t count) {
    return low(at, count) | (low(at + stride, count) << 16);
  });
  Panels<uint32_t> last = target;
  last.data += rows / 2 * target.row_stride;
  FillPanels<1>(static_cast<const char*>(source) + ((rows - 1) * stride), 0, rows % 2, columns,
                last, low);
}

template <Narrow Type>
void PairColumns(const void* source, int64_t stride, int64_t rows, int64_t columns,
                 const Panels<uint32_t>& target) {
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* __restrict from = static_cast<const uint8_t*>(source) + (row * stride);
    char* __restrict to = reinterpret_cast<char*>(target.data + (row * target.row_stride));
    for (int64_t j = 0; j < columns; j += kLineBytes) Prefetch(from + j, kRowsAhead * stride);
    __builtin_memset(to + (2 * columns), 0, 2);
    for (int64_t j = 0; j < columns; ++j) {
      constexpr int kMask = Type >= Narrow::kI4 ? 15 : 255;
      constexpr int kSign = Type == Narrow::kI8 || Type == Narrow::kI4 ? (kMask + 1) / 2 : 0;
      const auto term = static_cast<int16_t>(((from[j] & kMask) ^ kSign) - kSign);
      __builtin_memcpy(to + (2 * j), &term, 2);
    }
  }
}

template <Narrow Type>
struct NarrowSource {
  using Real = float;
  using Right = char;
  static constexpr int64_t kSize = kBytesOf<Type>;

  KEEL_INLINE static Vector<float> Read(const char* at) { return LoadWidened<Type>(at); }
  KEEL_INLINE static Vector<float> ReadFirst(const char* at, int64_t count) {
    return LoadSome<Type, LoadWidened<Type>>(at, count);
  }
};

template <Narrow Type>
inline constexpr NarrowKernels kNarrowKernels = [] {
  NarrowKernels kernels = {
      kBytesOf<Type>,
      Widen<Type>,
      {MultiplyByDots<NarrowSource<Type>>, MultiplyByScaling<NarrowSource<Type>>}};
  if constexpr (Type >= Narrow::kI8) {
    kernels.pair_rows = PairRows<Type>;
    kernels.pair_columns = PairColumns<Type>;
  }
  return kernels;
}();

}  // namespace keel::library::simd::KEEL_ISA
