// The delegate in the caller's process. The vendor's handles pass through unwrapped, so that its
// extensions keep working.
#pragma once

#include "abi/plugin.h"

namespace keel::delegate {

// The vendor's table, with its version and its null slots. Call it once.
const PJRT_Api& WrapInProcess(const abi::Plugin& vendor);

}  // namespace keel::delegate
