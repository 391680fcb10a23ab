// Finds neighbouring kernels that cannot be shared among threads, such as scatters, but touch
// different memory, and makes them one kernel that gives each a thread.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "codegen/generator.h"
#include "compile/tile/flow.h"
#include "compile/memory/memory_plan.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

struct SideBySide {
  // Each is run in order: short nests and copies that prepare, then the long one.
  std::vector<std::vector<const Task*>> strands;
  size_t tasks = 0;  // How many of those given it stands for.
};

// For the first of `tasks`. Of use only if it has several strands.
SideBySide FindSideBySide(std::span<const Task> tasks, const Flow& flow, const MemoryPlan& memory);

runtime::Step AsOneStep(const SideBySide& group, const Flow& flow, const MemoryPlan& memory,
                        codegen::Generator& generator);

}  // namespace keel::compile
