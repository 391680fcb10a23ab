#include "runtime/launch/launch.h"

#include <utility>

#include "absl/time/time.h"
#include "base/arithmetic.h"
#include "base/log.h"
#include "base/status.h"
#include "lifecycle/contain.h"
#include "lifecycle/interrupt.h"
#include "lifecycle/thread_state.h"
#include "runtime/collective/collectives.h"
#include "runtime/collective/peer_collectives.h"
#include "runtime/engine.h"

namespace keel::runtime {
namespace {

// By the plan's estimate, which may be some times too low.
constexpr int64_t kSoonNanoseconds = 100'000'000;
// JAX looks for Ctrl-C every 200 ms while it waits. A failure must not get there first.
constexpr std::chrono::milliseconds kTimeToRaise{300};
// After a failure, how long a handler or a callback may keep the caller waiting.
constexpr std::chrono::milliseconds kTimeToStop{500};
// After Ctrl-C, when to say why something is still running.
constexpr std::chrono::milliseconds kTimeToWonder{2000};

}  // namespace

Launch::Launch(std::shared_ptr<const Executable> executable, size_t devices, int64_t interrupts,
               std::shared_ptr<Conversation> conversation)
    : engine_(executable->engine()),
      interrupts_before_(interrupts),
      has_collectives_(executable->has_collectives()),
      has_effects_(executable->plan().has_effects),
      may_get_stuck_(executable->calls_host() || executable->has_foreign_code_on_pool()),
      conversation_(std::move(conversation)),
      context_{
          .executable = executable.get(), .pool = &engine_.pool(), .run_id = engine_.NewRunId()},
      awaited_(static_cast<int64_t>(devices)),
      missing_devices_(static_cast<int64_t>(devices)),
      executable_(std::move(executable)),
      members_(devices) {
  if (has_collectives_) rendezvous_ = Rendezvous(executable_->devices());
}

void Launch::ListenToPeers() {
  if (!conversation_) return;
  const std::weak_ptr<Launch> weak = weak_from_this();
  conversation_->Listen({[weak](const absl::Status& status) {
                           if (const auto self = weak.lock()) self->Cancel(status);
                         },
                         [weak](std::span<const Topic> awaited) {
                           const auto self = weak.lock();
                           return self ? self->DescribeStall(awaited) : std::nullopt;
                         }});
}

std::optional<std::string> Launch::DescribeStall(std::span<const Topic> awaited) {
  const std::lock_guard lock(mutex_);
  if (ended_) return std::nullopt;
  int64_t waiting = 0;
  for (const Topic topic : awaited)
    waiting += std::ssize(executable_->meetings()[topic.meeting].groups[topic.group]);
  if (waiting != rendezvous_.running()) return std::nullopt;
  return DescribeTopic(*executable_, awaited.empty() ? Topic{Topic::kFarewell} : awaited[0]);
}

absl::Status Launch::Admit(const Admission& admission) {
  const std::lock_guard lock(mutex_);
  if (context_.failure.failed()) return context_.failure.status();
  for (const Dependency& dependency : admission.dependencies) {
    if (dependency.passes_failure) claims_on_inputs_.emplace_back(dependency.producer);
  }
  if (admission.user_data) {
    user_data_.push_back(admission.user_data);
    context_.user_data = admission.user_data.get();
  }
  if (!admission.faults.empty()) faults_ = admission.faults;
  for (DeviceMemory& memory : admission.devices) {
    Member& member = members_[members_.size() == 1 ? 0 : memory.index];
    if (!admission.faults.empty() && !executable_->is_transfer()) {
      member.fault = admission.faults.Visit(lifecycle::FaultSite::kExecute, memory.device);
    }
    member.run.Load(context_, std::move(memory));
    member.launch = this;
  }
  missing_devices_ -= std::ssize(admission.devices);
  return absl::OkStatus();
}

void Launch::RunOnCaller(Driver driver) {
  const lifecycle::DefaultFloatMode float_mode;
  std::optional<Pool::Guest> guest;
  if (driver == Driver::kWaitingCaller) guest.emplace(engine_.pool());
  driver_ = driver;
  started_ = true;
  unstopped_.store(std::ssize(members_), std::memory_order_relaxed);
  for (Member& member : members_) Schedule(member);
  while (Runnable* task = caller_tasks_.Pop()) task->Run();
}

void Launch::Release(const Admission& admission) {
  awaited_ += std::ssize(admission.dependencies);
  for (const Dependency& dependency : admission.dependencies) {
    dependency.producer->done().OnReady(
        [self = shared_from_this(),
         inherit = dependency.passes_failure](const absl::Status& status) {
          if (inherit && !status.ok()) self->Cancel(status);
          self->CountReady(1);
        });
  }
  CountReady(std::ssize(admission.devices));
}

void Launch::CountReady(int64_t count) {
  if (awaited_.fetch_sub(count) != count) return;
  StartDeadline();
  Start();
}

// A launch that has failed starts too, without waiting for anything, and its devices stop at once.
void Launch::Start() {
  absl::InlinedVector<Member*, 8> admitted;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(started_, true)) return;
    for (Member& member : members_) {
      if (member.launch != nullptr) admitted.push_back(&member);
    }
    const int64_t each = executable_->plan().nanoseconds.value_or(kSaturated);
    ends_soon_ = SaturatingMul(each, std::ssize(members_)) < kSoonNanoseconds &&
                 !executable_->calls_host() && !conversation_ && faults_.empty() &&
                 !context_.failure.failed();
  }
  if (conversation_) conversation_->NoteStart();
  unstopped_ = std::ssize(admitted);
  for (Member* member : admitted) Schedule(*member);
  if (admitted.empty()) End();
}

