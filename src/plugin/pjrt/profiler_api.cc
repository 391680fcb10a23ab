// The profiler extension: how a framework's profiler records Keel's devices.
#include <cstring>

#include "abi/entry.h"
#include "abi/profiler.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/backend.h"

struct keel::abi::Profiler {
  std::unique_ptr<plugin::Profiler> backend;
  std::string collected;
};

namespace keel::plugin {
namespace {

absl::Status ProfilerCreate(abi::ProfilerCreateArgs& args) {
  KEEL_ASSIGN(const auto options, abi::TextOf(args.options, args.options_size, "options"));
  args.profiler = new abi::Profiler{TheBackend().CreateProfiler(options)};
  return absl::OkStatus();
}

absl::Status ProfilerDestroy(abi::ProfilerArgs& args) {
  delete args.profiler;
  return absl::OkStatus();
}

absl::Status ProfilerStart(abi::ProfilerArgs& args) {
  KEEL_NOT_NULL(args.profiler);
  return args.profiler->backend->Start();
}

absl::Status ProfilerStop(abi::ProfilerArgs& args) {
  KEEL_NOT_NULL(args.profiler);
  return args.profiler->backend->Stop();
}

// Some clients read the profiler's memory, and some call again with their own.
absl::Status ProfilerCollect(abi::ProfilerCollectArgs& args) {
  KEEL_NOT_NULL(args.profiler);
  auto& [backend, collected] = *args.profiler;
  if (args.buffer != nullptr) {
    std::memmove(args.buffer, collected.data(), collected.size());
  } else {
    KEEL_ASSIGN(collected, backend->Collect());
    args.buffer = reinterpret_cast<uint8_t*>(collected.data());
  }
  args.buffer_size = collected.size();
  return absl::OkStatus();
}

template <auto function, typename Args>
PJRT_Error* UnsizedEntry(Args* args) {
  return abi::MakeError(lifecycle::Contain([args] {
    KEEL_NOT_NULL(args);
    return function(*args);
  }));
}

template <auto function, typename Args>
void WithSize(Args* args) {
  args->struct_size = sizeof(Args);
  function(args);
}

}  // namespace

void ServeProfiler(abi::Api& api) {
  static constexpr abi::ProfilerApi kProfiler = {
      .struct_size = offsetof(abi::ProfilerApi, streaming),
      .error_destroy = WithSize<abi::ErrorDestroy>,
      .error_message = WithSize<abi::ErrorMessage>,
      .error_get_code = UnsizedEntry<abi::ErrorGetCode>,
      .create = UnsizedEntry<ProfilerCreate>,
      .destroy = UnsizedEntry<ProfilerDestroy>,
      .start = UnsizedEntry<ProfilerStart>,
      .stop = UnsizedEntry<ProfilerStop>,
      .collect = UnsizedEntry<ProfilerCollect>};
  static abi::ProfilerExtension extension = {
      {sizeof(extension), PJRT_Extension_Type_Profiler, api.extension_start}, &kProfiler};
  api.extension_start = &extension.base;
}

}  // namespace keel::plugin
