// Where the blocks of one tile lie. It reads no operand.
#pragma once

#include <cstdint>
#include <type_traits>

#include "library/matmul/blocks.h"
#include "library/matmul/panels.h"

namespace keel::library {

// For an operand of a product whose sums are of type T.
template <typename T>
int64_t BytesOf(const Operand& x) {
  return x.narrow ? simd::ActiveNarrowKernels(*x.narrow).bytes : sizeof(T);
}

template <typename T>
const char* AddressOf(const Operand& x, int64_t row, int64_t column) {
  return x.data + (BytesOf<T>(x) * ((row * x.row_stride) + (column * x.column_stride)));
}

template <typename T>
struct BlockGrid {
  explicit BlockGrid(const TileProduct<T>& product) : p(product) {}

  int64_t Words(int64_t count) const { return has_pairs ? CeilDiv(count, 2) : count * kPartsOf<T>; }

  // At the start of a panel.
  const char* RightAt(int64_t term, int64_t column) const {
    return AddressOf<T>(p.b, term, is_packed ? column / panel_columns * p.b.panel_stride : column);
  }

  // What to fetch of a block of b, by its number, in which the columns change fastest.
  FirstRead SourceOf(int64_t block) const {
    // Of fewer elements, the hardware finds the next block soon enough.
    constexpr int64_t kLeastFetched = 4096;
    const Range across = columns.Take(block);
    if (block == terms.count()) return p.next_read;
    const Range down = terms[block];
    if (!may_slice && (is_packed || p.k * across.size() < kLeastFetched || IsTall(p.m))) return {};
    const int64_t bytes = BytesOf<T>(p.b);
    const char* first = RightAt(down.begin, across.begin);
    if (p.b.column_stride != 1)
      return {first, p.b.column_stride * bytes, across.size(), down.size() * bytes};
    return {first, p.b.row_stride * bytes, down.size(),
            (is_packed ? panel_columns : across.size()) * bytes};
  }

  const TileProduct<T>& p;
  // In elements.
  const int64_t panel_columns = simd::ActiveFloatKernels<RealOf<T>>().panel_columns / kPartsOf<T>;
  const bool is_packed = p.b.panel_stride != 0;
  const bool has_pairs = std::is_integral_v<T> && p.a.narrow;
  const bool copies_left = p.a.narrow || p.a.column_stride != 1;
  const Cut terms = BlocksOfTerms(p.k, (has_pairs ? 2 : 1) * p.depth / kPartsOf<T>);
  const Cut columns =
      Cut::Evenly(p.n, BlockColumns<T>(Words(RoundUp(terms.step, 16)), BlockBytes(p.m)))
          .InUnits(panel_columns);
  const bool may_slice = std::is_floating_point_v<T> && !copies_left && p.kept_left == nullptr &&
                         !p.b.narrow && p.b.column_stride == 1 && p.wanted.flags == nullptr &&
                         p.n >= panel_columns && IsSliced(p.m, terms.step, is_packed);
};

}  // namespace keel::library
