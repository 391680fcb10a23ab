#include "delegate/cuda_driver.h"

#include <dlfcn.h>

#include <atomic>

namespace keel::delegate {
namespace {

std::atomic<const CudaDriver*> found_driver = nullptr;

CudaDriver FunctionsOf(void* library) {
  CudaDriver driver = {};
  const auto look_up = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
  };
  look_up(driver.get_context, "cuCtxGetCurrent");
  look_up(driver.set_context, "cuCtxSetCurrent");
  look_up(driver.copy_to_host, "cuMemcpyDtoHAsync_v2");
  look_up(driver.copy_to_device, "cuMemcpyHtoDAsync_v2");
  look_up(driver.synchronize, "cuStreamSynchronize");
  look_up(driver.is_capturing, "cuStreamIsCapturing");
  look_up(driver.count_cards, "cuDeviceGetCount");
  look_up(driver.get_primary_state, "cuDevicePrimaryCtxGetState");
  look_up(driver.retain_primary, "cuDevicePrimaryCtxRetain");
  look_up(driver.get_error_name, "cuGetErrorName");
  look_up(driver.get_error_text, "cuGetErrorString");
  return driver;
}

}  // namespace

const CudaDriver* CudaDriver::Find() {
  if (const CudaDriver* known = Found()) return known;
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return nullptr;
  static const CudaDriver kDriver = FunctionsOf(library);
  if (kDriver.get_context != nullptr && kDriver.set_context != nullptr) found_driver = &kDriver;
  return Found();
}

const CudaDriver* CudaDriver::Found() { return found_driver.load(std::memory_order_acquire); }

}  // namespace keel::delegate
