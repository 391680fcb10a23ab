// The process's handlers and user types for XLA's foreign function interface. Safe on any thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"

struct XLA_FFI_CallFrame;
struct XLA_FFI_Error;

namespace keel::ffi {

using HandlerFunction = XLA_FFI_Error* (*)(XLA_FFI_CallFrame*);
using Deleter = void (*)(void*);

struct Handler {
  HandlerFunction instantiate = nullptr;
  HandlerFunction prepare = nullptr;
  HandlerFunction initialize = nullptr;
  HandlerFunction execute = nullptr;  // Required.
  // False only for one that is known never to wait or to call the framework, as LAPACK's.
  bool blocking = true;
  // Answers a request for state that was never set with null instead of an error. It is for
  // jaxlib's Python callbacks, whose instantiate stage cannot be reached from outside jaxlib, and
  // which use their state only for results that are not row-major.
  bool state_may_be_null = false;
};

// Replaces any handler of that name for programs that are compiled later.
absl::Status RegisterHandler(std::string_view name, const Handler& handler);
std::optional<Handler> FindHandler(std::string_view name);

// Returns the type's id: `id`, if another registry has already given it one, or else, for 0, the
// one that the name has here or a new one. `deleter` may be null for a type that is never state.
absl::StatusOr<int64_t> RegisterType(std::string_view name, int64_t id, Deleter deleter);
// Null for an unknown type.
Deleter FindDeleter(int64_t type_id);

}  // namespace keel::ffi
