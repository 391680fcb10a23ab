#include "lifecycle/gate.h"

#include "base/status.h"

namespace keel::lifecycle {

void Gate::Leave::operator()(Gate* gate) const {
  if (gate->state_.fetch_sub(kOneLease) != kOneLease + kClosed || gate->inherited()) return;
  const std::lock_guard lock(gate->mutex_);
  gate->emptied_.notify_all();
}

absl::StatusOr<Lease> Gate::Enter() {
  if (inherited()) return ForkError();
  int64_t state = state_.load();
  do {
    if ((state & kClosed) != 0) return ShutdownError();
  } while (!state_.compare_exchange_weak(state, state + kOneLease));
  return Lease(this);
}

Lease Gate::Extend() {
  state_ += kOneLease;
  return Lease(this);
}

bool Gate::Close() { return (state_.fetch_or(kClosed) & kClosed) == 0; }

bool Gate::AwaitEmpty(std::chrono::nanoseconds patience) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, patience, [this] { return state_.load() == kClosed; });
}

absl::Status ShutdownError() {
  return FailedPrecondition(
      "the Keel client has been shut down. Create a new one; in JAX, call "
      "jax.extend.backend.clear_backends().");
}

}  // namespace keel::lifecycle
