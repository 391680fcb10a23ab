// Draws a program from bytes, compiles and runs it, and compares with the interpreter.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"

namespace keel::compile {

// False if the interpreter has no exact answer. An error shows the program.
absl::StatusOr<bool> CheckRandomGraph(std::string_view bytes);

}  // namespace keel::compile
