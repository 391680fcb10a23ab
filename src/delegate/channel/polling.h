// Waits for what another process does. Each returns whether the condition came true in time.
#pragma once

#include <thread>

#include "base/clock.h"

namespace keel::remote {

// Polls for a moment, which is sooner than a wake-up, but lets any other thread go first.
template <typename Condition>
bool SpinUntil(std::chrono::microseconds patience, const Condition& condition) {
  const Clock::time_point end = Clock::now() + patience;
  while (!condition()) {
    if (Clock::now() > end) return false;
    std::this_thread::yield();
  }
  return true;
}

template <typename Condition>
bool SleepUntil(Clock::time_point end, const Condition& condition) {
  while (!condition()) {
    if (Clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace keel::remote
