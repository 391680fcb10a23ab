// Factorizations and triangular solves of many small real matrices, each in a lane of its own.
#pragma once

#include <cstdint>

#include "ir/type.h"
#include "library/routine.h"

namespace keel::library {

struct SmallBatch {
  ir::ElementType element = ir::ElementType::kF32;  // Or f64.
  int64_t count = 1;
};

// One buffer: [count, rows, columns], or [rows, columns, count].
struct SmallMatrices {
  int64_t rows = 1;
  int64_t columns = 1;
  bool is_batch_last = false;
};

struct TriangularSystem {
  bool left_side = true;
  bool lower = true;
  bool transposed = false;
  bool unit_diagonal = false;
};

// Whether these routines beat a call of LAPACK for each matrix. They take no larger ones.
bool IsSmall(int64_t count, int64_t order, int64_t right_hand_sides);

// Results are as LAPACK defines them. The last buffer of the first two is an int32 status for each.
Routine SmallCholesky(SmallBatch batch, SmallMatrices a, SmallMatrices factor);
Routine SmallLu(SmallBatch batch, SmallMatrices a, SmallMatrices factors, SmallMatrices pivots);
Routine SmallSolve(SmallBatch batch, SmallMatrices a, SmallMatrices b, SmallMatrices x,
                   TriangularSystem system);

}  // namespace keel::library
