#include "runtime/launch/execute.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "base/status.h"
#include "base/units.h"
#include "lifecycle/interrupt.h"
#include "lifecycle/thread_state.h"
#include "runtime/engine.h"
#include "runtime/launch/gangs.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/outputs.h"
#include "runtime/launch/prepare.h"
#include "runtime/launch/waiting.h"

namespace keel::runtime {
namespace {

// One call of Execute.
class Call {
 public:
  Call(const std::shared_ptr<Executable>& executable, const LaunchRequest& request)
      : executable_(executable), engine_(executable->engine()), request_(request) {}

  absl::StatusOr<LaunchResult> Run();

 private:
  // Why an attempt came to nothing although a later one may not.
  enum class Obstacle : uint8_t { kNone, kQueue, kMemory };

  absl::Status AssignDevices();
  absl::Status AttemptUntilSettled();
  absl::Status Attempt(Obstacle& obstacle);
  absl::Status Commit(Preparation& prepared, std::unique_lock<std::mutex>& lock);

  bool RunsOnCaller(Preparation& prepared) const;
  bool IsSmall() const;
  bool IsWorthWatching() const;
  absl::Status Refusal(const Allocator::Shortage& shortage) const;
  std::vector<int> HostCallDevices() const;

  const std::shared_ptr<Executable>& executable_;
  Engine& engine_;
  const LaunchRequest& request_;
  const lifecycle::InterruptibleCall interrupt_{executable_->has_donations()};
  const lifecycle::FaultRules faults_ = lifecycle::FaultRules::InForce();
  absl::InlinedVector<DeviceArguments, 8> arguments_;
  std::shared_ptr<Launch> gang_;
  std::shared_ptr<Conversation> conversation_;  // Unless the gang has it.
  bool waits_for_queue_ = true;
  bool may_donate_ = true;
  int64_t reserved_bytes_ = 0;
  LaunchResult result_;
};

absl::StatusOr<LaunchResult> Call::Run() {
  KEEL_ASSIGN(const lifecycle::Lease lease, engine_.gate().Enter());
  KEEL_RETURN_IF_ERROR(AssignDevices());
  if (arguments_.empty()) return LaunchResult{};  // All its devices are in other processes.
  if (executable_->has_collectives() && arguments_.size() < executable_->devices().size()) {
    gang_ = JoinGang(executable_, arguments_[0].index, interrupt_.count_at_start());
    // This thread may be the one to launch the devices that the queue is waiting for.
    waits_for_queue_ = false;
  } else {
    conversation_ = OpenConversation(*executable_);
    // The peer may be sending too, and receive only afterwards.
    waits_for_queue_ = executable_->plan().channel == 0;
  }
  if (!faults_.empty()) {
    DrawFaults(faults_, *executable_, {arguments_.data(), arguments_.size()},
               [this] { return engine_.gate().closed() || interrupt_.Interrupted(); });
  }
  if (absl::Status status = AttemptUntilSettled(); !status.ok()) {
    if (gang_) gang_->Cancel(status);
    if (conversation_) conversation_->Fail(status);
    return status;
  }
  NoteLaunch(IsWorthWatching() ? executable_.get() : nullptr);
  return std::move(result_);
}

absl::Status Call::AssignDevices() {
  const std::vector<int>& devices = executable_->devices();
  const std::string& name = executable_->plan().name;
  const size_t expected = request_.only_device ? 1 : devices.size();
  if (request_.arguments.size() != expected) {
    return InvalidArgument(name, " is to run on ", expected, " devices, but got arguments for ",
                           request_.arguments.size());
  }
  if (!request_.only_device) {
    for (uint32_t i = 0; i < devices.size(); ++i) {
      arguments_.push_back({devices[i], i, request_.arguments[i]});
    }
    return absl::OkStatus();
  }
  // A program for one device can run on any.
  const int device = *request_.only_device;
  const size_t index = devices.size() == 1 && executable_->peers().empty()
                           ? 0
                           : std::ranges::find(devices, device) - devices.begin();
  if (index == devices.size())
    return InvalidArgument(name, " was not compiled for device ", device);
  arguments_.push_back({device, static_cast<uint32_t>(index), request_.arguments[0]});
  return absl::OkStatus();
}

absl::Status Call::AttemptUntilSettled() {
  while (true) {
    may_donate_ = lifecycle::WillKeepResults();
    const int64_t endings = engine_.queue().endings();
    Obstacle obstacle = Obstacle::kNone;
    absl::Status status = Attempt(obstacle);
    if (obstacle == Obstacle::kNone) return status;
    // A call that holds Ctrl-C back must happen. It can jump the queue, but has to wait for memory.
    const auto give_up = [&] {
      return engine_.gate().closed() ||
             (obstacle == Obstacle::kQueue ? interrupt_.Interrupted() : interrupt_.AboutToUnwind());
    };
    const bool ended = !lifecycle::OnOwnThread() && engine_.queue().AwaitEnding(endings, give_up);
    if (engine_.gate().closed()) return lifecycle::ShutdownError();
    if (interrupt_.AboutToUnwind() && !gang_) {
      result_ = InterruptedResult(*executable_, arguments_);
      return absl::OkStatus();
    }
    if (ended) continue;
    if (obstacle == Obstacle::kMemory) return status;
    waits_for_queue_ = false;
  }
}

absl::Status Call::Attempt(Obstacle& obstacle) {
  auto lock = engine_.LockBuffers();
  Preparation prepared(*executable_, request_.never_donate, may_donate_);
  KEEL_RETURN_IF_ERROR(prepared.Check(arguments_));
  if (const auto shortage = engine_.allocator().Check(prepared.needs())) {
    if (!may_donate_ && executable_->has_donations()) {
      may_donate_ = true;
      lock.unlock();
      return Attempt(obstacle);
    }
    if (shortage->may_pass) obstacle = Obstacle::kMemory;
    return Refusal(*shortage);
  }
  reserved_bytes_ = 0;
  for (const Allocator::Need& need : prepared.needs()) reserved_bytes_ += need.bytes;
  if (waits_for_queue_ && may_donate_ && !RunsOnCaller(prepared) &&
      !engine_.queue().HasRoom(reserved_bytes_)) {
    obstacle = Obstacle::kQueue;
    return absl::OkStatus();
  }
  KEEL_RETURN_IF_ERROR(prepared.Reserve(arguments_));
  return Commit(prepared, lock);
}

absl::Status Call::Commit(Preparation& prepared, std::unique_lock<std::mutex>& lock) {
  const bool on_caller = RunsOnCaller(prepared);
  std::vector<int> host_call_devices = HostCallDevices();
  if (!host_call_devices.empty()) {
    for (auto& earlier : engine_.queue().CallingHostOn(host_call_devices)) {
      prepared.dependencies().push_back({std::move(earlier), false});
    }
  }
  const uint64_t channel = executable_->plan().channel;
  // Each that has started takes a thread.
  if (auto earlier = channel != 0 ? engine_.queue().LatestOn(channel) : nullptr)
    prepared.dependencies().push_back({std::move(earlier), false});
  const std::shared_ptr<Launch> launch =
      gang_ ? gang_
            : std::make_shared<Launch>(executable_, arguments_.size(), interrupt_.count_at_start(),
                                       conversation_);
  result_ = MakeOutputs(*executable_, prepared.memory(), on_caller ? nullptr : launch);
  absl::InlinedVector<Buffer::Contents, 4> donated;
  donated.reserve(prepared.donations().size());
  const Admission admission{prepared.memory(), prepared.dependencies(), request_.user_data,
                            faults_};
  KEEL_RETURN_IF_ERROR(launch->Admit(admission));

  // From here on the launch happens.
  prepared.PassOnCharges();
  for (Buffer* buffer : prepared.donations()) donated.push_back(buffer->TakeContents());
  lock.unlock();
  donated.clear();
  if (on_caller) {
    launch->RunOnCaller(IsSmall() ? Driver::kCaller : Driver::kWaitingCaller);
    if (launch->done().succeeded()) return absl::OkStatus();
    for (const auto& output : result_.outputs) output->Fail(launch);
  } else {
    if (!gang_) {
      engine_.queue().Add({launch, engine_.gate().Extend(), reserved_bytes_,
                           std::move(host_call_devices), channel});
      launch->ListenToPeers();
    }
    launch->Release(admission);
  }
  result_.done = DoneEvent(launch);
  return absl::OkStatus();
}

bool Call::RunsOnCaller(Preparation& prepared) const {
  return (IsSmall() || (IsWorthWatching() && AwaitedLastLaunchOf(executable_.get()))) && !gang_ &&
         !conversation_ && !executable_->calls_host() && prepared.dependencies().empty() &&
         faults_.empty();
}

bool Call::IsSmall() const {
  const int64_t each = executable_->plan().nanoseconds.value_or(kSaturated);
  return SaturatingMul(each, std::ssize(arguments_)) <= cost::kMostOnCaller;
}

// A caller would run several devices one after the other, and no deadline reaches it.
bool Call::IsWorthWatching() const {
  return !IsSmall() && arguments_.size() == 1 && !engine_.settings().execution_timeout &&
         executable_->plan().nanoseconds.value_or(kSaturated) <= cost::kMostOnWaitingCaller;
}

absl::Status Call::Refusal(const Allocator::Shortage& shortage) const {
  const Plan& plan = executable_->plan();
  return ResourceExhausted(shortage.message, ". Nothing of ", plan.name,
                           " has run. Its largest tensor is ", plan.largest_tensor, ", of ",
                           FormatBytes(plan.largest_tensor_bytes), ". ", shortage.remedy);
}

std::vector<int> Call::HostCallDevices() const {
  std::vector<int> devices;
  if (!executable_->calls_host()) return devices;
  for (const DeviceArguments& on : arguments_) devices.push_back(on.device);
  std::ranges::sort(devices);
  return devices;
}

}  // namespace

absl::StatusOr<LaunchResult> Execute(const std::shared_ptr<Executable>& executable,
                                     const LaunchRequest& request) {
  return Call(executable, request).Run();
}

}  // namespace keel::runtime
