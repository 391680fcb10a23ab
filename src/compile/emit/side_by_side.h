// Finds stretches of kernels that each keep to one thread, but fall into strands that touch
// different memory, and makes them one kernel that gives each strand a thread.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "codegen/generator.h"
#include "compile/memory/memory_plan.h"
#include "compile/tile/flow.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

struct SideBySide {
  std::vector<std::vector<const Task*>> strands;  // Each runs in order. None, or several.
  size_t tasks = 1;  // How many of those given it stands for, or that are best run as they are.
};

// From the first of `tasks` on.
SideBySide FindSideBySide(std::span<const Task> tasks, const Flow& flow, const MemoryPlan& memory);

runtime::Step AsOneStep(const SideBySide& group, const Flow& flow, const MemoryPlan& memory,
                        codegen::Generator& generator);

}  // namespace keel::compile
