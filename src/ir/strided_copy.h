// Copies a tensor between any two layouts in host memory.
#pragma once

#include <cstddef>

#include "ir/type.h"

namespace keel::ir {

// Strides are in bytes. The source's may be negative or zero.
void StridedCopy(const Type& type, const std::byte* source, IntSpan source_strides,
                 std::byte* target, IntSpan target_strides);

Ints DenseByteStrides(const Type& type);
// Whether the strides are row-major wherever it makes a difference.
bool IsDense(const Type& type, IntSpan strides);

}  // namespace keel::ir
