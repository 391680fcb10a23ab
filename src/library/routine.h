// What the library hands to the compiler for an op that is not generated.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/plan/kernel.h"

namespace keel::library {

// The phases run one after the other. Each gets the same buffers: the inputs, the outputs, and
// last the workspace, if there is one. No output overlaps another buffer, and no tensor is empty,
// unless the routine says otherwise.
struct Routine {
  std::vector<std::shared_ptr<const runtime::Kernel>> phases;
  int64_t workspace_bytes = 0;
};

}  // namespace keel::library
