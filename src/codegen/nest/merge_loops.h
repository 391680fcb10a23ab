// Joins neighbouring loops that run through memory as one would.
#pragma once

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// Also numbers the loops in order, so that kernels that differ only in rank share their code.
LoopNest MergeLoops(const LoopNest& nest);

}  // namespace keel::codegen
