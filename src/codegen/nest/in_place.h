// The one proof that a kernel may write an output over an input.
#pragma once

#include <vector>

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// Returns which buffers are in step: each iteration touches its own element of them and no other,
// the same element in all. An input and an output in step can share their memory if their sizes
// are equal. Every store that may then overwrite an input is marked `in_place`, which scheduling
// and emission honour.
std::vector<bool> ProveInStep(LoopNest& nest);

}  // namespace keel::codegen
