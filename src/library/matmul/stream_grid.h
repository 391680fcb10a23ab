// How a product that streams its large operand is cut into chunks.
#pragma once

#include "library/matmul/matmul.h"
#include "library/matmul/streaming.h"
#include "library/matmul/tile_grid.h"

namespace keel::library {

// Between the lines wherever it can be, because memory gives pieces of lines at two thirds of the
// speed. Only the rows, the columns and the batch follow the cores.
TileGrid CutBetweenLines(const MatmulShape& shape, const Streaming& way, int cores);

}  // namespace keel::library
