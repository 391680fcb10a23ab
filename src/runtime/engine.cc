#include "runtime/engine.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/log.h"
#include "base/status.h"
#include "runtime/launch/launch.h"

namespace keel::runtime {
namespace {

// A call that was past the gate when it closed can still add a launch.
constexpr std::chrono::milliseconds kCancelAgainAfter{10};

}  // namespace

Engine::Engine(const Settings& settings, int64_t machine_bytes, std::unique_ptr<Network> network)
    : settings_(settings),
      network_(std::move(network)),
      allocator_(network_ ? static_cast<int>(network_->owners().size()) : settings.num_devices,
                 settings.device_memory_bytes, machine_bytes, alarm_) {}

Engine::~Engine() {
  while (!Shutdown({}, kGrace)) {
  }
}

absl::Status Engine::Start() {
  KEEL_RETURN_IF_ERROR(pool_.Start(settings_.num_threads));
  alarm_.Start([this] { return Ring(); });
  return absl::OkStatus();
}

std::unique_lock<std::mutex> Engine::LockBuffers() {
  if (gate_.inherited()) return {};
  return std::unique_lock(buffers_mutex_);
}

int Engine::CancelAll(const absl::Status& why) {
  int cancelled = 0;
  const auto launches = queue_.Launches();
  // Newest first, so that none gets to start because the one before it has ended.
  for (auto it = launches.rbegin(); it != launches.rend(); ++it) {
    cancelled += (*it)->done().ready() ? 0 : 1;
    (*it)->Cancel(why);
  }
  return cancelled;
}

bool Engine::AwaitHostCalls(Clock::time_point end) {
  const auto is_late = [&] { return Clock::now() > end; };
  for (int64_t seen = queue_.endings(); !queue_.Launches(true).empty(); seen = queue_.endings()) {
    if (is_late() || !queue_.AwaitEnding(seen, is_late)) return false;
  }
  return true;
}

bool Engine::DrainHostCalls(std::chrono::nanoseconds grace) {
  if (AwaitHostCalls(Clock::now() + grace)) return true;
  if (HasPendingEffects()) Warn("computations with effects are cancelled at exit, after Ctrl-C.");
  for (const auto& launch : queue_.Launches(true)) {
    launch->Cancel(Error(absl::StatusCode::kCancelled, "the computation was cancelled at exit"));
  }
  return AwaitHostCalls(Clock::now() + kGrace);
}

bool Engine::HasPendingEffects() const {
  return std::ranges::any_of(queue_.Launches(), [](const auto& launch) {
    return launch->has_effects() && !launch->lacks_devices();
  });
}

void Engine::CancelInterrupted() {
  const auto launches = queue_.Launches();
  // A later launch may depend on them, and its results may not have reached the framework yet.
  if (!std::ranges::all_of(launches, &Launch::outlasted_interrupt)) return;
  absl::flat_hash_set<const Producer*> needed;
  for (auto it = launches.rbegin(); it != launches.rend(); ++it) {
    Launch& launch = **it;
    if (launch.has_effects() || needed.contains(&launch)) {
      for (const Producer* source : launch.Sources()) needed.insert(source);
    } else {
      launch.Cancel(Error(absl::StatusCode::kCancelled, "the computation was cancelled by Ctrl-C"));
    }
  }
}

bool Engine::Shutdown(std::chrono::nanoseconds grace, std::chrono::nanoseconds patience) {
  gate_.Close();
  if (!gate_.AwaitEmpty(grace)) {
    const Clock::time_point end = Clock::now() + patience;
    while (true) {
      CancelAll(Error(absl::StatusCode::kCancelled,
                      "the computation was cancelled because the Keel client was shut down"));
      if (gate_.AwaitEmpty(kCancelAgainAfter)) break;
      if (Clock::now() > end) return false;
    }
  }
  std::call_once(stopped_, [this] {
    if (network_) network_->Close();
    host_threads_.Stop();
    pool_.Stop();
    alarm_.Stop();
    allocator_.cache().Close();
  });
  return true;
}

Clock::time_point Engine::Ring() {
  Clock::time_point next = allocator_.cache().Trim();
  for (const auto& launch : queue_.Launches()) next = std::min(next, launch->ReviewDeadline());
  return next;
}

}  // namespace keel::runtime
