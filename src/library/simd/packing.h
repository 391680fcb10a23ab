// Copies of a product's operands, and looks at them. For one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/tiles.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// Goes through source[rows, columns] in the order of memory. `read(at, count)` gives the vector
// whose first `count` elements start there.
template <int Bytes, typename T, typename Read>
KEEL_INLINE void FillPanels(const void* source, int64_t stride, int64_t rows, int64_t columns,
                            const Panels<T>& target, Read read) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const auto [data, width, panel_stride] = target;
  // Short rows must be fetched further ahead to keep as many lines in flight.
  const int64_t row_lines = ((columns * Bytes) + kLineBytes - 1) / kLineBytes;
  const int64_t ahead = (kRowsAhead + (kLinesInFlight / row_lines)) * stride * Bytes;
  const int64_t step = width == kWidth ? panel_stride : kWidth;
  for (int64_t row = 0; row < rows; ++row) {
    const char* from = static_cast<const char*>(source) + (row * stride * Bytes);
    T* to = data + (row * width);
    int64_t left = columns;
    for (; left >= kWidth; left -= kWidth, from += kWidth * Bytes, to += step) {
      KEEL_UNROLL
      for (int j = 0; j < kWidth; j += kLanes<T>) {
        if (j * Bytes % kLineBytes == 0) Prefetch(from + (j * Bytes), ahead);
        Store(to + j, read(from + (j * Bytes), kLanes<T>));
      }
    }
    for (; left > 0; left -= kLanes<T>, from += kLanes<T> * Bytes, to += kLanes<T>) {
      Prefetch(from, ahead);
      Store(to, read(from, Min(left, kLanes<T>)));
    }
  }
}

template <typename T>
void PackPanels(const void* source, int64_t stride, int64_t rows, int64_t columns,
                const Panels<T>& target) {
  FillPanels<sizeof(T)>(source, stride, rows, columns, target, [](const char* from, int64_t count) {
    const T* at = reinterpret_cast<const T*>(from);
    return count == kLanes<T> ? Load(at) : LoadFirst(at, count);
  });
}

// A NaN is not zero.
template <typename T>
KEEL_INLINE bool AreZero(const T* source, int vectors) {
  using Bits = Vector<uint64_t>;
  Bits bits = {};
  for (int i = 0; i < vectors; ++i) bits |= (Bits)(Load(source + (i * kLanes<T>)) != 0);
  uint64_t any = 0;
  KEEL_UNROLL
  for (int i = 0; i < kLanes<uint64_t>; ++i) any |= bits[i];
  return any == 0;
}

template <typename T>
Span FindNonzero(const T* source, int64_t stride, int64_t rows, int64_t columns) {
  constexpr int kVectors = 4;
  constexpr int64_t kStep = kVectors * kLanes<T>;
  Span span = {columns, 0};
  for (int64_t i = 0; i < rows && (span.begin > 0 || span.end < columns); ++i) {
    const T* row = source + (i * stride);
    int64_t begin = 0;
    while (begin < span.begin && begin + kStep <= columns && AreZero(row + begin, kVectors))
      begin += kStep;
    if (begin == columns) continue;
    span.begin = Min(span.begin, begin);
    int64_t end = columns;
    while (end > span.end && end >= kStep && AreZero(row + end - kStep, kVectors)) end -= kStep;
    if (end > span.end) span.end = end;
  }
  return span.begin < span.end ? span : Span{0, 0};
}

template <typename T>
bool AreFinite(const T* source, int64_t stride, int64_t rows, int64_t columns) {
  if (stride == columns) {
    columns *= rows;
    rows = 1;
  }
  Vector<uint64_t> bits = {};
  for (int64_t row = 0; row < rows; ++row, source += stride) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < columns; j += kLanes<T>) {
      // Any finite number less itself is +0.
      const Vector<T> x = Load(source + j);
      bits |= (Vector<uint64_t>)(x - x);  // NOLINT(misc-redundant-expression)
    }
  }
  for (int i = 0; i < kLanes<uint64_t>; ++i) {
    if (bits[i] != 0) return false;
  }
  return true;
}

}  // namespace keel::library::simd::KEEL_ISA
