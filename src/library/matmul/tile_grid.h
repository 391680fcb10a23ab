// How a batch of matrix products is cut into chunks.
#pragma once

#include <complex>
#include <cstdint>

#include "base/status.h"
#include "ir/type.h"
#include "library/matmul/panels.h"
#include "library/phase.h"
#include "library/routine.h"

namespace keel::library {

// A cut that must not follow the cores aims for so many.
inline constexpr int64_t kEnoughChunks = 64;

struct ProductWork {
  ir::ElementType element = ir::ElementType::kF32;
  int64_t batch = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  // Whether each tile copies its part of the left operand before use, as it does with the right.
  bool copies_left = false;
  bool is_packed = false;       // Then it does not copy the right one.
  bool sums_in_blocks = false;  // Those of `BlocksOfTerms`.

  int64_t depth() const { return BlockDepth(m, copies_left); }
};

struct Tile {
  Range batch, rows, columns, terms;
  int64_t part = 0;  // Which piece of the terms it has.
};

struct TileGrid {
  Cut batch, rows, columns, terms;
  int64_t outputs = 0;  // The elements of the output.
  int64_t nanoseconds = 0;

  int64_t chunks() const { return batch.count() * rows.count() * columns.count() * terms.count(); }
  Tile operator[](int64_t chunk) const;
  // For an output of [batch, rows, columns], if the terms are not cut.
  OutputTiles AsOutputTiles() const;

  // Where a tile's sums go: to the buffer `output`, or to the workspace that follows it.
  template <typename T>
  T* Target(const KernelCall& call, const Tile& tile, int output = 2) const {
    return tile.part == 0 ? Buffer<T>(call, output)
                          : Buffer<T>(call, output + 1) + ((tile.part - 1) * outputs);
  }
};

// For tiles whose shape decides the order of their sums. Only the batch follows the cores.
TileGrid CutByShape(const ProductWork& work);
// For tiles that run in blocks. The terms follow the cores only where that changes no sum.
TileGrid CutForCores(const ProductWork& work, int cores);

// Scratch in which a tile's first block of columns leaves the left operand for the others, with its
// rows close together. 0 where that would not pay.
int64_t KeptLeftBytes(const ProductWork& work, const TileGrid& grid);

// `tiles`, and if the terms are cut, a phase that adds up the parts in their order, whose tiles
// are then those of the routine.
Routine WithSumOfParts(Phase tiles, const TileGrid& grid, ir::ElementType element, int output = 2);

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
