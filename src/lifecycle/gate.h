// Counts the calls and launches that use a client, so that shutdown can refuse new ones and wait
// for the rest. Safe on any thread. The gate must outlive its leases.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "lifecycle/fork.h"

namespace keel::lifecycle {

class Gate {
  struct Leave {
    void operator()(Gate* gate) const;
  };

 public:
  using Lease = std::unique_ptr<Gate, Leave>;

  Gate() { Birth::WatchForks(); }

  // Refused once the gate is closed, and in a forked child.
  absl::StatusOr<Lease> Enter();
  // Another lease for a caller that holds one. Never refused.
  Lease Extend();

  // Returns true to the first caller only.
  bool Close();
  bool closed() const { return (state_.load() & kClosed) != 0; }
  bool inherited() const { return birth_.inherited(); }

  // After Close. Returns whether the last lease ended within `patience`.
  bool AwaitEmpty(std::chrono::nanoseconds patience);

 private:
  static constexpr int64_t kClosed = 1;
  static constexpr int64_t kOneLease = 2;

  const Birth birth_;
  std::atomic<int64_t> state_ = 0;
  std::mutex mutex_;  // Guards nothing but the wait for `emptied_`.
  std::condition_variable emptied_;
};

using Lease = Gate::Lease;

absl::Status ShutdownError();

}  // namespace keel::lifecycle
