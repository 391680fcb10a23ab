// Copies a tensor between any two layouts in host memory.
#pragma once

#include <cstddef>

#include "ir/type.h"

namespace keel::ir {

// Strides are in bytes, here and below.
struct CopyAxis {
  int64_t size = 1;
  int64_t source_stride = 0;
  int64_t target_stride = 0;
};
using CopyAxes = absl::InlinedVector<CopyAxis, 6>;

// Without axes of size 1, and with neighbours that step as one merged.
CopyAxes MergedAxes(IntSpan dims, IntSpan source_strides, IntSpan target_strides);
// Of entries of `width` bytes.
void CopyPlane(const std::byte* source, std::byte* target, const CopyAxis& rows,
               const CopyAxis& columns, int64_t width);

// The source's strides may be negative or zero.
void StridedCopy(const Type& type, const std::byte* source, IntSpan source_strides,
                 std::byte* target, IntSpan target_strides);

Ints DenseByteStrides(const Type& type);
// Whether the strides are row-major wherever it makes a difference.
bool IsDense(const Type& type, IntSpan strides);

}  // namespace keel::ir
