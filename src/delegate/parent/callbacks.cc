#include "delegate/parent/callbacks.h"

#include "abi/element_types.h"
#include "abi/error.h"
#include "abi/extensions.h"
#include "abi/ffi.h"
#include "base/os/machine.h"
#include "delegate/parent/custom_calls.h"
#include "import/outline/outline.h"

namespace keel::remote {
namespace {

// The handler asks for nothing on another thread.
thread_local CallbackLoan loan_of_this_thread;

ffi::Failure* AsFailure(const absl::Status& status) {
  return reinterpret_cast<ffi::Failure*>(abi::MakeError(status));
}
PJRT_Error* AsError(ffi::Failure* failure) { return reinterpret_cast<PJRT_Error*>(failure); }

// All that the handler uses. Its state is only for results that are not row-major, and Keel's
// Python sees to it that they are.
constexpr ffi::Table kServices = {
    .header = {offsetof(ffi::Table, later)},
    .version = {.major = ffi::kMajorVersion, .minor = ffi::kMinorVersion},
    .create_failure =
        [](ffi::CreateFailureArgs* args) {
          return AsFailure(abi::FailureOf(static_cast<int>(args->code), args->message));
        },
    .get_user_data = [](ffi::UserDataArgs* args) -> ffi::Failure* {
      args->data = loan_of_this_thread->python;
      return nullptr;
    },
    .get_state = [](ffi::StateArgs* args) -> ffi::Failure* {
      args->state = nullptr;
      return nullptr;
    }};

// The types and the bytes must outlive it.
class TensorList {
 public:
  explicit TensorList(size_t count) : kinds_(count, ffi::OperandKind::kBuffer) {
    tensors_.reserve(count);
  }

  void Add(const ir::Type& type, std::string& bytes) {
    pointers_.push_back(&tensors_.emplace_back(
        ffi::Tensor{.type = static_cast<ffi::DataType>(abi::PrimitiveTypeOf(type.element)),
                    .data = bytes.data(),
                    .rank = type.rank(),
                    .dims = type.dims.data()}));
  }

  ffi::Operands operands() {
    return {.size = std::ssize(pointers_), .kinds = kinds_.data(), .values = pointers_.data()};
  }

 private:
  std::vector<ffi::OperandKind> kinds_;
  std::vector<ffi::Tensor> tensors_;
  std::vector<void*> pointers_;
};

absl::Status CheckCallback(const CallBack& question, const abi::JaxCallbacks* callbacks) {
  const bool has_its_bytes = std::ranges::all_of(question.arguments, [](const auto& argument) {
    return import::PackedBytes(argument.first) == std::ssize(argument.second);
  });
  if (callbacks == nullptr || question.index >= callbacks->count || !has_its_bytes)
    return Internal("the plugin has called a callback that the launch does not have");
  static const int64_t kHostBytes = UsableMemoryBytes();
  int64_t bytes = 0;
  for (const ir::Type& type : question.results) bytes = SaturatingAdd(bytes, type.bytes());
  if (bytes <= kHostBytes) return absl::OkStatus();
  return ResourceExhausted("a callback's results do not fit in the host's memory");
}

}  // namespace

absl::StatusOr<std::string> RunCallback(CallBack question, CallbackLoan loan) {
  KEEL_RETURN_IF_ERROR(CheckCallback(question, loan ? loan->python : nullptr));
  auto* handler = reinterpret_cast<ffi::Failure* (*)(ffi::CallFrame*)>(PythonCallbackHandler());
  if (handler == nullptr) return Unimplemented("jaxlib's handler for callbacks is not registered");
  TensorList arguments(question.arguments.size());
  for (auto& [type, bytes] : question.arguments) arguments.Add(type, bytes);
  TensorList results(question.results.size());
  std::vector<std::string> answer(question.results.size());
  for (size_t i = 0; i < answer.size(); ++i) {
    answer[i].resize(import::PackedBytes(question.results[i]));
    results.Add(question.results[i], answer[i]);
  }
  ffi::Scalar index = {static_cast<ffi::DataType>(abi::PrimitiveTypeOf(ir::ElementType::kU64)),
                       &question.index};
  ffi::AttributeKind kind = ffi::AttributeKind::kScalar;
  ffi::Text name = {"index", 5};
  ffi::Text* names = &name;
  void* values = &index;
  ffi::CallFrame frame = {
      .header = {ffi::kCallFrameSize},
      .table = &kServices,
      .stage = ffi::Stage::kExecute,
      .arguments = arguments.operands(),
      .results = results.operands(),
      .attributes = {.size = 1, .kinds = &kind, .names = &names, .values = &values}};
  loan_of_this_thread = std::move(loan);
  const absl::Status status = abi::TakeOwnError(AsError(handler(&frame)));
  ReturnCallbackLoan();
  KEEL_RETURN_IF_ERROR(status);
  return Encode(answer);
}

void ReturnCallbackLoan() { loan_of_this_thread.reset(); }

}  // namespace keel::remote
