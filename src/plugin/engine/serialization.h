// An executable is stored as what it was compiled from, and compiled again on load. So an entry
// from another processor or an earlier Keel still loads.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace keel::plugin {

struct Stored {
  std::string_view program;
  std::string_view options;
};

std::string Serialize(const Stored& source);
// Any bytes are safe. The result points into them.
absl::StatusOr<Stored> Deserialize(std::string_view bytes);

}  // namespace keel::plugin
