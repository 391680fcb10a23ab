// Sorting by unsigned keys: each block by radix, and the blocks of a long row by merging.
#pragma once

#include <cstdint>
#include <vector>

#include "library/routine.h"

namespace keel::library {

struct KeySortShape {
  int64_t rows = 1;
  int64_t length = 1;
  std::vector<int> key_bytes;
  bool descending = false;  // Equal keys keep their order either way.
  int64_t wanted = 1;       // How many positions, from the first on.
};

// Buffers: each key, then positions [rows, wanted].
Routine SortByKeys(const KeySortShape& shape);

}  // namespace keel::library
