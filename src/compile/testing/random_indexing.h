// Reads and writes at places that are computed, drawn at random.
#pragma once

#include "compile/testing/draft.h"

namespace keel::compile {

// A dynamic slice or a gather.
ir::Value* DrawRead(Draft& d, ir::Value* x);
// A dynamic update or a scatter. Like those below, it has the type of `x`.
ir::Value* DrawUpdate(Draft& d, ir::Value* x);
// A choice between two versions of `x`.
ir::Value* DrawGuardedUpdate(Draft& d, ir::Value* x);
// `x` plus or minus updated zeros.
ir::Value* DrawSparseSum(Draft& d, ir::Value* x);
ir::Value* DrawOneHotWrite(Draft& d, ir::Value* x);

}  // namespace keel::compile
