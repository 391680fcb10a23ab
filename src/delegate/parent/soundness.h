// Whether what a child says can be used without further checks.
#pragma once

#include "absl/status/status.h"
#include "plugin/pjrt/facts.h"

namespace keel::remote {

absl::Status CheckSound(const plugin::Platform& platform);
absl::Status CheckSound(const plugin::ProgramFacts& facts, const plugin::Platform& platform);

}  // namespace keel::remote
