// Threads that finish an engine's shutdown when the caller cannot. Safe on any thread.
#pragma once

#include "base/clock.h"
#include "runtime/engine.h"

namespace keel::plugin {

void StartReaper(runtime::Engine& engine, Clock::duration worth_waiting);
// Returns whether none is left.
bool JoinReapers(bool wait);

}  // namespace keel::plugin
