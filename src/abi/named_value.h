// PJRT's lists of options and attributes.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "abi/pjrt.h"
#include "absl/status/statusor.h"
#include "base/settings.h"

namespace keel::abi {

// In the order of PJRT_NamedValue_Type.
using Value = std::variant<std::string, int64_t, std::vector<int64_t>, float, bool>;
using NamedValues = std::vector<std::pair<std::string, Value>>;

absl::StatusOr<NamedValues> ReadNamedValues(const PJRT_NamedValue* values, size_t count);
// The result points into the argument.
std::vector<PJRT_NamedValue> ViewOf(const NamedValues& values);
// Each value as a user would write it in an environment variable.
NamedTexts AsTexts(const NamedValues& values);

}  // namespace keel::abi
