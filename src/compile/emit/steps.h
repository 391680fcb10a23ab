// Writes tasks out as the plan's flat list of steps.
#pragma once

#include <vector>

#include "codegen/generator.h"
#include "compile/memory/memory_plan.h"
#include "compile/tile/flow.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

std::vector<runtime::Step> MakeSteps(const Flow& flow, const MemoryPlan& memory,
                                     codegen::Generator& generator);

}  // namespace keel::compile
