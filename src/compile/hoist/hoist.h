// Computes once what is the same on every trip of a loop, and only if the loop would have.
//
// Work on every trip's path moves before the loop, behind the loop's condition unless that is known
// to hold. Work in a branch stays where it is, and its results are kept from the first time on.
#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace keel::compile {

// Keeps at most `allowance` more bytes alive during any one nest of loops. Returns the most that it
// does, which is 0 if it has changed nothing. Otherwise leaves dead ops behind.
int64_t HoistInvariants(ir::Block& program, int64_t allowance);

}  // namespace keel::compile
