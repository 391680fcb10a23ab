// Puts an object file's code in executable memory.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "codegen/llvm/machine_code.h"

namespace keel::codegen {

absl::StatusOr<MachineCode> LoadObject(std::string_view object);

}  // namespace keel::codegen
