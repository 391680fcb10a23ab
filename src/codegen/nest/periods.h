// Proves that the iterations of a loop each keep to their own share of a buffer.
#pragma once

#include <cstdint>
#include <optional>

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// A number of bytes such that iteration i of n touches only the i-th n-th of each run of so many.
// The runs begin `offset` bytes before the nest's buffer.
std::optional<int64_t> PeriodOf(const LoopNest& nest, const Access& access, const Loop& loop,
                                int64_t offset);

}  // namespace keel::codegen
