// Questions to a plugin that take more than one call.
#pragma once

#include <optional>
#include <string>

#include "abi/plugin.h"

namespace keel::abi {

struct OptimizedProgram {
  std::string format;
  std::string code;
};
// None if the plugin will not give it.
std::optional<OptimizedProgram> OptimizedProgramOf(const Plugin& plugin,
                                                   PJRT_Executable* executable);

// XLA aborts when it is asked for the dimensions or the layout of a token.
bool IsToken(const Plugin& plugin, PJRT_Buffer* buffer);

absl::StatusOr<int> IdOf(const Plugin& plugin, PJRT_Device* device);

}  // namespace keel::abi