void Launch::Schedule(Member& member) {
  IsCaller(driver_) ? caller_tasks_.Push(member) : engine_.pool().Submit(member);
}

void Launch::Cancel(const absl::Status& why) {
  if (done().ready()) return;
  std::unique_lock lock(mutex_, std::defer_lock);
  if (conversation_) lock.lock();
  const bool is_too_late = conversation_ && is_concluding_;
  const bool is_first = !is_too_late && context_.failure.Record(why);
  if (conversation_) lock.unlock();
  if (is_too_late) conversation_->Fail(why);
  if (!is_first) return;
  OnFailure();
  Start();
  WakeParked();
}

bool Launch::outlasted_interrupt() const {
  return lifecycle::InterruptCount() != interrupts_before_ &&
         !lifecycle::InterruptedWithin(kTimeToRaise);
}

bool Launch::ReviewInterrupts() {
  const int64_t interrupts = lifecycle::InterruptCount() - interrupts_before_;
  if (interrupts == 0 || done().ready()) return false;
  if ((claimed() || has_effects_) &&
      (interrupts == 1 || lifecycle::InterruptedWithin(kTimeToRaise))) {
    if (!claimed() && unstopped_ > 0 && !lifecycle::InterruptedWithin(kTimeToWonder) &&
        !warned_of_effects_.exchange(true)) {
      Warn(
          "a computation with effects goes on after Ctrl-C. To stop it, press Ctrl-C again or "
          "call keel.cancel().");
    }
    return true;
  }
  Cancel(Error(absl::StatusCode::kCancelled, "the computation was cancelled by ",
               interrupts == 1 ? "Ctrl-C" : "a second Ctrl-C"));
  return false;
}

void Launch::StartDeadline() {
  const auto& timeout = engine_.settings().execution_timeout;
  if (!timeout) return;
  const Clock::time_point now = Clock::now();
  const Clock::time_point deadline = now + std::min<Clock::duration>(*timeout, (kNever - now) / 2);
  deadline_ = deadline;
  engine_.alarm().RingBy(deadline);
}

std::vector<const Producer*> Launch::Sources() {
  const std::lock_guard lock(mutex_);
  std::vector<const Producer*> sources;
  sources.reserve(claims_on_inputs_.size());
  for (const Claim& claim : claims_on_inputs_) sources.push_back(claim.producer());
  return sources;
}

Clock::time_point Launch::ReviewDeadline() {
  if (context_.failure.failed()) return ReviewStop();
  const Clock::time_point deadline = deadline_.load();
  const auto& timeout = engine_.settings().execution_timeout;
  if (!timeout || Clock::now() < deadline) return deadline;
  Cancel(Error(absl::StatusCode::kDeadlineExceeded, "the computation ",
               lacks_devices() ? "was not launched on all its devices" : "did not end", " within ",
               absl::FormatDuration(absl::FromChrono(*timeout)),
               ". Raise or unset KEEL_EXECUTION_TIMEOUT if it needs longer."));
  return kNever;
}

// Once a member is let go, another thread may end the launch: nothing here may be touched again.
void Launch::Drive(Member& member, Driver driver) {
  Next next = Next::kGoOn;
  absl::Status status = lifecycle::Contain([&] {
    while (next == Next::kGoOn) next = Step(member, driver);
    return absl::OkStatus();
  });
  if (next == Next::kLetGo) return;
  if (!status.ok()) context_.failure.Record(std::move(status));
  if (member.is_ahead) {
    OnFailure();
    if (!Rejoin(member)) return;
  }
  Stop();
}

