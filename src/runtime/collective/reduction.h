// The arithmetic of collectives.
#pragma once

#include <cstdint>

#include "ir/type.h"
#include "runtime/plan/plan.h"

namespace keel::runtime {

// total[i] = total[i] op values[i], over `bytes` bytes. The two do not overlap.
using Accumulate = void (*)(void* total, const void* values, int64_t bytes);

// For the element types that CollectiveStep allows.
Accumulate AccumulateFor(Reduction reduction, ir::ElementType element);

}  // namespace keel::runtime
