// Cuts a nest into pieces within which its choices are known: the part of a concatenation, the
// inside of a pad, the phase of an interleaving, the place along a short axis. Pieces of one length
// share their loop, so that they compute what they have in common once and store whole vectors.
#pragma once

#include <vector>

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// Nests with merged loops, to run in any order on the same buffers. Cuts only where that pays.
std::vector<LoopNest> Specialize(const LoopNest& nest);

}  // namespace keel::codegen
