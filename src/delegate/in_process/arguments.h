// Checks the arguments of every device of a launch before the vendor sees any of them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "delegate/in_process/handles.h"
#include "delegate/signature.h"

namespace keel::delegate {

struct Loaded {
  Signature signature;

  // The rest is asked of the vendor at the first launch.
  absl::Status status;
  size_t outputs = 0;
  std::vector<int> device_ids;
};

// Keeps the buffers from being destroyed.
using HeldBuffers = absl::InlinedVector<std::shared_ptr<Handle>, 8>;

// Completes what is known of the executable.
absl::StatusOr<HeldBuffers> CheckArguments(Handle& executable,
                                           const PJRT_LoadedExecutable_Execute_Args& args);

}  // namespace keel::delegate
