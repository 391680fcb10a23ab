// Products with a narrow panel, a tile of sums in registers at a time. For one instruction set: see
// vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// A tile's sums, one row of the panel and one element of a must fit in the registers.
inline constexpr int kTileVectors = (kRegisters - 1) / (kTileRows + 1);

// Its functions take rows as functions of their index in the tile.
template <typename T, int Rows, int Vectors>
class Tile {
 public:
  template <typename Target>
  KEEL_INLINE explicit Tile(Target target) {
    KEEL_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums_[i / Vectors][i % Vectors] = Vector<T>{};
      __builtin_prefetch(target(i / Vectors) + (i % Vectors * kLanes<T>), 1);
    }
  }

  // Adds the outer product of a column of a and a row of the panel.
  template <typename Left>
  KEEL_INLINE void Add(Left left, const T* panel_row) {
    Vector<T> right[Vectors];
    KEEL_UNROLL
    for (int j = 0; j < Vectors; ++j) right[j] = Load(panel_row + (j * kLanes<T>));
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const T factor = left(i);
      KEEL_UNROLL
      for (int j = 0; j < Vectors; ++j) AddProduct<T>(sums_[i][j], Splat(factor), right[j]);
    }
  }

  template <typename Target>
  KEEL_INLINE void Write(Target target, int64_t columns, bool accumulate) const {
    const int64_t last_lanes = columns - ((Vectors - 1) * kLanes<T>);
    KEEL_UNROLL
    for (int i = 0; i < Rows; ++i) {
      T* out = target(i);
      KEEL_UNROLL
      for (int j = 0; j < Vectors - 1; ++j, out += kLanes<T>) {
        Store(out, accumulate ? sums_[i][j] + Load(out) : sums_[i][j]);
      }
      const Vector<T> sum = sums_[i][Vectors - 1];
      StoreFirst(out, accumulate ? sum + LoadFirst(out, last_lanes) : sum, last_lanes);
    }
  }

 private:
  Vector<T> sums_[Rows][Vectors];
};

template <typename T>
KEEL_INLINE auto RowsFrom(T* first, int64_t stride) {
  return [=](int i) { return first + (i * stride); };
}

// Which stride of a is known to be 1. That saves a quarter of the inner loop's instructions.
enum class Unit : uint8_t { kNeither, kRowStride, kColumnStride };

// Calls `visit` on each row of b as well.
template <int Rows, int Vectors, Unit Known = Unit::kNeither, typename T, typename Visitor>
KEEL_INLINE void MultiplyTile(const Product<T>& p, int64_t row, Visitor visit) {
  constexpr int kTermsInRound = 8;
  const auto target = RowsFrom(p.c + (row * p.c_row_stride), p.c_row_stride);
  const int64_t row_stride = Known == Unit::kRowStride ? 1 : p.a_row_stride;
  const int64_t a_step = Known == Unit::kColumnStride ? 1 : p.a_column_stride;
  const int64_t b_step = p.b_row_stride;
  const T* a = p.a + (row * row_stride);
  const T* b = p.b;
  Tile<T, Rows, Vectors> tile(target);
  const auto add_term = [&]() __attribute__((always_inline)) {
    tile.Add([&](int i) { return a[i * row_stride]; }, b);
    visit(b);
    a += a_step;
    b += b_step;
  };
  int64_t left = p.k;
  for (; left >= kTermsInRound; left -= kTermsInRound) {
    // The same place in each row of the next tile.
    KEEL_UNROLL
    for (int i = 0; i < Rows && Known != Unit::kRowStride; ++i) {
      Prefetch(a + (i * row_stride), Rows * row_stride * sizeof(T));
    }
    if constexpr (Known == Unit::kNeither) {
#pragma GCC unroll 1
      for (int i = 0; i < kTermsInRound; ++i) add_term();
    } else {
      KEEL_UNROLL
      for (int i = 0; i < kTermsInRound; ++i) add_term();
    }
  }
  for (; left > 0; --left) add_term();
  tile.Write(target, p.n, p.accumulate);
}