Launch::Next Launch::Step(Member& member, Driver driver) {
  if (member.leads_exchange) return LeadExchange(member, driver);
  if (!member.fault.failure.ok() || member.fault.delay.count() > 0) {
    return SufferFault(member, driver);
  }
  switch (member.run.Advance(driver)) {
    case DeviceRun::Pause::kNeedsWorker:
      Schedule(member);
      return Next::kLetGo;
    case DeviceRun::Pause::kNeedsHostThread:
      return MoveToHostThread(member);
    case DeviceRun::Pause::kAtCollective:
      return Meet(member);
    case DeviceRun::Pause::kNeedsExchange:
      return Rejoin(member) ? Next::kGoOn : Next::kLetGo;
    case DeviceRun::Pause::kFinished:
      if (has_collectives_) {
        const std::lock_guard lock(mutex_);
        context_.failure.Record(rendezvous_.Finish(IndexOf(member)));
      }
      break;
    case DeviceRun::Pause::kFailed:
      break;
  }
  return Next::kStop;
}

Launch::Next Launch::SufferFault(Member& member, Driver driver) {
  if (member.fault.delay.count() > 0 && driver != Driver::kHostThread) {
    return MoveToHostThread(member);
  }
  const lifecycle::Fault fault = std::exchange(member.fault, {});
  lifecycle::SleepUnless(fault.delay, [this] { return context_.failure.failed(); });
  context_.failure.Record(fault.failure);
  return Next::kGoOn;
}

Launch::Next Launch::MoveToHostThread(Member& member) {
  absl::Status moved =
      engine_.host_threads().Run([this, &member] { Drive(member, Driver::kHostThread); });
  if (moved.ok()) return Next::kLetGo;
  context_.failure.Record(std::move(moved));
  return member.leads_exchange ? Next::kGoOn : Next::kStop;
}

// All but the last of a group park, and the last does the work for all.
Launch::Next Launch::Meet(Member& member) {
  if (!faults_.empty() && !std::exchange(member.may_meet, true)) {
    member.fault = faults_.Visit(lifecycle::FaultSite::kCollective, member.run.device());
    return Next::kGoOn;
  }
  member.may_meet = false;
  const Meeting& meeting = executable_->meeting(member.run.instruction());
  const int32_t index = IndexOf(member);
  {
    const std::lock_guard lock(mutex_);
    if (context_.failure.failed()) return Next::kStop;
    const absl::StatusOr<bool> is_last = rendezvous_.Arrive(index, meeting);
    if (!is_last.ok()) {
      context_.failure.Record(is_last.status());
      return Next::kStop;
    }
    if (!*is_last) return Next::kLetGo;
  }
  member.leads_exchange = true;
  return Next::kGoOn;
}

Launch::Next Launch::LeadExchange(Member& member, Driver driver) {
  const Instruction& instruction = member.run.instruction();
  const Meeting& meeting = executable_->meeting(instruction);
  const int32_t index = IndexOf(member);
  const int32_t group = meeting.group_of[index];
  const bool crosses = meeting.CrossingOf(group) != nullptr;
  if (crosses && driver != Driver::kHostThread && !context_.failure.failed()) {
    return MoveToHostThread(member);
  }
  member.leads_exchange = false;
  if (instruction.steps_beside > 0 && ExchangeBeside(member)) return Next::kLetGo;
  const auto begin = [&] {
    for (const int32_t peer : meeting.groups[group]) members_[peer].run.BeginExchange();
  };
  absl::Status status = lifecycle::Contain([&] {
    const auto buffers_of = [this](int32_t peer) { return members_[peer].run.buffers(); };
    if (context_.failure.failed()) return absl::OkStatus();
    if (crosses) {
      const Topic topic = {static_cast<int32_t>(instruction.number), group};
      return ExchangeWithPeers(*executable_, topic, buffers_of, *conversation_, begin);
    }
    begin();
    Exchange(meeting, group, buffers_of, engine_.pool(), context_.failure.flag());
    return absl::OkStatus();
  });
  if (!status.ok()) context_.failure.Record(std::move(status));
  for (const int32_t peer : meeting.groups[group]) {
    members_[peer].run.LeaveCollective();
    if (peer != index) Schedule(members_[peer]);
  }
  // A long exchange in a loop must not keep a thread from others either.
  if (IsCaller(driver) || crosses ||
      (driver == Driver::kWorker && !engine_.pool().has_waiting_tasks())) {
    return Next::kGoOn;
  }
  Schedule(member);
  return Next::kLetGo;
}

