// Single ops and the idioms that the passes look for, drawn at random.
#pragma once

#include "compile/testing/draft.h"

namespace keel::compile {

// Adds some ops to the block, and returns the last one's result.
ir::Value* DrawValue(Draft& draft);
// A later version of `x`, of the same type.
ir::Value* DrawSuccessor(Draft& draft, ir::Value* x);

}  // namespace keel::compile
