// Sees the operands of a dot_general as the strided matrices that the library multiplies.
#pragma once

#include <optional>

#include "ir/contraction_dims.h"
#include "library/matmul/matmul.h"

namespace keel::compile {

// None if the operand must be transposed first.
std::optional<library::MatrixLayout> AsMatrix(const ir::Type& type, const ir::DotSide& side,
                                              bool is_left);

// For an op whose operands are matrices.
library::MatmulShape MatmulShapeOf(const ir::Op& dot);

}  // namespace keel::compile
