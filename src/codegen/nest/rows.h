// A nest as work on rows: equal, contiguous parts of its buffers, each of which only its own
// iterations of the outermost loops touch, or of the reduction in a sum down columns.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// For a scheduled nest, the most rows that the marked buffers have. At least 1.
int64_t CountRows(const LoopNest& nest, const std::vector<bool>& marked);

// The pieces of a sum down columns decide its order, and so must stay. 0 if they are not whole
// rows.
std::optional<int64_t> FixedRowsInChunk(const LoopNest& nest, int64_t rows);

// Its loops, cut so that each chunk does `each` of `rows`, which divide those that it has. None if
// a step would reach across two chunks. It changes no result.
std::optional<std::vector<Loop>> CutByRows(const LoopNest& nest, int64_t rows, int64_t each);

}  // namespace keel::codegen
