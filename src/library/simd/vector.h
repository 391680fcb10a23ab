// Vectors of the widest kind that the compiler's flags allow.
//
// Only for code that is compiled once for each instruction set. Such code must keep to the
// namespace KEEL_ISA and call no inline function from outside it, the standard library's included:
// the linker keeps one copy of those, and it might be the one with instructions that the host
// lacks.
#pragma once

#include <cstdint>

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#ifdef KEEL_SANITIZED  // With a check on every access, unrolled loops take minutes to compile.
#define KEEL_UNROLL
#define KEEL_INLINE inline
#else
#define KEEL_UNROLL _Pragma("GCC unroll 32")
#define KEEL_INLINE [[gnu::always_inline]] inline
#endif

namespace keel::library::simd::KEEL_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
inline constexpr int kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
inline constexpr int kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kVectorBytes = 16;
inline constexpr int kRegisters = 32;
#else
inline constexpr int kVectorBytes = 16;
inline constexpr int kRegisters = 16;
#endif

template <typename T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

inline constexpr int64_t kLineBytes = 64;

template <typename T, int Lanes>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <typename T, int Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::Type;

KEEL_INLINE int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
KEEL_INLINE int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <int Value>
struct Constant {
  static constexpr int kValue = Value;
};

// The hardware does not foresee short rows that lie far apart.
inline constexpr int64_t kRowsAhead = 6;
inline constexpr int64_t kLinesInFlight = 20;

// Where a prefetch leaves its line, as __builtin_prefetch numbers them.
enum class Cache : uint8_t { kFirst = 3, kSecond = 2 };

// The address may be outside any object.
KEEL_INLINE const void* Beyond(const void* at, uintptr_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + bytes);
}

template <Cache Into = Cache::kFirst>
KEEL_INLINE void Prefetch(const void* at, uintptr_t bytes_ahead) {
  __builtin_prefetch(Beyond(at, bytes_ahead), 0, static_cast<int>(Into));
}

// The same pointer or index. Addresses that follow from it are worked out here, and not kept in
// registers from before.
template <typename T>
KEEL_INLINE T Recomputed(T place) {
  asm volatile("" : "+r"(place));
  return place;
}

template <typename T, int Lanes = kLanes<T>>
KEEL_INLINE Vector<T, Lanes> Load(const T* source) {
  Vector<T, Lanes> vector;
  __builtin_memcpy(&vector, source, sizeof(vector));
  return vector;
}

template <typename T, typename V>
KEEL_INLINE void Store(T* target, V vector) {
  __builtin_memcpy(target, &vector, sizeof(vector));
}

// The first `count` lanes, with zeros in the others. For elements of 4 or 8 bytes.
template <typename T>
KEEL_INLINE Vector<T> LoadFirst(const T* source, int64_t count) {
  [[maybe_unused]] const int words = static_cast<int>(count * sizeof(T) / 4);
#if defined(__AVX512F__)
  return (Vector<T>)_mm512_maskz_loadu_epi32((1U << words) - 1, source);
#elif defined(__AVX2__)
  const Vector<int32_t> mask = Vector<int32_t>{0, 1, 2, 3, 4, 5, 6, 7} < words;
  return (Vector<T>)_mm256_maskload_epi32(reinterpret_cast<const int*>(source), (__m256i)mask);
#else
  Vector<T> vector = {};
  KEEL_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) vector[i] = source[i];
  }
  return vector;
#endif
}

template <typename T>
KEEL_INLINE void StoreFirst(T* target, Vector<T> vector, int64_t count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_epi32(target, (1U << (count * sizeof(T) / 4)) - 1, (__m512i)vector);
#else
  // AVX2's masked store is slower than this on AMD's cores.
  if (count == kLanes<T>) return Store(target, vector);
  KEEL_UNROLL
  for (int i = 0; i < kLanes<T> - 1; ++i) {
    if (i < count) target[i] = vector[i];
  }
#endif
}

template <typename T>
KEEL_INLINE Vector<T> Splat(T value) {
  return value - Vector<T>{};
}

// sum += x * y, in the register that holds `sum`. Left to themselves, compilers reorder these and
// overwrite factors, and then spill the sums of a tile that fills the registers.
template <typename T>
KEEL_INLINE void AddProduct(Vector<T>& sum, Vector<T> x, Vector<T> y) {
#ifdef __FMA__
  Vector<T> held = sum;
  if constexpr (static_cast<T>(0.5) == 0) {
    held += x * y;
    asm volatile("" : "+v"(held));
  } else if constexpr (sizeof(T) == sizeof(float)) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(held) : "v"(x), "v"(y));
  } else {
    asm volatile("vfmadd231pd %2, %1, %0" : "+v"(held) : "v"(x), "v"(y));
  }
  sum = held;
#elif defined(__aarch64__)
  Vector<T> held = sum;
  if constexpr (static_cast<T>(0.5) == 0) {
    asm volatile("mla %0.4s, %1.4s, %2.4s" : "+w"(held) : "w"(x), "w"(y));
  } else if constexpr (sizeof(T) == sizeof(float)) {
    asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(held) : "w"(x), "w"(y));
  } else {
    asm volatile("fmla %0.2d, %1.2d, %2.2d" : "+w"(held) : "w"(x), "w"(y));
  }
  sum = held;
#else
  sum += x * y;
#endif
}

}  // namespace keel::library::simd::KEEL_ISA