// The group's devices go on with steps that do not need the result, on the pool. Returns false,
// having done nothing, if the launch has failed.
bool Launch::ExchangeBeside(Member& leader) {
  const Instruction& instruction = leader.run.instruction();
  const Meeting& meeting = executable_->meeting(instruction);
  const Topic topic = {static_cast<int32_t>(instruction.number), meeting.group_of[IndexOf(leader)]};
  const std::vector<int32_t>& group = meeting.groups[topic.group];
  std::vector<std::vector<void*>> buffers;
  context_.failure.Record(lifecycle::Contain([&] {
    buffers.resize(members_.size());
    for (const int32_t place : group) {
      void* const* bound = members_[place].run.buffers();
      buffers[place].assign(bound, bound + instruction.address_count);
    }
    return absl::OkStatus();
  }));
  if (context_.failure.failed()) return false;
  for (const int32_t place : group) {
    Member& member = members_[place];
    member.is_ahead = true;
    member.unjoined = 2;
    member.run.GoAhead();
    Schedule(member);
  }
  context_.failure.Record(lifecycle::Contain([&] {
    const auto buffers_of = [&](int32_t place) { return buffers[place].data(); };
    return ExchangeWithPeers(*executable_, topic, buffers_of, *conversation_, [] {});
  }));
  for (const int32_t place : group) {
    if (Member& member = members_[place]; --member.unjoined == 0) Schedule(member);
  }
  return true;
}

// Returns whether the exchange has ended. If not, its end schedules the member.
bool Launch::Rejoin(Member& member) {
  member.is_ahead = false;
  return --member.unjoined == 0;
}

void Launch::Stop() {
  if (context_.failure.failed()) {
    OnFailure();
    WakeParked();
  }
  if (--unstopped_ == 0 && !EndWithPeers()) End();
}

void Launch::OnFailure() {
  if (conversation_) conversation_->Fail(context_.failure.status());
  if (!may_get_stuck_) return;
  Clock::time_point unset = kNever;
  const Clock::time_point when = Clock::now() + kTimeToStop;
  if (give_up_at_.compare_exchange_strong(unset, when)) engine_.alarm().RingBy(when);
}

Clock::time_point Launch::ReviewStop() {
  const Clock::time_point when = give_up_at_.load();
  if (done().ready()) return kNever;
  if (Clock::now() < when) return when;
  if (!context_.user_data_loans.TryClose()) return Clock::now() + kTimeToStop;
  {
    const std::lock_guard lock(mutex_);
    if (ended_) return kNever;
    if (executable_->has_foreign_code_on_pool()) {
      Pool& pool = engine_.pool();
      reinforcements_ =
          pool.Reinforce(static_cast<int>(std::min<int64_t>(unstopped_, pool.threads())));
    }
  }
  done().Set(context_.failure.status());
  engine_.queue().NoteGivenUp();
  return kNever;
}

// Returns false if there is nothing to agree on.
bool Launch::EndWithPeers() {
  if (!conversation_) return false;
  {
    const std::lock_guard lock(mutex_);
    if (context_.failure.failed()) return false;
    is_concluding_ = true;
  }
  const std::shared_ptr<Launch> self = shared_from_this();
  conversation_->Conclude([this](const absl::Status& outcome) {
    context_.failure.Record(outcome);
    // Ending calls the framework back, which a thread of the network must not wait for.
    ending_.launch = this;
    engine_.pool().Submit(ending_);
  });
  return true;
}

void Launch::WakeParked() {
  std::unique_lock lock(mutex_);
  const std::vector<int32_t> parked = rendezvous_.TakeParked();
  lock.unlock();
  for (const int32_t index : parked) Schedule(members_[index]);
}

// Buffers keep the launch itself for as long as they live, so it lets go of all else.
void Launch::End() {
  const std::shared_ptr<Launch> self = shared_from_this();
  if (conversation_ && context_.failure.failed()) conversation_->Fail(context_.failure.status());
  std::unique_lock lock(mutex_);
  ended_ = true;
  if (reinforcements_ > 0) engine_.pool().Retire(reinforcements_);
  std::vector<Claim> claims = std::move(claims_on_inputs_);
  lock.unlock();
  members_ = std::vector<Member>();
  claims.clear();
  user_data_.clear();
  faults_ = {};
  executable_.reset();
  done().Set(context_.failure.status());
  if (!IsCaller(driver_)) engine_.queue().Remove(*this);
}

}  // namespace keel::runtime
