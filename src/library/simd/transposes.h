// Transposes in registers, for one instruction set: see vector.h.
#pragma once

#include <cstdint>
#include <utility>

#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// Shuffles are cheap only within pieces of 16 bytes.
template <typename T, int Side>
inline constexpr int kPiece = Side * sizeof(T) < 16 ? Side : 16 / sizeof(T);

// In each piece: a[First], b[First], a[First + 1], b[First + 1], ...
template <int Piece, int First, typename V, int... Lane>
KEEL_INLINE V Interleave(V a, V b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(
      a, b,
      ((Lane / Piece * Piece) + First + (Lane % Piece / 2) + (Lane % 2 * sizeof...(Lane)))...);
}

// Pieces that lie `stride` apart, side by side.
template <typename T, int Piece, int... Lane>
KEEL_INLINE auto LoadPieces(const T* source, int64_t stride,
                            std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int kHalf = sizeof...(Lane) / 2;
  if constexpr (kHalf < Piece) {
    return Load<T, Piece>(source);
  } else {
    constexpr auto kLanesOfHalf = std::make_integer_sequence<int, kHalf>();
    return __builtin_shufflevector(
        LoadPieces<T, Piece>(source, stride, kLanesOfHalf),
        LoadPieces<T, Piece>(source + (kHalf / Piece * stride), stride, kLanesOfHalf), Lane...);
  }
}

// The loads transpose the pieces. Within those, each perfect shuffle rotates the bits of an
// element's index by one place.
template <typename T, int Side>
KEEL_INLINE void TransposeSquare(const T* source, int64_t source_stride, T* target,
                                 int64_t target_stride) {
  constexpr auto kOrder = std::make_integer_sequence<int, Side>();
  constexpr int kRows = kPiece<T, Side>;
  KEEL_UNROLL
  for (int first = 0; first < Side; first += kRows) {
    Vector<T, Side> rows[kRows];
    KEEL_UNROLL
    for (int i = 0; i < kRows; ++i) {
      rows[i] =
          LoadPieces<T, kRows>(source + (i * source_stride) + first, kRows * source_stride, kOrder);
    }
    KEEL_UNROLL
    for (int round = 0; round < __builtin_ctz(kRows); ++round) {
      Vector<T, Side> next[kRows];
      KEEL_UNROLL
      for (int i = 0; i < kRows; i += 2) {
        next[i] = Interleave<kRows, 0>(rows[i / 2], rows[(i + kRows) / 2], kOrder);
        next[i + 1] = Interleave<kRows, kRows / 2>(rows[i / 2], rows[(i + kRows) / 2], kOrder);
      }
      KEEL_UNROLL
      for (int i = 0; i < kRows; ++i) rows[i] = next[i];
    }
    KEEL_UNROLL
    for (int i = 0; i < kRows; ++i) Store(target + ((first + i) * target_stride), rows[i]);
  }
}

template <typename T>
void TransposeElements(const T* source, int64_t source_stride, int64_t rows, int64_t columns,
                       T* target, int64_t target_stride) {
  const auto move = [&](int64_t i, int64_t j) {
    __builtin_memcpy(target + (j * target_stride) + i, source + (i * source_stride) + j, sizeof(T));
  };
  if (rows >= columns) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) move(i, j);
    }
  } else {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) move(i, j);
    }
  }
}

// With the largest squares that fit. The last one of a row or column overlaps its neighbour.
template <typename T, int Side>
void TransposeMatrix(const void* source, int64_t source_stride, int64_t rows, int64_t columns,
                     void* target, int64_t target_stride) {
  const T* from = static_cast<const T*>(source);
  T* to = static_cast<T*>(target);
  if constexpr (Side == 1 || Side * sizeof(T) < 8) {
    TransposeElements(from, source_stride, rows, columns, to, target_stride);
  } else if (rows < Side || columns < Side) {
    TransposeMatrix<T, Side / 2>(source, source_stride, rows, columns, target, target_stride);
  } else {
    for (int64_t row = 0; row < rows; row += Side) {
      const int64_t i = Min(row, rows - Side);
      for (int64_t column = 0; column < columns; column += Side) {
        const int64_t j = Min(column, columns - Side);
        TransposeSquare<T, Side>(from + (i * source_stride) + j, source_stride,
                                 to + (j * target_stride) + i, target_stride);
      }
    }
  }
}

// Elements as bytes, since a complex number is aligned only as its parts are.
struct SixteenBytes {
  unsigned char bytes[16];
};

}  // namespace keel::library::simd::KEEL_ISA
