// Emits the loops of a scheduled nest.
#pragma once

#include <span>

#include "codegen/llvm/builder.h"
#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// Emits one chunk at the builder's position. `chunk` is an i64.
void EmitNest(const LlvmBuilder& llvm, const LoopNest& nest, std::span<const Value> buffers,
              Value chunk);

}  // namespace keel::codegen
