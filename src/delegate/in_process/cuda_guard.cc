#include "delegate/in_process/cuda_guard.h"

#include <utility>

#include "base/log.h"
#include "base/status.h"

namespace keel::delegate {

namespace {

// Of CUresult.
constexpr int kNotInitialized = 3;
constexpr int kDeinitialized = 4;
constexpr int kStubLibrary = 34;

}  // namespace

CudaGuard::CudaGuard() : driver_(CudaDriver::Found()) {
  if (driver_ != nullptr && driver_->get_context(&context_) != CudaDriver::kSuccess)
    context_ = nullptr;
}

CudaGuard::~CudaGuard() {
  if (const absl::Status status = Restore(); !status.ok()) Warn(Cat(status.message()));
}

absl::Status CudaGuard::Restore() {
  const CudaDriver* driver = std::exchange(driver_, nullptr);
  if (driver == nullptr) return absl::OkStatus();
  void* now = nullptr;
  const int asked = driver->get_context(&now);
  if ((asked == CudaDriver::kSuccess && now == context_) || asked == kNotInitialized ||
      asked == kDeinitialized || asked == kStubLibrary) {
    return absl::OkStatus();
  }
  const int result = driver->set_context(context_);
  if (result == CudaDriver::kSuccess) return absl::OkStatus();
  return Internal(
      "the plugin left this thread in another CUDA context, and cuCtxSetCurrent failed ",
      "with error ", result, " to put the caller's back. Set the device again.");
}

}  // namespace keel::delegate
