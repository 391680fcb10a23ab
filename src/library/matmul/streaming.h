// Products with few rows or columns, which use each element of their large operand so little that
// a copy would cost as much as the work. They read it once, in the order of memory.
#pragma once

#include <cstdint>
#include <optional>

#include "library/matmul/blocks.h"
#include "library/matmul/matmul.h"
#include "library/simd/kernels.h"

namespace keel::library {

inline constexpr int64_t kMostThinRows = 12;

// How the large operand lies. Its lines are contiguous.
struct Streaming {
  bool is_left = false;
  bool has_line_for_each_term = false;  // Otherwise for each row or column of the product.
  // So many matrices go together, of those of the batch's last dimension that share their lines.
  int64_t siblings = 1;
};

// For a thin product of f32 or f64 with no narrow left operand and no panels. None if it is sooner
// done in blocks.
std::optional<Streaming> StreamingOf(const MatmulShape& shape);

// In elements of the large operand. So long a piece of a line is read as fast as a whole one.
int64_t LongRun(const MatmulShape& shape);

// How many terms to take at a time. Cancellation waits for that many.
int64_t TermsAtATime(const Streaming& way);

// One tile of each sibling. It allocates nothing, and the order of a sum does not depend on the
// tile's rows, columns or siblings.
template <typename T>
void MultiplyStreaming(const TileProduct<T>& product, const Streaming& way,
                       const simd::Siblings& siblings, const KernelCall& call);

}  // namespace keel::library
