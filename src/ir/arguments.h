// Holds the arguments of one device of a launch against the program's parameters, for the CPU
// engine and for the delegate alike.
#pragma once

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "ir/type.h"

namespace keel::ir {

struct Expected {
  const Type* type = nullptr;  // Null where it is not known.
  bool has_shape = true;       // Otherwise only the element type is known.
  bool is_donated = false;
  std::string_view name;
};

struct Given {
  static constexpr int kAnywhere = -1;

  const void* buffer = nullptr;
  const Type* type = nullptr;  // Null where it is not known.
  int device = kAnywhere;
  bool is_deleted = false;
  bool is_of_another_client = false;
};

absl::Status CheckArguments(std::string_view program, int device,
                            std::span<const Expected> parameters, std::span<const Given> arguments);

}  // namespace keel::ir
