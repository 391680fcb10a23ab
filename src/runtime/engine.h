// What one client runs on: its devices' memory, its threads and its launches. Safe on any thread.
//
// The engine must outlive its buffers and executables. Shutting it down leaves a small shell that
// they can go on using.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "base/settings.h"
#include "lifecycle/alarm.h"
#include "lifecycle/gate.h"
#include "lifecycle/host_threads.h"
#include "runtime/collective/network.h"
#include "runtime/launch/launch_queue.h"
#include "runtime/memory/allocator.h"
#include "runtime/sched/pool.h"

namespace keel::runtime {

class Engine {
 public:
  // How long work in flight may go on after the gate has closed.
  static constexpr std::chrono::seconds kGrace{1};

  Engine(const Settings& settings, int64_t machine_bytes,
         std::unique_ptr<Network> network = nullptr);
  ~Engine();
  absl::Status Start();

  const Settings& settings() const { return settings_; }
  lifecycle::Gate& gate() { return gate_; }
  lifecycle::Alarm& alarm() { return alarm_; }
  Allocator& allocator() { return allocator_; }
  Pool& pool() { return pool_; }
  lifecycle::HostThreads& host_threads() { return host_threads_; }
  // Null in a job of one process. Device ids are those of the whole job.
  Network* network() const { return network_.get(); }
  LaunchQueue& queue() { return queue_; }
  int64_t NewRunId() { return runs_.fetch_add(1, std::memory_order_relaxed); }

  // Guards what buffers hold, and serialises allocation: that makes a launch a transaction. Nobody
  // waits or calls out under it. A forked child, which can only read and free, does without.
  std::unique_lock<std::mutex> LockBuffers();

  // Returns how many launches it cancelled, without waiting for them.
  int CancelAll(const absl::Status& why);
  // After Ctrl-C, for a caller that knows that no unfinished result is held: cancels all but the
  // launches with effects and the work that they need.
  void CancelInterrupted();

  bool HasPendingEffects() const;

  // Returns whether the launches that call the host have ended by then.
  bool AwaitHostCalls(Clock::time_point end);
  // Gives the launches that call the host `grace` to end, and cancels them. Returns whether they
  // have ended within another kGrace.
  bool DrainHostCalls(std::chrono::nanoseconds grace);

  // Closes the gate, lets the work in flight end or cancels it, and joins every thread. Returns
  // false if `patience` after the cancellation a call or a host callback has still not ended; it
  // may then be called again. Not for the engine's own threads.
  bool Shutdown(std::chrono::nanoseconds grace, std::chrono::nanoseconds patience);

 private:
  Clock::time_point Ring();

  const Settings settings_;
  const std::unique_ptr<Network> network_;
  lifecycle::Gate gate_;
  lifecycle::Alarm alarm_;
  Allocator allocator_;
  Pool pool_;
  lifecycle::HostThreads host_threads_;
  LaunchQueue queue_;
  std::mutex buffers_mutex_;
  std::once_flag stopped_;
  std::atomic<int64_t> runs_ = 0;
};

}  // namespace keel::runtime
