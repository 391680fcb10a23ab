// Batched matrix products.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/type.h"
#include "library/routine.h"

namespace keel::library {

// Strides are in elements. One of the two for rows and columns is 1.
struct MatrixLayout {
  ir::Ints batch_strides;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// out[batch..., m, n] = lhs[batch..., m, k] x rhs[batch..., k, n]. The output is row-major.
struct MatmulShape {
  ir::ElementType element = ir::ElementType::kF32;
  ir::Ints batch;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixLayout lhs;
  MatrixLayout rhs;
  std::optional<ir::ElementType> narrow_rhs;  // The type of the right operand, if it differs.
};

// f32, f64 and the complex types.
bool HasMatmul(ir::ElementType element);
// Whether an f32 product takes a right operand of this type: bf16, f16, and integers of 4 and 8
// bits.
bool WidensOperand(ir::ElementType element);
// Buffers: lhs, rhs, out.
Routine Matmul(const MatmulShape& shape);
// For a machine with so many cores, which changes the chunks but no result.
Routine Matmul(const MatmulShape& shape, int cores);

}  // namespace keel::library
