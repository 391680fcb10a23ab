// What the expansions of linear algebra share. They work on stacks of matrices, [batch, rows,
// columns]. JAX calls LAPACK instead of most of them, and PyTorch/XLA does not.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "import/expand/array.h"

namespace keel::import::expand {

inline constexpr int64_t kRows = 1;
inline constexpr int64_t kColumns = 2;

inline int64_t Rows(const ir::Type& type) { return type.dims[type.rank() - 2]; }
inline int64_t Columns(const ir::Type& type) { return type.dims.back(); }
ir::IntSpan Batch(const ir::Type& type);
// A vector for each matrix.
ir::Type Vectors(const ir::Type& matrices, int64_t length);

void RequireMatrices(const ir::Type& type, bool square);
void RequireType(const char* what, const ir::Type& actual, const ir::Type& expected);
bool Flag(const Site& site, std::string_view name);

// Makes one dimension of the batch, and widens narrow floats. `Unstack` is the way back.
Array Stack(Array x);
ir::Value* Unstack(Array x, const ir::Type& type);

// The index of each row or column.
Array Positions(Array x, int64_t dimension);
Array OnDiagonal(Array x);
// Without the diagonal.
Array InTriangle(Array x, bool lower);
Array Identity(Array like);
// As a row.
Array Diagonal(Array x);
Array Norm(Array x, const ir::Ints& dimensions);

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

Array Part(Array x, Interval rows, Interval columns);
// `x` with `part` written from the given row and column on.
Array WithPart(Array x, int64_t row, int64_t column, Array part);
// With more rows and columns, of zeros.
Array Extended(Array x, int64_t rows, int64_t columns);

// Cuts `size` columns into panels. A loop works through each, and matrix products between the
// panels do most of the arithmetic. Their number is bounded, and so is the program's size.
std::vector<Interval> Panels(int64_t size, int64_t least_width);

}  // namespace keel::import::expand
