#include "delegate/child/callback_handler.h"

#include <cstring>

#include "abi/element_types.h"
#include "delegate/cuda_driver.h"
#include "import/outline/outline.h"
#include "lifecycle/contain.h"

namespace keel::remote {
namespace {

// Copies between the host and the memory that the handler's tensors are in.
class Copier {
 public:
  static absl::StatusOr<Copier> For(const ffi::CallFrame& frame, bool is_on_gpu) {
    if (!is_on_gpu) return Copier();
    Copier copier;
    copier.driver_ = delegate::CudaDriver::Find();
    ffi::GetArgs<void*> stream = {{sizeof(stream)}, frame.context};
    if (copier.driver_ == nullptr || frame.table->get_stream(&stream) != nullptr)
      return Unimplemented(
          "a host callback can leave an isolated plugin only from a CPU or a CUDA device");
    copier.stream_ = stream.value;
    return copier;
  }

  void Copy(void* target, const void* source, size_t bytes, bool to_host) {
    if (bytes == 0) return;
    if (driver_ == nullptr) {
      std::memcpy(target, source, bytes);
    } else {
      Note((to_host ? driver_->copy_to_host : driver_->copy_to_device)(target, source, bytes,
                                                                       stream_));
    }
  }

  absl::Status Await() {
    if (driver_ != nullptr) Note(driver_->synchronize(stream_));
    return status_;
  }

 private:
  void Note(int result) {
    if (result != delegate::CudaDriver::kSuccess)
      status_.Update(Internal("copying a callback's arrays failed with CUDA error ", result));
  }

  const delegate::CudaDriver* driver_ = nullptr;
  void* stream_ = nullptr;
  absl::Status status_;
};

const ffi::Tensor& TensorAt(const ffi::Operands& operands, size_t position) {
  return *static_cast<const ffi::Tensor*>(operands.values[position]);
}

absl::StatusOr<ir::Type> TypeOf(const ffi::Tensor& tensor) {
  const auto element = abi::ElementOfPrimitiveType(static_cast<int>(tensor.type));
  if (!element)
    return Unimplemented("a callback has the element type ", static_cast<int>(tensor.type));
  return ir::Type{*element, {tensor.dims, tensor.dims + tensor.rank}};
}

absl::StatusOr<uint64_t> IndexIn(const ffi::Dictionary& attributes) {
  for (int64_t i = 0; i < attributes.size; ++i) {
    if (std::string_view(attributes.names[i]->data, attributes.names[i]->size) == "index")
      return *static_cast<uint64_t*>(static_cast<ffi::Scalar*>(attributes.values[i])->value);
  }
  return InvalidArgument("a callback has no index");
}

absl::Status Relay(const ffi::CallFrame& frame) {
  int64_t type_id = CallbackRoute::kTypeId;
  ffi::UserDataArgs user_data = {{sizeof(user_data)}, frame.context, &type_id};
  if (frame.table->get_user_data(&user_data) != nullptr)
    return FailedPrecondition("the program has a callback, but the launch has none");
  const auto& route = *static_cast<const CallbackRoute*>(user_data.data);
  KEEL_ASSIGN(Copier copier, Copier::For(frame, route.is_on_gpu));
  CallBack question = {.launch = route.launch};
  KEEL_ASSIGN(question.index, IndexIn(frame.attributes));
  for (int64_t i = 0; i < frame.results.size; ++i) {
    KEEL_ASSIGN(question.results.emplace_back(), TypeOf(TensorAt(frame.results, i)));
  }
  for (int64_t i = 0; i < frame.arguments.size; ++i) {
    KEEL_ASSIGN(const ir::Type type, TypeOf(TensorAt(frame.arguments, i)));
    question.arguments.emplace_back(type, std::string(import::PackedBytes(type), '\0'));
  }
  for (size_t i = 0; auto& [type, bytes] : question.arguments)
    copier.Copy(bytes.data(), TensorAt(frame.arguments, i++).data, bytes.size(), true);
  KEEL_RETURN_IF_ERROR(copier.Await());
  KEEL_ASSIGN(const std::string answer, route.reporter->Ask(std::move(question)));
  KEEL_ASSIGN(const auto results, Decode<std::vector<std::string>>(answer));
  for (size_t i = 0; i < results.size(); ++i)
    copier.Copy(TensorAt(frame.results, i).data, results[i].data(), results[i].size(), false);
  return copier.Await();
}

}  // namespace

ffi::Failure* CallParent(ffi::CallFrame* frame) {
  const auto* request = static_cast<ffi::MetadataRequest*>(frame->header.extensions);
  if (request != nullptr && request->kind == ffi::MetadataRequest().kind) {
    // It uses nothing that came later, and so suits every vendor.
    request->metadata->version = {.major = 0, .minor = 1};
    request->metadata->traits = 0;
    return nullptr;
  }
  const absl::Status status = lifecycle::Contain([&] { return Relay(*frame); });
  if (status.ok()) return nullptr;
  const std::string message(status.message());
  ffi::CreateFailureArgs failure = {
      {sizeof(failure)}, message.c_str(), static_cast<uint32_t>(status.code())};
  return frame->table->create_failure(&failure);
}

}  // namespace keel::remote
