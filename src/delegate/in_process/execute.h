// A launch through the vendor: checked, guarded, counted until it ends, and under its deadline.
#pragma once

#include "abi/pjrt.h"
#include "absl/status/status.h"

namespace keel::delegate {

absl::Status Execute(PJRT_LoadedExecutable_Execute_Args& args);

}  // namespace keel::delegate
