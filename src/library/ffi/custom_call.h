// Calls to handlers of XLA's foreign function interface: Python callbacks, LAPACK, users' own.
// They are registered through library/ffi/registry.h.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/attribute.h"
#include "ir/type.h"
#include "library/routine.h"

namespace keel::library {

struct CustomCallSpec {
  std::string target;
  ir::Config config;
  // With the dimensions that the handler sees. The compiler has put the bytes in its layouts.
  std::vector<ir::Type> operands;
  std::vector<ir::Type> results;
};

// Buffers: operands, results. They may be empty or tokens, and an operand that the call aliases
// to a result has the same address. An unknown target is an error that names it.
absl::StatusOr<Routine> CustomCall(const CustomCallSpec& spec);

}  // namespace keel::library
