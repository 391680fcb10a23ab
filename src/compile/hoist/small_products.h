// Lays out the matrices of a loop's small products so that vectors run along the results.
#pragma once

#include <cstdint>

#include "ir/builder.h"

namespace keel::compile {

// Transposes matrices from outside the loop before it, where that spares each trip the sums across
// lanes. The copies come out of `allowance`.
void TransposeSmallMatrices(ir::Op& loop, ir::Builder& before, int64_t& allowance);

}  // namespace keel::compile
