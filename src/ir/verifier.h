// Checks that a program is well formed, so that no later stage has to.
#pragma once

#include "absl/status/status.h"
#include "ir/graph.h"

namespace keel::ir {

// Checks one op and the types of its regions, but not the ops within them. The error names the op
// and its source line.
absl::Status VerifyOp(const Op& op);

// Checks every op, and that each value is defined before its use.
absl::Status Verify(const Block& program);
// And the nesting and the donations.
absl::Status Verify(const Module& module);

}  // namespace keel::ir
