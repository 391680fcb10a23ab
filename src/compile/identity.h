// What the processes of a job must agree on before they meet in a collective. Names and source
// locations are no part of it.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

// Of all that one device computes, constants included.
uint64_t IdentityOfProgram(const ir::Block& block);
// Of the collectives alone.
uint64_t IdentityOfCollectives(const runtime::Plan& plan);

}  // namespace keel::compile
