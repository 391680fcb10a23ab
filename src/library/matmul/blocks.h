// One tile of a matrix product on one thread, in cache-sized blocks. It allocates nothing, and the
// order of a sum depends only on its terms and the depth, not on the tile that it is in.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/units.h"
#include "library/matmul/panels.h"

namespace keel::library {

inline constexpr int64_t kProductScratchBytes = 960 * kKiB;

// Strides are in elements, and one of the first two is 1.
struct Operand {
  const char* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  std::optional<simd::Narrow> narrow;  // Otherwise it has the type of the sums.
  int64_t panel_stride = 0;            // Not 0 for a right operand that is in panels already.
};

// A flag for each block of the product, which is 0 if nothing reads the block.
struct WantedBlocks {
  const uint8_t* flags = nullptr;  // Null if all are wanted.
  int64_t row_stride = 0;
  // Where the tile starts in the product.
  int64_t first_row = 0;
  int64_t first_column = 0;
};

// c[m, n] = a[m, k] x b[k, n], or +=. No size is 0. Of integers, both operands are narrow or
// neither.
template <typename T>
struct TileProduct {
  int64_t m, n, k;
  Operand a, b;
  T* c;
  int64_t c_row_stride;
  bool accumulate;
  WantedBlocks wanted;
  FirstRead next_read;               // What it fetches at its end.
  void* kept_left = nullptr;         // Null, or scratch of `KeptLeftBytes`.
  int64_t depth = kLeastBlockDepth;  // The `BlockDepth` of the whole product.
};

// For uint32_t, float, double and the complex types.
template <typename T>
void MultiplyInBlocks(const TileProduct<T>& product, const KernelCall& call);

}  // namespace keel::library
