// The later stages of a program as text, for dumps and tests. Nothing parses it.
#pragma once

#include <string>

#include "compile/fuse/fusion.h"
#include "compile/memory/memory_plan.h"

namespace keel::compile {

// With a remark after each op that is not simply computed where it is read.
std::string List(const ir::Block& program, const Fusion& fusion);
// Each task with what it reads and writes: tensors, or with a plan for the memory, their places.
std::string List(const Flow& flow, const MemoryPlan* memory = nullptr);

}  // namespace keel::compile
