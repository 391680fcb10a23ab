#include "delegate/parent/supervisor.h"

#include "base/log.h"
#include "delegate/channel/polling.h"
#include "delegate/parent/soundness.h"
#include "lifecycle/thread_state.h"

namespace keel::remote {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;
using std::chrono::seconds;

constexpr milliseconds kWatchEvery{20};
// Ending work costs every array, so Ctrl-C does it only after this long without progress.
constexpr seconds kInterruptGrace{2};
// A driver may take seconds to release a killed process.
constexpr seconds kExitPatience{10};

bool IsInterruptedLaunch(const std::shared_ptr<Work>& work) {
  return work->kind == Work::Kind::kLaunch && work->interrupts() > 0;
}

bool SeemsStuck(const Link& link, const Work& work) {
  return Clock::now() - std::max(work.made, link.last_launch_ended()) > kInterruptGrace;
}

bool IsWanted(const std::shared_ptr<Work>& work) {
  return work->kind == Work::Kind::kLaunch &&
         (work->has_effects || (work->holders > 0 && !work->is_disowned));
}

bool HaveSameDevices(const plugin::Platform& a, const plugin::Platform& b) {
  const auto key = [](const plugin::DeviceFacts& it) {
    return std::tie(it.id, it.kind, it.memories);
  };
  return std::ranges::equal(a.devices, b.devices, {}, key, key);
}

}  // namespace

Supervisor::Supervisor(Settings settings, Command command, Open request,
                       std::optional<plugin::KeyValueStore> store)
    : settings_(std::move(settings)),
      command_(std::move(command)),
      request_(std::move(request)),
      questions_(std::move(store)) {
  watch_.Start([this] { return Watch(); });
  watch_.RingBy(Clock::now());
}

absl::StatusOr<Opened> Supervisor::Start() {
  const std::lock_guard lock(start_mutex_);
  return StartChild();
}

absl::StatusOr<Opened> Supervisor::StartChild() {
  KEEL_ASSIGN(const std::shared_ptr<Child> child,
              Child::Start(command_, std::bind_front(&Questions::Take, &questions_)));
  std::unique_lock lock(mutex_);
  children_.push_back(child);
  const bool is_first = !link_;
  lock.unlock();
  Link& link = *child->link();
  absl::StatusOr<Opened> opened = link.Ask(request_, Order::kNone, Work::Kind::kOpening);
  absl::Status status = opened.status();
  if (status.ok() && !(status = CheckSound(opened->platform)).ok()) status = link.Distrust(status);
  if (status.ok() && !is_first && !HaveSameDevices(opened->platform, platform_))
    status = FailedPrecondition("the plugin's new process has other devices than the one before");
  if (!status.ok()) {
    link.Lose(status);
    return status;
  }
  platform_ = opened->platform;
  lock.lock();
  link_ = child->link();
  return opened;
}

std::shared_ptr<Link> Supervisor::Current() {
  const std::lock_guard lock(mutex_);
  return link_;
}

std::vector<std::shared_ptr<Child>> Supervisor::Children() {
  const std::lock_guard lock(mutex_);
  return children_;
}

absl::StatusOr<std::shared_ptr<Link>> Supervisor::Connect() {
  if (std::shared_ptr<Link> link = Current(); !link->is_lost()) return link;
  const std::lock_guard lock(start_mutex_);
  if (std::shared_ptr<Link> link = Current(); !link->is_lost()) return link;
  if (gate_.closed()) return lifecycle::ShutdownError();
  for (const std::shared_ptr<Child>& child : Children()) {
    if (child->AwaitExit(kExitPatience)) continue;
    return absl::UnavailableError(
        "the plugin's process has been killed but has not ended, so its driver may be stuck. Try "
        "again, or reset the device.");
  }
  KEEL_RETURN_IF_ERROR(Annotate(StartChild().status(), "starting the plugin again"));
  return Current();
}

absl::StatusOr<std::shared_ptr<Link>> Supervisor::ConnectForWork() {
  if (lifecycle::InterruptCount() != interrupts_settled_) ClearTheWay(*Current());
  return Connect();
}

