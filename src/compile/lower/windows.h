// Kernels know nothing of a window's edges and holes: those become a pad, which fuses.
#pragma once

#include "ir/builder.h"

namespace keel::compile {

// The inputs of a reduce_window, with its padding and its base dilations applied.
ir::Values PaddedInputs(ir::Builder& builder, const ir::Op& window);

}  // namespace keel::compile
