#include "delegate/child/profiling.h"

#include "abi/extensions.h"
#include "absl/cleanup/cleanup.h"

namespace keel::remote {

Profiling::Profiling(const abi::Plugin& vendor) {
  if (const auto* extension = abi::FindExtension<abi::ProfilerExtension>(vendor.table()))
    api_ = extension->api;
}

template <typename Args>
absl::Status Profiling::Run(abi::Function<Args> function, Args& args) const {
  args.struct_size = sizeof(args);
  PJRT_Error* error = function(&args);
  if (error == nullptr) return absl::OkStatus();
  PJRT_Error_Message_Args message = {.struct_size = sizeof(message), .error = error};
  api_->error_message(&message);
  absl::Status status = Internal(std::string_view(message.message, message.message_size));
  PJRT_Error_Destroy_Args destroy = {.struct_size = sizeof(destroy), .error = error};
  api_->error_destroy(&destroy);
  return status;
}

absl::Status Profiling::Start(const std::string& options) {
  const std::lock_guard lock(mutex_);
  if (api_ == nullptr) return absl::OkStatus();
  if (running_ != nullptr) return FailedPrecondition("the plugin's profiler is already running");
  abi::ProfilerCreateArgs create = {.options = options.data(), .options_size = options.size()};
  KEEL_RETURN_IF_ERROR(Run(api_->create, create));
  abi::ProfilerArgs args = {.profiler = create.profiler};
  const absl::Status started = Run(api_->start, args);
  if (started.ok()) {
    running_ = create.profiler;
  } else {
    Run(api_->destroy, args).IgnoreError();
  }
  return started;
}

absl::StatusOr<std::string> Profiling::Stop() {
  const std::lock_guard lock(mutex_);
  if (running_ == nullptr) return std::string();
  abi::ProfilerArgs args = {.profiler = std::exchange(running_, nullptr)};
  const absl::Cleanup destroy = [&] { Run(api_->destroy, args).IgnoreError(); };
  KEEL_RETURN_IF_ERROR(Run(api_->stop, args));
  abi::ProfilerCollectArgs collect = {.profiler = args.profiler};
  KEEL_RETURN_IF_ERROR(Run(api_->collect, collect));
  return std::string(collect.buffer, collect.buffer + collect.buffer_size);
}

}  // namespace keel::remote
