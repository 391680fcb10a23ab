// Products with a narrow panel, a tile of sums in registers at a time. For one instruction set: see
// vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// A tile's sums, one row of the panel and one element of a must fit in the registers.
inline constexpr int kTileVectors = (kRegisters - 1) / (kTileRows + 1);

template <typename T>
inline constexpr int64_t kPanelWidth = kTileVectors * kLanes<T>;

// What a lane holds: one term, or two of 16 bits, which VNNI multiplies and adds in one
// instruction.
enum class Terms : uint8_t { kWhole, kPairs, kPairsWithVnni };
inline constexpr Terms kFusedPairs = kVectorBytes > 16 ? Terms::kPairsWithVnni : Terms::kPairs;

template <Terms Kind>
KEEL_INLINE void AddPairs(Vector<uint32_t>& sum, Vector<uint32_t> x, Vector<uint32_t> y) {
#ifdef __AVX2__
  Vector<uint32_t> held = sum;
  if constexpr (Kind == Terms::kPairs) {
    Vector<uint32_t> product;
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(held), "=&v"(product)
                 : "v"(x), "v"(y));
  } else if constexpr (kVectorBytes == 64) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(held) : "v"(x), "v"(y));
  } else {
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(held) : "x"(x), "x"(y));
  }
  sum = held;
#elif defined(__aarch64__)
  const auto left = (int16x8_t)x;
  const auto right = (int16x8_t)y;
  sum += (Vector<uint32_t>)vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                                      vmull_high_s16(left, right));
#else
  const auto high = [](Vector<uint32_t> pairs) {
    return (Vector<uint32_t>)((Vector<int32_t>)pairs >> 16);
  };
  sum += (high(x) * high(y)) + (high(x << 16) * high(y << 16));
#endif
}

// Its functions take rows as functions of their index in the tile.
template <typename T, int Rows, int Vectors, Terms Kind = Terms::kWhole>
class Tile {
 public:
  KEEL_INLINE Tile() {
    KEEL_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) sums_[i / Vectors][i % Vectors] = Vector<T>{};
  }

  // The places that it will write to.
  template <typename Target>
  KEEL_INLINE static void Fetch(Target target) {
    KEEL_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      if (i % Vectors * kVectorBytes % kLineBytes == 0)
        __builtin_prefetch(target(i / Vectors) + (i % Vectors * kLanes<T>), 1);
    }
  }

  // Adds the outer product of a column of a and a row of the panel.
  template <typename Left>
  KEEL_INLINE void Add(Left left, const T* panel_row) {
    Vector<T> right[Vectors];
    KEEL_UNROLL
    for (int j = 0; j < Vectors; ++j) right[j] = Load(panel_row + (j * kLanes<T>));
    Add(left, right);
  }

  template <typename Left>
  KEEL_INLINE void Add(Left left, const Vector<T> (&right)[Vectors]) {
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const T factor = left(i);
      KEEL_UNROLL
      for (int j = 0; j < Vectors; ++j) {
        if constexpr (Kind == Terms::kWhole) {
          AddProduct<T>(sums_[i][j], Splat(factor), right[j]);
        } else {
          AddPairs<Kind>(sums_[i][j], Splat(factor), right[j]);
        }
      }
    }
  }

  // These keep sums that are not complete.
  template <typename Place>
  KEEL_INLINE void Pause(Place place) const {
    KEEL_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i)
      Store(place(i / Vectors) + (i % Vectors * kLanes<T>), sums_[i / Vectors][i % Vectors]);
  }

  template <typename Place>
  KEEL_INLINE void Resume(Place place) {
    KEEL_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i)
      sums_[i / Vectors][i % Vectors] = Load(place(i / Vectors) + (i % Vectors * kLanes<T>));
  }

  template <bool Accumulate, bool IsWhole, typename Target>
  KEEL_INLINE void Write(Target target, int64_t columns) const {
    const int64_t last_lanes = columns - ((Vectors - 1) * kLanes<T>);
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) {
      T* out = target(i);
      KEEL_UNROLL
      for (int j = 0; j < Vectors; ++j, out += kLanes<T>) {
        if (j < Vectors - 1 || IsWhole) {
          Store(out, sums_[i][j] + (Accumulate ? Load(out) : Vector<T>{}));
        } else {
          StoreFirst(out, sums_[i][j] + (Accumulate ? LoadFirst(out, last_lanes) : Vector<T>{}),
                     last_lanes);
        }
      }
    }
  }

  template <typename Target>
  KEEL_INLINE void Write(Target target, int64_t columns, bool accumulate) const {
    if (columns == Vectors * kLanes<T>) {
      accumulate ? Write<true, true>(target, columns) : Write<false, true>(target, columns);
    } else {
      accumulate ? Write<true, false>(target, columns) : Write<false, false>(target, columns);
    }
  }

 private:
  Vector<T> sums_[Rows][Vectors];
};

