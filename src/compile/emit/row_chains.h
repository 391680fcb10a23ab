// Kernels that follow each other through the rows of a large tensor, as those of a softmax or a
// normalisation do. In one step, a few rows go through all of them while they are in the cache.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compile/memory/memory_plan.h"

namespace keel::compile {

using Nests = std::vector<std::shared_ptr<const codegen::LoopNest>>;

// The nests of the first few tasks, cut so that each chunk needs only its namesakes in the earlier
// ones. None if they gain nothing.
Nests ChainByRows(std::span<const Task> tasks, const Flow& flow, const MemoryPlan& memory);

}  // namespace keel::compile
