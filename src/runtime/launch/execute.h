// Launching an executable, as a transaction: either every device gets its memory and will run, or
// the call is refused and nothing has changed. Safe on any thread.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "runtime/memory/buffer.h"
#include "runtime/plan/executable.h"

namespace keel::runtime {

struct LaunchRequest {
  // One list for each of the executable's devices, or one for `only_device`.
  std::span<const std::span<Buffer* const>> arguments;
  // With collectives, the n-th such call for each device joins the n-th gang, which starts when it
  // is complete. A refused call then fails its gang.
  std::optional<int> only_device;
  std::span<const int64_t> never_donate;  // Positions of arguments.
  std::shared_ptr<const UserData> user_data;
};

struct LaunchResult {
  absl::InlinedVector<std::unique_ptr<Buffer>, 4> outputs;  // Device by device.
  std::shared_ptr<lifecycle::Event> done;                   // Null stands for success.
};

// May wait for earlier launches, to get a place in the queue or their memory.
absl::StatusOr<LaunchResult> Execute(const std::shared_ptr<Executable>& executable,
                                     const LaunchRequest& request);

}  // namespace keel::runtime
