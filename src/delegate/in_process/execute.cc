#include "delegate/in_process/execute.h"

#include "base/log.h"
#include "delegate/in_process/arguments.h"
#include "delegate/in_process/cuda_guard.h"
#include "delegate/in_process/events.h"
#include "delegate/in_process/host_calls.h"
#include "delegate/in_process/vendor.h"

namespace keel::delegate {
namespace {

using ExecuteArgs = PJRT_LoadedExecutable_Execute_Args;

void DiscardResults(const ExecuteArgs& args, size_t outputs) {
  for (size_t device = 0; device < args.num_devices; ++device) {
    for (size_t i = 0; i < outputs; ++i) Unregister(Kind::kBuffer, args.output_lists[device][i]);
    if (args.device_complete_events != nullptr)
      DestroyOwnEvent(args.device_complete_events[device]);
  }
}

// Asks for completion events even if the framework does not, to know when the work has ended.
absl::Status Launch(Handle& executable, ExecuteArgs& args, const Deadline& deadline = nullptr,
                    const std::shared_ptr<HostCalls>& host_calls = nullptr) {
  Session& session = executable.session;
  absl::InlinedVector<PJRT_Event*, 8> events(args.num_devices);
  auto options = Vendor().Pad(args.options);
  PJRT_Event** const wanted_events = std::exchange(args.device_complete_events, events.data());
  PJRT_ExecuteOptions* const given_options = std::exchange(args.options, options.get());
  const absl::Status status =
      Vendor().Forward(Vendor().table().PJRT_LoadedExecutable_Execute, args);
  args.device_complete_events = wanted_events;
  args.options = given_options;

  // Dropped by the last device to end.
  const std::shared_ptr<void> running =
      deadline ? std::shared_ptr<void>(nullptr, [&session, deadline, host_calls](
                                                    void*) { session.deadlines()->End(deadline); })
               : nullptr;
  KEEL_RETURN_IF_ERROR(status);
  for (size_t device = 0; device < args.num_devices; ++device) {
    for (size_t i = 0; i < executable.loaded->outputs; ++i) {
      Register(Kind::kBuffer, args.output_lists[device][i], session)->producer = deadline;
    }
    PJRT_Event* own = StandIn(events[device], session.work().Extend(), deadline, running);
    if (wanted_events != nullptr) {
      wanted_events[device] = own;
    } else {
      DestroyOwnEvent(own);
    }
  }
  return absl::OkStatus();
}

// A vendor may compute within Execute. So under a deadline another thread makes the call, with
// copies of all that the caller may have freed by the time it returns.
class DetachedLaunch {
 public:
  DetachedLaunch(std::shared_ptr<Handle> executable, const ExecuteArgs& args, HeldBuffers held)
      : lease_(executable->session.work().Extend()),
        executable_(std::move(executable)),
        held_(std::move(held)),
        outputs_each_(executable_->loaded->outputs),
        args_(Vendor().Pad(&args)),
        options_(Vendor().Pad(static_cast<const abi::ExecuteOptions*>(args.options))),
        host_calls_(HostCalls::Copy(*options_, args.num_devices)),
        call_location_(options_->call_location != nullptr ? options_->call_location : ""),
        task_ids_(options_->task_ids, options_->task_ids + options_->num_tasks),
        incarnations_(options_->incarnation_ids, options_->incarnation_ids + options_->num_tasks),
        kept_(options_->non_donatable_input_indices,
              options_->non_donatable_input_indices + options_->num_non_donatable_input_indices),
        arguments_(args.num_devices * args.num_args),
        outputs_(args.num_devices * outputs_each_),
        events_(args.num_devices) {
    for (size_t device = 0; device < args.num_devices; ++device) {
      argument_lists_.push_back(arguments_.data() + (device * args.num_args));
      output_lists_.push_back(outputs_.data() + (device * outputs_each_));
      if (args.num_args > 0)
        std::copy_n(args.argument_lists[device], args.num_args, argument_lists_.back());
    }
    options_->non_donatable_input_indices = kept_.data();
    options_->call_location = call_location_.c_str();
    options_->task_ids = task_ids_.data();
    options_->incarnation_ids = incarnations_.data();
    // They only link the call to the caller's profile.
    options_->extension_start = nullptr;
    args_->extension_start = nullptr;
    args_->options = options_.get();
    args_->argument_lists = argument_lists_.data();
    args_->output_lists = output_lists_.data();
    args_->device_complete_events = events_.data();
  }

