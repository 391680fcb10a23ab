// Reads the struct of a launch.
#pragma once

#include "abi/entry.h"
#include "base/settings.h"

namespace keel::abi {

// No list may be null that has an element.
inline absl::Status CheckLists(const PJRT_LoadedExecutable_Execute_Args& args, size_t outputs) {
  if (args.num_devices > kMaxDevices) {
    return InvalidArgument("a launch has arguments for ", args.num_devices,
                           " devices; the limit is ", kMaxDevices);
  }
  for (size_t device = 0; device < args.num_devices; ++device) {
    if (args.num_args > 0) {
      KEEL_NOT_NULL(args.argument_lists);
      KEEL_NOT_NULL(args.argument_lists[device]);
    }
    if (outputs > 0) {
      KEEL_NOT_NULL(args.output_lists);
      KEEL_NOT_NULL(args.output_lists[device]);
    }
  }
  return absl::OkStatus();
}

inline absl::StatusOr<std::span<const int64_t>> NeverDonated(
    const PJRT_LoadedExecutable_Execute_Args& args) {
  const PJRT_ExecuteOptions options = Widened(args.options);
  return ArrayOf(options.non_donatable_input_indices, options.num_non_donatable_input_indices,
                 "non_donatable_input_indices");
}

// For a send or a receive. Whoever gets it frees it.
inline PJRT_Chunk ChunkOf(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  return {owned->data(), owned->size(),
          [](void*, void* it) { delete static_cast<std::string*>(it); }, owned};
}

}  // namespace keel::abi
