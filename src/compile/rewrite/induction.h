// What can be known of a while loop before it runs, from its induction variables: the integers of
// its state to which each trip adds a constant.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/expr/expr.h"
#include "ir/graph.h"

namespace keel::compile {

// What a trip adds to this member of the state, if it is an induction variable.
std::optional<int64_t> StepOf(const ir::Op& loop, size_t member);

// If the condition compares an induction variable with a constant that it meets without wrapping.
std::optional<int64_t> CountTrips(const ir::Op& loop);

// On what the body sees of a member.
std::optional<ir::Bounds> BoundsInBody(const ir::Op& loop, size_t member);

}  // namespace keel::compile
