// How a batch of matrix products is cut into chunks. It depends on the shape alone.
#pragma once

#include <complex>
#include <cstdint>

#include "base/status.h"
#include "ir/type.h"
#include "library/phase.h"
#include "library/routine.h"

namespace keel::library {

struct ProductWork {
  ir::ElementType element = ir::ElementType::kF32;
  int64_t batch = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  // Whether each tile copies its part of the left operand before use, as it does with the right.
  bool copies_left = false;
};

struct Tile {
  Range batch, rows, columns, terms;
  int64_t part = 0;  // Which piece of the terms it has.
};

struct TileGrid {
  Cut batch, rows, columns, terms;
  int64_t nanoseconds = 0;

  int64_t chunks() const { return batch.count() * rows.count() * columns.count() * terms.count(); }
  Tile operator[](int64_t chunk) const;

  // Where a tile's sums go, of the buffers: two inputs, an output of `elements`, the workspace.
  template <typename T>
  T* Target(const KernelCall& call, const Tile& tile, int64_t elements) const {
    return tile.part == 0 ? Buffer<T>(call, 2) : Buffer<T>(call, 3) + ((tile.part - 1) * elements);
  }
};

TileGrid TileProduct(const ProductWork& work);

// Joins neighbouring tiles, which then copy their operands less often, as far as that leaves enough
// chunks for so many cores. No sum changes its order.
TileGrid ForCores(TileGrid grid, const ProductWork& work, int cores);

// `tiles`, and if the terms are cut, a phase that adds up the parts in their order.
Routine WithSumOfParts(Phase tiles, const TileGrid& grid, ir::ElementType element,
                       int64_t elements);

// Calls `visit` with a value of the C++ type for f32, f64 or a complex type.
template <typename Visitor>
auto WithNumberType(ir::ElementType element, Visitor visit) {
  if (element == ir::ElementType::kF32) return visit(float{});
  if (element == ir::ElementType::kF64) return visit(double{});
  if (element == ir::ElementType::kC64) return visit(std::complex<float>{});
  KEEL_CHECK(element == ir::ElementType::kC128);
  return visit(std::complex<double>{});
}

}  // namespace keel::library
