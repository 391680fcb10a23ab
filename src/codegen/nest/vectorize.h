// Chooses which loop of a nest runs in vector lanes and which is unrolled.
#pragma once

#include "codegen/nest/loop_nest.h"
#include "codegen/target.h"

namespace keel::codegen {

// Sets the two loops and their steps, moves them inwards, and estimates the time.
void Vectorize(LoopNest& nest, const Target& target);

}  // namespace keel::codegen
