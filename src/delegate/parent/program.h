// A program of the vendor's in a child process. Its source is kept, so that a new child can load
// it.
#pragma once

#include "delegate/parent/client.h"
#include "lifecycle/injection.h"

namespace keel::remote {

absl::StatusOr<std::shared_ptr<plugin::Program>> LoadProgram(RemoteClient& client,
                                                             const plugin::Source& source);

// A step that happens in this process: waits for an injected delay, and returns an injected
// failure.
absl::Status PassFault(const lifecycle::FaultRules& rules, lifecycle::FaultSite site, int device);

}  // namespace keel::remote
