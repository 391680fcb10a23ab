// Gives a nest just the parts of its buffers that it touches. Kernels that work on different
// slices of a tensor then have the same code.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

struct BufferPart {
  int buffer = 0;  // Its place in the old list.
  int64_t offset_bytes = 0;
};

// Returns where each of the nest's new buffers lies.
std::vector<BufferPart> NarrowBuffers(LoopNest& nest);

}  // namespace keel::codegen
