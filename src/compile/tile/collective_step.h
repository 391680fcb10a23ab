// The runtime's step for a lowered collective op.
#pragma once

#include "ir/graph.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

// Its slots are left to fill in.
runtime::CollectiveStep CollectiveStepFor(const ir::Op& op);

}  // namespace keel::compile