void Supervisor::ClearTheWay(Link& link) {
  while (true) {
    const int64_t interrupts = lifecycle::InterruptCount();
    const std::vector<std::shared_ptr<Work>> work = link.Unfinished();
    const auto oldest = std::ranges::find_if(work, IsInterruptedLaunch);
    if (oldest == work.end()) {
      interrupts_settled_ = interrupts;
      return;
    }
    // A callback's own work must not wait for the launch that it is part of.
    if (std::ranges::any_of(work, IsWanted) || lifecycle::OnOwnThread()) return;
    if (!lifecycle::InterruptedWithin(kInterruptGrace) && SeemsStuck(link, **oldest)) break;
    std::this_thread::sleep_for(milliseconds(5));
  }
  Warn(
      "a computation was still running after Ctrl-C, so the plugin's process has been ended, and "
      "its arrays are lost");
  link.Lose(absl::CancelledError("the computation was cancelled by Ctrl-C"));
}

Clock::time_point Supervisor::Watch() {
  for (const std::shared_ptr<Child>& child : Children()) {
    child->Watch(settings_);
    if (!child->HasEnded()) continue;
    // The second leaves nothing, as nothing has been needed since the first.
    child->link()->arena().Trim();
    child->link()->arena().Trim();
    const std::lock_guard lock(mutex_);
    std::erase(children_, child);
  }
  return Clock::now() + kWatchEvery;
}

int Supervisor::CancelAll(const absl::Status& why) {
  // A transfer is about to end by itself, unless it is stuck.
  const auto is_to_cancel = [&](const std::shared_ptr<Work>& work) {
    return !work->IsErrand() || Clock::now() - work->made > settings_.delegate_drain;
  };
  int cancelled = 0;
  for (const std::shared_ptr<Child>& child : Children()) {
    const auto count = std::ranges::count_if(child->link()->Unfinished(), is_to_cancel);
    if (count > 0) child->link()->Lose(why);
    cancelled += static_cast<int>(count);
  }
  return cancelled;
}

PJRT_Client::Review Supervisor::ReviewInterrupts() {
  const std::shared_ptr<Link> link = Current();
  PJRT_Client::Review review;
  for (const std::shared_ptr<Work>& work : link->Unfinished()) {
    review.is_busy = true;
    // A compilation holds nothing else up.
    if (work->kind < Work::Kind::kTransfer || work->interrupts() == 0) continue;
    review.has_survivors = true;
    if (work->interrupts() > 1 && !lifecycle::JustInterrupted() && SeemsStuck(*link, *work))
      link->Lose(absl::CancelledError("the computation was cancelled by a second Ctrl-C"));
  }
  return review;
}

void Supervisor::DisownInterrupted() {
  for (const std::shared_ptr<Work>& work : Current()->Unfinished()) {
    if (IsInterruptedLaunch(work)) work->is_disowned = true;
  }
}

bool Supervisor::HasPendingEffects() { return Current()->HasCallbacks(); }

bool Supervisor::DrainHostCalls(nanoseconds grace) {
  const std::shared_ptr<Link> link = Current();
  const auto has_ended = [&] { return !link->HasCallbacks(); };
  if (SleepUntil(Clock::now() + grace, has_ended)) return true;
  link->Lose(absl::CancelledError("the computation was cancelled by the end of the program"));
  return SleepUntil(Clock::now() + grace, has_ended);
}

bool Supervisor::Close() {
  // None of its own threads can wait for them all. The exit handler takes over.
  if (gate_.inherited() || lifecycle::OnOwnThread()) {
    gate_.Close();
    return false;
  }
  const std::lock_guard lock(close_mutex_);
  const Clock::time_point start = Clock::now();
  for (const std::shared_ptr<Child>& child : Children()) {
    Link& link = *child->link();
    const bool was_interrupted = std::ranges::any_of(link.Unfinished(), &Work::interrupts);
    const Clock::time_point end =
        start + (was_interrupted ? std::min<nanoseconds>(kInterruptGrace, settings_.delegate_drain)
                                 : settings_.delegate_drain);
    // Callbacks use the client themselves, so it stays open for them.
    SleepUntil(end, [&] { return !link.HasCallbacks(); });
    gate_.Close();
    const bool has_drained = SleepUntil(end, [&] { return link.Unfinished().empty(); });
    if (!has_drained)
      Warn("the plugin's work has not ended in time (KEEL_DELEGATE_DRAIN), and is given up");
    child->Quit(has_drained ? kExitPatience : kInterruptGrace);
  }
  gate_.Close();
  const Clock::time_point end = Clock::now() + kInterruptGrace;
  if (!SleepUntil(end, [&] { return Children().empty() && questions_.IsIdle(); })) return false;
  watch_.Stop();
  questions_.Stop();
  return true;
}

}  // namespace keel::remote
