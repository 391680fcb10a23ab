#include "delegate/parent/child.h"

#include "absl/time/time.h"
#include "base/arithmetic.h"
#include "base/log.h"
#include "base/os/machine.h"
#include "base/units.h"
#include "delegate/channel/polling.h"
#include "lifecycle/gate.h"
#include "lifecycle/thread_state.h"

namespace keel::remote {
namespace {

using std::chrono::nanoseconds;
using std::chrono::seconds;

constexpr seconds kTrimEvery{5};
constexpr int64_t kSlowestBytesPerSecond = 100 * kMiB;
// Compiling is no part of KEEL_EXECUTION_TIMEOUT, which may be far shorter than any compilation.
constexpr nanoseconds kLeastCompileTimeout = seconds(5);

std::string Text(nanoseconds time) { return absl::FormatDuration(absl::FromChrono(time)); }

std::optional<nanoseconds> CompileTimeout(const Settings& settings) {
  if (settings.compile_timeout || !settings.execution_timeout) return settings.compile_timeout;
  return std::max(*settings.execution_timeout, kLeastCompileTimeout);
}

absl::Status Late(std::string_view what, nanoseconds timeout, std::string_view setting) {
  return Error(absl::StatusCode::kDeadlineExceeded, what, " did not end within ", Text(timeout),
               ", so the plugin's process has been ended. Raise ", setting, " if it needs longer.");
}

}  // namespace

NamedTexts EnvironmentForChild() {
  NamedTexts variables = ProcessEnvironment();
  std::erase_if(variables, [](const auto& variable) {
    return variable.first.starts_with("KEEL_DELEGATE") ||
           variable.first == "KEEL_EXECUTION_TIMEOUT";
  });
  return variables;
}

absl::StatusOr<std::shared_ptr<Child>> Child::Start(const Command& command, Asked asked) {
  KEEL_ASSIGN(auto memory, SharedMemory::Create(RoundUp(UsableMemoryBytes(), kMiB)));
  KEEL_ASSIGN(const std::shared_ptr<Subprocess> process,
              Subprocess::Start(command, memory->descriptor()));
  memory->CloseDescriptor();
  const auto self = std::make_shared<std::weak_ptr<Link>>();
  auto link = std::make_shared<Link>(
      std::move(memory),
      Link::Owner{[process](const absl::Status&) { process->Kill(); },
                  [self, asked = std::move(asked)](Id call, Question question, CallbackLoan loan) {
                    asked(self->lock(), call, std::move(question), std::move(loan));
                  }});
  *self = link;
  return std::make_shared<Child>(process, std::move(link));
}

Child::Child(std::shared_ptr<Subprocess> process, std::shared_ptr<Link> link)
    : process_(std::move(process)), link_(std::move(link)), listener_([this] {
        lifecycle::BecomeOwnThread("keel-listener");
        link_->Listen();
        is_listening_ = false;
      }) {}

void Child::Watch(const Settings& settings) {
  if (const Clock::time_point now = Clock::now(); now - last_trim_ > kTrimEvery) {
    last_trim_ = now;
    link_->arena().Trim();
  }
  const std::optional<std::string> fate = process_->Fate();
  if (link_->is_lost() || is_quitting_) return;
  link_->Flush();
  if (fate) link_->Drain();
  const absl::Status status =
      fate ? Error(absl::StatusCode::kAborted, "the plugin's process ", *fate)
           : CheckDeadlines(settings);
  if (status.ok()) return;
  if (link_->Unfinished().empty()) Warn(Cat(status.message()));
  link_->Lose(status);
}

absl::Status Child::CheckDeadlines(const Settings& settings) {
  const std::optional<nanoseconds> compile_timeout = CompileTimeout(settings);
  std::shared_ptr<Work> oldest;
  std::shared_ptr<Work> failing;
  std::shared_ptr<Work> errand;
  for (const std::shared_ptr<Work>& work : link_->Unfinished()) {
    if (!oldest && work->kind == Work::Kind::kLaunch) oldest = work;
    if (!errand && work->IsErrand()) errand = work;
    if (!failing && work->of_a_device.failed()) failing = work;
    if (work->kind == Work::Kind::kCompilation && compile_timeout &&
        Clock::now() - work->made > *compile_timeout) {
      return Late("the compilation", *compile_timeout, "KEEL_COMPILE_TIMEOUT");
    }
  }
  // Time in the queue is no time of its own.
  if (settings.execution_timeout && oldest_launch_.Of(oldest) > *settings.execution_timeout)
    return Late("the computation", *settings.execution_timeout, "KEEL_EXECUTION_TIMEOUT");
  if (compile_timeout) {
    const nanoseconds timeout =
        *compile_timeout + seconds(link_->arena().bytes_in_use() / kSlowestBytesPerSecond);
    // It may be waiting for a launch.
    if (oldest_errand_.Of(oldest ? nullptr : errand) > timeout)
      return Late("a transfer or a query", timeout, "KEEL_COMPILE_TIMEOUT");
  }
  if (failing_launch_.Of(failing) <= settings.delegate_drain) return absl::OkStatus();
  return Error(absl::StatusCode::kAborted,
               "the plugin's process has been ended, because a device failed and its peers had not "
               "stopped after ",
               Text(settings.delegate_drain),
               " (KEEL_DELEGATE_DRAIN): ", failing->of_a_device.status().message());
}

Clock::duration Child::Since::Of(const std::shared_ptr<Work>& work) {
  const Clock::time_point now = Clock::now();
  if (std::exchange(seen, work) != work || !work) time = now;
  return now - time;
}

void Child::Quit(nanoseconds patience) {
  is_quitting_ = true;
  if (!link_->is_lost()) {
    link_->Send(remote::Quit{}, Order::kNone, std::make_shared<Work>(Work::Kind::kQuery));
    if (!AwaitExit(patience))
      Warn(Cat("the plugin has not destroyed its client within ", Text(patience),
               ", and is killed"));
  }
  link_->Lose(lifecycle::ShutdownError());
}

bool Child::AwaitExit(nanoseconds patience) {
  return SleepUntil(Clock::now() + patience, [&] { return process_->Fate().has_value(); });
}

}  // namespace keel::remote