  ~DetachedLaunch() {
    if (has_results_) DiscardResults(*args_, outputs_each_);
  }
  DetachedLaunch(const DetachedLaunch&) = delete;
  DetachedLaunch& operator=(const DetachedLaunch&) = delete;

  // Null if the launch cannot be given up.
  const std::shared_ptr<HostCalls>& host_calls() const { return host_calls_; }

  absl::Status Run(const Deadline& deadline) {
    if (deadline->ready()) return deadline->Await();
    KEEL_RETURN_IF_ERROR(Launch(*executable_, *args_, deadline, host_calls_));
    has_results_ = true;
    return absl::OkStatus();
  }

  void HandOver(const ExecuteArgs& args) {
    has_results_ = false;
    for (size_t device = 0; device < args.num_devices; ++device) {
      if (outputs_each_ > 0)
        std::copy_n(output_lists_[device], outputs_each_, args.output_lists[device]);
      if (args.device_complete_events == nullptr) {
        DestroyOwnEvent(events_[device]);
      } else {
        args.device_complete_events[device] = events_[device];
      }
    }
  }

 private:
  const lifecycle::Lease lease_;
  const std::shared_ptr<Handle> executable_;
  const HeldBuffers held_;
  const size_t outputs_each_;
  abi::Padded<ExecuteArgs> args_;
  abi::Padded<abi::ExecuteOptions> options_;
  const std::shared_ptr<HostCalls> host_calls_;
  const std::string call_location_;
  std::vector<int> task_ids_;
  std::vector<int64_t> incarnations_;
  const std::vector<int64_t> kept_;
  std::vector<PJRT_Buffer*> arguments_;
  std::vector<PJRT_Buffer*> outputs_;
  std::vector<PJRT_Event*> events_;
  std::vector<PJRT_Buffer**> argument_lists_;
  std::vector<PJRT_Buffer**> output_lists_;
  bool has_results_ = false;
};

absl::Status LaunchUnderDeadline(const std::shared_ptr<Handle>& executable, ExecuteArgs& args,
                                 HeldBuffers held) {
  Session& session = executable->session;
  const auto launch = std::make_shared<DetachedLaunch>(executable, args, std::move(held));
  if (!launch->host_calls()) {
    static std::once_flag warned;
    std::call_once(
        warned, Warn,
        "a launch with user data has no deadline, because the plugin would go on to read "
        "data that has been freed. KEEL_DELEGATE_ISOLATE=1 can stop any launch.");
    return Launch(*executable, args);
  }
  const Deadline deadline =
      session.deadlines()->Begin([calls = launch->host_calls()] { calls->CutOff(); });
  const auto returned = std::make_shared<lifecycle::Event>();
  deadline->OnReady([returned](const absl::Status& status) {
    if (!status.ok()) returned->Set(status);
  });
  KEEL_RETURN_IF_ERROR(session.threads().Run([launch, deadline, returned] {
    returned->Set(lifecycle::Contain([&] { return launch->Run(deadline); }));
  }));
  KEEL_RETURN_IF_ERROR(returned->Await());
  launch->HandOver(args);
  return absl::OkStatus();
}

}  // namespace

absl::Status Execute(ExecuteArgs& args) {
  KEEL_NOT_NULL(args.executable);
  CudaGuard guard;
  const std::shared_ptr<Handle> executable = Find(Kind::kLoadedExecutable, args.executable);
  if (!executable) return Vendor().Forward(Vendor().table().PJRT_LoadedExecutable_Execute, args);
  KEEL_ASSIGN(const lifecycle::Lease lease, executable->session.work().Enter());
  KEEL_ASSIGN(HeldBuffers held, CheckArguments(*executable, args));
  KEEL_RETURN_IF_ERROR(executable->session.deadlines() != nullptr
                           ? LaunchUnderDeadline(executable, args, std::move(held))
                           : Launch(*executable, args));
  absl::Status restored = guard.Restore();
  if (!restored.ok()) DiscardResults(args, executable->loaded->outputs);
  return restored;
}

}  // namespace keel::delegate
