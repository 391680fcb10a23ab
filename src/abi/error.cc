#include "abi/error.h"

#include "abi/entry.h"
#include "absl/strings/cord.h"
#include "base/status.h"

namespace keel::abi {
namespace {

void Destroy(PJRT_Error* error);

void GetMessage(const PJRT_Error* error, const char** data, size_t* size) {
  const absl::string_view message = error != nullptr ? error->status.message() : "";
  *data = message.data();
  *size = message.size();
}

// Both sides number their codes as gRPC does.
PJRT_Error_Code GetCode(const PJRT_Error* error) {
  return error != nullptr ? static_cast<PJRT_Error_Code>(error->status.code()) : PJRT_Error_Code_OK;
}

void ForEachPayload(const PJRT_Error* error, PayloadVisitor visit, void* user_arg) {
  error->status.ForEachPayload([&](absl::string_view key, const absl::Cord& payload) {
    const std::string value(payload);
    visit(key.data(), key.size(), value.data(), value.size(), user_arg);
  });
}

constexpr ErrorFunctions kFunctions = {
    sizeof(ErrorFunctions), sizeof(PJRT_Error), nullptr, Destroy, GetMessage, GetCode,
    ForEachPayload};

// Made at load, while there is memory. NOLINTNEXTLINE(bugprone-throwing-static-initialization)
PJRT_Error* const kOutOfMemory =
    new PJRT_Error{&kFunctions, ResourceExhausted("the host is out of memory")};

void Destroy(PJRT_Error* error) {
  if (error != kOutOfMemory) delete error;
}

}  // namespace

PJRT_Error* MakeError(const absl::Status& status) noexcept {
  if (status.ok()) return nullptr;
  try {
    if (!status.message().empty()) return new PJRT_Error{&kFunctions, status};
    return new PJRT_Error{
        &kFunctions, Error(status.code(), "failed with ", absl::StatusCodeToString(status.code()))};
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

// The first word of an older plugin's error is something else, but never this address.
bool IsOwnError(const PJRT_Error* error) {
  return error == nullptr || error->functions == &kFunctions;
}

absl::Status TakeOwnError(PJRT_Error* error) {
  absl::Status status = error != nullptr ? error->status : absl::OkStatus();
  Destroy(error);
  return status;
}

absl::Status FailureOf(int code, std::string_view message) {
  const bool is_known = code > 0 && code <= PJRT_Error_Code_UNAUTHENTICATED;
  return Error(is_known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown,
               message);
}

PJRT_CallbackError* CallbackErrorMaker() {
  static PJRT_CallbackError make = [](PJRT_Error_Code code, const char* text, size_t size) {
    return MakeError(FailureOf(NumberOf(code), {text, size}));
  };
  return &make;
}

PJRT_Error* MakeErrorWith(PJRT_CallbackError* maker, const absl::Status& status) {
  if (status.ok()) return nullptr;
  return (*maker)(static_cast<PJRT_Error_Code>(status.code()), status.message().data(),
                  status.message().size());
}

void ServeOwnErrors(Api& api) {
  api.PJRT_Error_Destroy = ErrorDestroy;
  api.PJRT_Error_Message = ErrorMessage;
  api.PJRT_Error_GetCode = Entry<ErrorGetCode>;
  api.PJRT_Error_ForEachPayload = Entry<ErrorForEachPayload>;
}

void ErrorDestroy(PJRT_Error_Destroy_Args* args) noexcept { Destroy(Widened(args).error); }

void ErrorMessage(PJRT_Error_Message_Args* args) noexcept {
  PJRT_Error_Message_Args whole = Widened(args);
  GetMessage(whole.error, &whole.message, &whole.message_size);
  CopyBack(whole, args);
}

absl::Status ErrorGetCode(PJRT_Error_GetCode_Args& args) {
  args.code = GetCode(args.error);
  return absl::OkStatus();
}

absl::Status ErrorForEachPayload(PJRT_Error_ForEachPayload_Args& args) {
  KEEL_NOT_NULL(args.visitor);
  if (args.error != nullptr) ForEachPayload(args.error, args.visitor, args.user_arg);
  return absl::OkStatus();
}

}  // namespace keel::abi
