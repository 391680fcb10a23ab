// Writes tasks out as the plan's flat list of steps.
#pragma once

#include <vector>

#include "codegen/generator.h"
#include "compile/memory/memory_plan.h"
#include "compile/tile/flow.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

// Threads may keep `spare_bytes` of temporaries in their scratch.
std::vector<runtime::Step> MakeSteps(const Flow& flow, const MemoryPlan& memory,
                                     int64_t spare_bytes, codegen::Generator& generator);

}  // namespace keel::compile
