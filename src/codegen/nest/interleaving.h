// Finds the stores that fill whole vectors of memory together, although each one is strided.
#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "codegen/nest/dependence.h"

namespace keel::codegen {

// In the order of their addresses. Most runs have one store.
using StoreRun = absl::InlinedVector<const Store*, 1>;

// With lanes along the loop at this position. Several stores in a run have its size as their
// stride.
std::vector<StoreRun> RunsOf(const std::vector<Store>& stores, const LoopNest& nest,
                             const Dependence& dependence, int loop);

}  // namespace keel::codegen
