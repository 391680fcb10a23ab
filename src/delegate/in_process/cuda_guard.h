// Puts the calling thread's CUDA context back after a call of the vendor, a null one too.
//
// It is the context that is guarded, because cudaSetDevice would create one on a card that the
// caller never used. Without a driver it does nothing.
#pragma once

#include "absl/status/status.h"
#include "delegate/cuda_driver.h"

namespace keel::delegate {

class CudaGuard {
 public:
  CudaGuard();
  // Restores if nobody has, and logs a failure.
  ~CudaGuard();
  CudaGuard(const CudaGuard&) = delete;
  CudaGuard& operator=(const CudaGuard&) = delete;

  absl::Status Restore();

 private:
  const CudaDriver* driver_;  // Null when there is nothing to restore.
  void* context_ = nullptr;
};

}  // namespace keel::delegate
