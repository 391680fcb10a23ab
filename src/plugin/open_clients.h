// The clients of the process, each of which is shut down exactly once: on request or at exit. Safe
// on any thread. A forked child leaves its parent's clients alone.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "base/settings.h"
#include "plugin/client.h"

namespace keel::plugin {

absl::StatusOr<PJRT_Client*> OpenClient(const Settings& settings,
                                        std::unique_ptr<runtime::Network> network);
std::vector<PJRT_Client*> OpenClients();

// On return the gate is closed and the threads are joined. A thread of its own does the joining
// when the caller is one of them, or when a host callback will not return.
void CloseClient(PJRT_Client& client, Clock::duration grace = runtime::Engine::kGrace);
// Returns whether all work has ended.
bool CloseAllClients();

}  // namespace keel::plugin