template <typename T>
KEEL_INLINE auto RowsFrom(T* first, int64_t stride) {
  return [=](int i) { return first + (i * stride); };
}

template <int Rows, int Vectors, typename T>
KEEL_INLINE void MultiplyTile(const Product<T>& p, int64_t row) {
  const auto target = RowsFrom(p.c + (row * p.c_row_stride), p.c_row_stride);
  const int64_t row_stride = p.a_row_stride;
  const T* a = p.a + (row * row_stride);
  const T* b = p.b;
  Tile<T, Rows, Vectors> tile;
  tile.Fetch(target);
  for (int64_t k = p.k, a_step = p.a_column_stride, b_step = p.b_row_stride; k > 0;
       --k, a += a_step, b += b_step)
    tile.Add([&](int i) { return a[i * row_stride]; }, b);
  tile.Write(target, p.n, p.accumulate);
}

template <int Rows, int Vectors, typename T>
KEEL_INLINE void MultiplyTile(const IndirectColumnProduct<T>& p, int64_t row) {
  const auto target = RowsFrom(p.c + (row * p.c_row_stride), p.c_row_stride);
  const T* b = p.panel;
  Tile<T, Rows, Vectors> tile;
  tile.Fetch(target);
  const int64_t b_step = p.panel_stride;
  const auto add_all = [&](auto a_step) __attribute__((always_inline)) {
    const int64_t first = row * a_step;
    const T* const* column = p.a;
    const auto add = [&]() __attribute__((always_inline)) {
      const T* a = *column++ + first;
      tile.Add([&](int i) { return a[i * a_step]; }, b);
      b = Recomputed(b + b_step);
    };
    // Where g++ unrolls a loop of unknown length itself, it keeps the sums in memory.
    constexpr int kAtOnce = 4;
    int64_t left = p.k;
    for (; left >= kAtOnce; left -= kAtOnce) {
      KEEL_UNROLL
      for (int t = 0; t < kAtOnce; ++t) add();
    }
#pragma GCC unroll 1
    for (; left > 0; --left) add();
  };
  p.a_row_stride == 1 ? add_all(1) : add_all(p.a_row_stride);
  tile.Write(target, p.n, p.accumulate);
}

// A tile of one or two rows waits for its loads, so 7 or 8 rows begin with a tile of 4.
KEEL_INLINE int64_t RowsOfNextTile(int64_t left) {
  return left > kTileRows && left <= 8 ? 4 : Min(left, kTileRows);
}

template <int Vectors, int Rows = kTileRows, typename AnyProduct>
void MultiplyTiles(const AnyProduct& p, int64_t row) {
  for (; RowsOfNextTile(p.m - row) == Rows; row += Rows) MultiplyTile<Rows, Vectors>(p, row);
  if constexpr (Rows > 1) {
    if (row < p.m) MultiplyTiles<Vectors, Rows - 1>(p, row);
  }
}

template <template <typename...> typename AnyProduct, typename T, int Vectors = kTileVectors>
void MultiplyPanel(const AnyProduct<T>& p) {
  if constexpr (Vectors > 1) {
    if (p.n <= (Vectors - 1) * kLanes<T>) return MultiplyPanel<AnyProduct, T, Vectors - 1>(p);
  }
  MultiplyTiles<Vectors>(p, 0);
}

}  // namespace keel::library::simd::KEEL_ISA
