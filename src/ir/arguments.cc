#include "ir/arguments.h"

#include <algorithm>

#include "base/status.h"

namespace keel::ir {
namespace {

bool Suits(const Given& given, const Expected& expected) {
  if (given.type == nullptr || expected.type == nullptr || *given.type == *expected.type)
    return true;
  // Frameworks pass an empty tensor for a token.
  if (given.type->bytes() == 0 && expected.type->bytes() == 0) return true;
  return !expected.has_shape && given.type->element == expected.type->element;
}

// Empty if there is nothing wrong.
std::string FaultOf(const Given& given, const Expected& expected, int device) {
  if (given.buffer == nullptr) return " is null";
  if (given.is_of_another_client) return " belongs to another client";
  if (given.is_deleted) return ": Buffer has been deleted or donated.";
  if (given.device != device && given.device != Given::kAnywhere) {
    return Cat(" is a buffer on device ", given.device, ". Copy it to device ", device, " first.");
  }
  if (Suits(given, expected)) return {};
  return Cat(" is ", given.type->ToString(), " (", given.type->bytes(),
             " bytes), but the program was compiled for ", expected.type->ToString(), " (",
             expected.type->bytes(), " bytes)");
}

}  // namespace

absl::Status CheckArguments(std::string_view program, int device,
                            std::span<const Expected> parameters,
                            std::span<const Given> arguments) {
  if (arguments.size() != parameters.size()) {
    return InvalidArgument(program, " takes ", parameters.size(), " arguments, but got ",
                           arguments.size(), " on device ", device);
  }
  const auto refuse = [&](size_t position, const auto&... parts) {
    const std::string_view name = parameters[position].name;
    return InvalidArgument("argument ", position, name.empty() ? "" : Cat(" (", name, ")"), " of ",
                           program, " on device ", device, parts...);
  };
  using Use = std::pair<const void*, size_t>;
  absl::InlinedVector<Use, 16> donated;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string fault = FaultOf(arguments[i], parameters[i], device);
    if (!fault.empty()) return refuse(i, fault);
    if (parameters[i].is_donated) donated.emplace_back(arguments[i].buffer, i);
  }
  std::ranges::sort(donated);
  for (size_t i = 0; i < arguments.size() && !donated.empty(); ++i) {
    const Use* first = std::ranges::lower_bound(donated, Use(arguments[i].buffer, 0));
    if (first == donated.end() || first->first != arguments[i].buffer || first->second == i)
      continue;
    return refuse(first->second, " is donated, but the same buffer is also ",
                  parameters[i].is_donated ? "donated as" : "passed as", " argument ", i,
                  ". Pass a copy for one of them, or do not donate it.");
  }
  return absl::OkStatus();
}

}  // namespace keel::ir
