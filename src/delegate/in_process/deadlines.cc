#include "delegate/in_process/deadlines.h"

#include <algorithm>

#include "absl/time/time.h"
#include "base/status.h"

namespace keel::delegate {

Deadlines::Deadlines(std::chrono::nanoseconds timeout) : timeout_(timeout) {
  alarm_.Start([this] { return Ring(); });
}

Deadline Deadlines::Begin(std::function<void()> give_up) {
  const Running launch = {std::make_shared<lifecycle::Event>(), Clock::now() + timeout_,
                          std::move(give_up)};
  {
    const std::lock_guard lock(mutex_);
    running_.push_back(launch);
  }
  alarm_.RingBy(launch.due);
  return launch.deadline;
}

void Deadlines::End(const Deadline& deadline) {
  {
    const std::lock_guard lock(mutex_);
    auto later = std::ranges::find(running_, deadline, &Running::deadline);
    if (later != running_.end()) later = running_.erase(later);
    // They may have been queued behind this one, which is no time of their own.
    for (; later != running_.end(); ++later) later->due = Clock::now() + timeout_;
  }
  deadline->Set(absl::OkStatus());
}

Clock::time_point Deadlines::Ring() {
  std::vector<Running> late;
  Clock::time_point next = kNever;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(running_, [&, now = Clock::now()](const Running& launch) {
      if (launch.due <= now) late.push_back(launch);
      return launch.due <= now;
    });
    for (const Running& launch : running_) next = std::min(next, launch.due);
  }
  for (const Running& launch : late) {
    launch.give_up();
    launch.deadline->Set(
        Error(absl::StatusCode::kDeadlineExceeded, "the computation did not end within ",
              absl::FormatDuration(absl::FromChrono(timeout_)),
              ". Keel cannot stop a vendor's kernel, so it may still be running. Raise or "
              "unset KEEL_EXECUTION_TIMEOUT if it needs longer, or set KEEL_DELEGATE_ISOLATE=1 to "
              "have it stopped."));
  }
  return next;
}

}  // namespace keel::delegate
