// Compiles a program for the engine.
#pragma once

#include "plugin/engine/client.h"

namespace keel::plugin {

enum class Origin : uint8_t { kFramework, kStored };

absl::StatusOr<std::shared_ptr<Program>> CompileFor(EngineClient& client,
                                                    std::string_view program_bytes,
                                                    std::string_view options_bytes, Origin origin);

}  // namespace keel::plugin
