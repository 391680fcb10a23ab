// Changes to a block in place, for passes that leave most of it as it is.
#pragma once

#include <memory>
#include <vector>

#include "ir/builder.h"

namespace keel::ir {

// Its operands, then what its regions capture.
Values InputsOf(const Op& op);

// In the block and in the regions within it.
void ReplaceUses(Block& block, const ValueMap& map);

// A while or a case with only the results, and the state, that `keep` marks. `map` learns what has
// become of them. `op` is left with what was dropped, and must outlive the map.
std::unique_ptr<Op> WithFewerResults(Op& op, const std::vector<bool>& keep, ValueMap& map);
// Likewise, after values were appended to its regions' results and, in a while, to its state.
std::unique_ptr<Op> WithMoreResults(Op& op, ValueMap& map);

}  // namespace keel::ir
