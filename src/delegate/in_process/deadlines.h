// KEEL_EXECUTION_TIMEOUT for launches that cannot be stopped: those who wait get their error, and
// the vendor's kernel runs on. Safe on any thread.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "lifecycle/alarm.h"
#include "lifecycle/event.h"

namespace keel::delegate {

// Succeeds when the vendor has ended the launch, well or not. Fails at the deadline.
using Deadline = std::shared_ptr<lifecycle::Event>;

class Deadlines {
 public:
  explicit Deadlines(std::chrono::nanoseconds timeout);

  // `give_up` runs before the deadline fails.
  Deadline Begin(std::function<void()> give_up);
  void End(const Deadline& deadline);
  void Stop() { alarm_.Stop(); }

 private:
  struct Running {
    Deadline deadline;
    Clock::time_point due;
    std::function<void()> give_up;
  };

  Clock::time_point Ring();

  const std::chrono::nanoseconds timeout_;
  std::mutex mutex_;  // Guards `running_`.
  std::vector<Running> running_;
  lifecycle::Alarm alarm_;
};

}  // namespace keel::delegate
