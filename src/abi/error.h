// Statuses as PJRT errors.
#pragma once

#include "abi/pjrt.h"
#include "absl/status/status.h"

struct PJRT_Error {
  const keel::abi::ErrorFunctions* functions;
  absl::Status status;
};

namespace keel::abi {

// Null for OK. The message is never empty, and running out of memory here still gives an error.
PJRT_Error* MakeError(const absl::Status& status) noexcept;
// Whether this library made it. Null counts as its own.
bool IsOwnError(const PJRT_Error* error);
// Frees an error of this library's.
absl::Status TakeOwnError(PJRT_Error* error);

// A failure as the C API passes one in fields. A code that is none, or OK, becomes UNKNOWN.
absl::Status FailureOf(int code, std::string_view message);
// For a callback to make its error with.
PJRT_CallbackError* CallbackErrorMaker();
// An error of the plugin's that has called back. Null for OK.
PJRT_Error* MakeErrorWith(PJRT_CallbackError* maker, const absl::Status& status);

void ServeOwnErrors(Api& api);
void ErrorDestroy(PJRT_Error_Destroy_Args* args) noexcept;
void ErrorMessage(PJRT_Error_Message_Args* args) noexcept;
absl::Status ErrorGetCode(PJRT_Error_GetCode_Args& args);
absl::Status ErrorForEachPayload(PJRT_Error_ForEachPayload_Args& args);

}  // namespace keel::abi
