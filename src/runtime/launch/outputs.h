// The buffers that a call of Execute returns.
#pragma once

#include <memory>
#include <span>

#include "runtime/launch/execute.h"
#include "runtime/launch/prepare.h"

namespace keel::runtime {

// Without a producer they count as ready. Leaves `done` null.
LaunchResult MakeOutputs(const Executable& executable, std::span<const DeviceMemory> memory,
                         const std::shared_ptr<Producer>& producer);

// An error would reach the user in place of their KeyboardInterrupt. So a call that gives up for
// Ctrl-C succeeds, with results that have failed and that the exception is about to drop.
LaunchResult InterruptedResult(const Executable& executable,
                               std::span<const DeviceArguments> arguments);

}  // namespace keel::runtime