template <int Rows, int Vectors, typename T>
KEEL_INLINE void MultiplyTile(const Product<T>& p, int64_t row) {
  const auto nothing = [](const T*) {};
  if constexpr (Rows < kTileRows || Vectors < kTileVectors) {
    MultiplyTile<Rows, Vectors>(p, row, nothing);
  } else if (p.a_column_stride == 1) {
    MultiplyTile<Rows, Vectors, Unit::kColumnStride>(p, row, nothing);
  } else {
    MultiplyTile<Rows, Vectors, Unit::kRowStride>(p, row, nothing);
  }
}

template <int Rows, int Vectors, typename T>
KEEL_INLINE void MultiplyTile(const IndirectProduct<T>& p, int64_t row) {
  const auto target = [c = p.c + row, offset = p.c_offset](int i) { return c[i] + offset; };
  const T* const* runs = p.a + row;
  const T* b = p.panel;
  Tile<T, Rows, Vectors> tile(target);
  for (int64_t run = p.runs; run > 0; --run, runs += p.m) {
    int64_t k = 0;
    do {
      tile.Add([&](int i) { return runs[i][k]; }, b);
      b += p.panel_stride;
    } while (++k < p.run_length);
  }
  tile.Write(target, p.n, p.accumulate);
}

template <int Rows, int Vectors, typename T>
KEEL_INLINE void MultiplyTile(const IndirectColumnProduct<T>& p, int64_t row) {
  const auto target = RowsFrom(p.c + (row * p.c_row_stride), p.c_row_stride);
  const T* b = p.panel;
  Tile<T, Rows, Vectors> tile(target);
  for (int64_t k = 0; k < p.k; ++k, b += p.panel_stride) {
    tile.Add([&](int i) { return p.a[k][(row + i) * p.a_row_stride]; }, b);
  }
  tile.Write(target, p.n, p.accumulate);
}

// Whole tiles of `Rows` rows from `row` on, and then smaller ones for the rest.
template <int Vectors, int Rows = kTileRows, typename AnyProduct>
void MultiplyTiles(const AnyProduct& p, int64_t row) {
  // A tile of one or two rows waits for its loads, so 7 or 8 rows begin with a tile of 4.
  const auto fits = [](int64_t left) {
    return left >= Rows && (Rows <= 4 || left == Rows || left > 8);
  };
  for (; fits(p.m - row); row += Rows) MultiplyTile<Rows, Vectors>(p, row);
  if constexpr (Rows > 1) {
    if (row < p.m) MultiplyTiles<Vectors, Rows - 1>(p, row);
  }
}

template <template <typename> typename AnyProduct, typename T, int Vectors = kTileVectors>
void MultiplyPanel(const AnyProduct<T>& p) {
  if constexpr (Vectors > 1) {
    if (p.n <= (Vectors - 1) * kLanes<T>) return MultiplyPanel<AnyProduct, T, Vectors - 1>(p);
  }
  MultiplyTiles<Vectors>(p, 0);
}

// The first tile copies b while it waits for its multiplications, and the others use the copy.
template <typename T, int Vectors = kTileVectors>
void MultiplyAndPack(const Product<T>& p, T* panel, int64_t panel_stride) {
  if constexpr (Vectors > 1) {
    if (p.n <= (Vectors - 1) * kLanes<T>)
      return MultiplyAndPack<T, Vectors - 1>(p, panel, panel_stride);
  }
  Product<T> packed = p;
  packed.b = panel;
  packed.b_row_stride = panel_stride;
  const uintptr_t bytes_ahead = kRowsAhead * p.b_row_stride * sizeof(T);
  MultiplyTile<kTileRows, Vectors>(p, 0, [&](const T* b) {
    KEEL_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      Prefetch(b + (j * kLanes<T>), bytes_ahead);
      Store(panel + (j * kLanes<T>), Load(b + (j * kLanes<T>)));
    }
    panel += panel_stride;
  });
  MultiplyTiles<Vectors>(packed, kTileRows);
}

}  // namespace keel::library::simd::KEEL_ISA
