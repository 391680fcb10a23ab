// A readable form of the IR, for logs and tests. Nothing parses it.
#pragma once

#include <functional>
#include <string>

#include "ir/graph.h"

namespace keel::ir {

// `remark` may give a text to stand after an op.
std::string Print(const Block& block, const std::function<std::string(const Op&)>& remark = {});

}  // namespace keel::ir
