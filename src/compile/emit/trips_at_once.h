// Makes one kernel of a loop whose trips are independent. A thread takes a trip through all of its
// steps, with temporaries in its own scratch, so that they stay in its caches and no core waits.
#pragma once

#include <optional>
#include <span>

#include "compile/memory/memory_plan.h"

namespace keel::compile {

// `body` has the steps of a trip. None where it cannot be done, would not pay, or needs more than
// `spare_bytes` for the temporaries of all cores.
std::optional<runtime::Step> TripsAtOnce(const Task& loop, std::span<const runtime::Step> body,
                                         const Flow& flow, const MemoryPlan& memory,
                                         int64_t spare_bytes);

}  // namespace keel::compile
