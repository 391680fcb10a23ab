// One request to the child, from when it is sent until it has ended. Safe on any thread.
#pragma once

#include <atomic>
#include <memory>

#include "base/clock.h"
#include "delegate/channel/messages.h"
#include "lifecycle/event.h"
#include "lifecycle/first_failure.h"
#include "lifecycle/interrupt.h"

namespace keel::remote {

struct Work {
  enum class Kind : uint8_t { kOpening, kQuery, kCompilation, kTransfer, kLaunch };

  explicit Work(Kind of) : kind(of) {}

  bool IsErrand() const { return kind == Kind::kQuery || kind == Kind::kTransfer; }
  // How often Ctrl-C has been pressed since it was made.
  int64_t interrupts() const { return lifecycle::InterruptCount() - interrupts_before; }

  const Kind kind;
  const Clock::time_point made = Clock::now();
  const int64_t interrupts_before = lifecycle::InterruptCount();

  // Each is set after the field below it, and at the latest when the child is lost.
  lifecycle::Event accepted;
  std::vector<Id> consumed;
  lifecycle::Event done;
  std::string answer;

  lifecycle::FirstFailure of_a_device;    // While the launch's other devices go on.
  std::atomic<int> holders = 0;           // The buffers that it fills.
  std::atomic<bool> is_disowned = false;  // Whatever the holders, nobody wants its results.
  std::atomic<bool> has_effects = false;
  std::atomic<bool> has_been_polled = false;
};

inline std::shared_ptr<lifecycle::Event> EndOf(const std::shared_ptr<Work>& work) {
  return {work, &work->done};
}

}  // namespace keel::remote
