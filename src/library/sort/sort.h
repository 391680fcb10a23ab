// Sorting and selection along the last dimension of [rows, length] tensors. Keys are unsigned
// integers of 1, 2, 4 or 8 bytes: the compiler maps other types and orders onto those.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "library/routine.h"

namespace keel::library {

// Lengths are below 2^31, and positions are int32.

// The stable ascending order by several keys, the first most significant.
// Buffers: each key, then positions [rows, length].
Routine SortedOrder(int64_t rows, int64_t length, const std::vector<int>& key_bytes);

// The stable order under any comparator. `less` is a kernel of one chunk. Its buffers are, for each
// operand, the left element and the right one, and last a bool that it writes. If it is no strict
// weak order, the result is still some permutation.
// Buffers: each operand, then positions [rows, length].
Routine SortedOrder(int64_t rows, int64_t length, const std::vector<int>& element_bytes,
                    std::shared_ptr<const runtime::Kernel> less);

// The positions of the k largest keys, largest first, and the lower position first among equals.
// Buffers: keys, positions [rows, k].
Routine TopPositions(int64_t rows, int64_t length, int64_t k, int key_bytes);

}  // namespace keel::library
