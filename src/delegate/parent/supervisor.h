// Keeps a child running for one client: starts it, replaces it once it is lost, and decides when
// its work is to be ended, which only killing it can do. Safe on any thread.
#pragma once

#include "delegate/parent/child.h"
#include "delegate/parent/questions.h"
#include "lifecycle/alarm.h"
#include "lifecycle/gate.h"
#include "plugin/pjrt/backend.h"

namespace keel::remote {

class Supervisor {
 public:
  Supervisor(Settings settings, Command command, Open request,
             std::optional<plugin::KeyValueStore> store);

  // Starts the first child.
  absl::StatusOr<Opened> Start();
  // A working link, to a new child if need be. The caller has a lease.
  absl::StatusOr<std::shared_ptr<Link>> Connect();
  // As that, for a launch or a transfer, which must not queue behind what Ctrl-C has abandoned.
  absl::StatusOr<std::shared_ptr<Link>> ConnectForWork();

  const Settings& settings() const { return settings_; }
  lifecycle::Gate& gate() { return gate_; }

  int CancelAll(const absl::Status& why);
  PJRT_Client::Review ReviewInterrupts();
  void DisownInterrupted();
  bool HasPendingEffects();
  bool DrainHostCalls(std::chrono::nanoseconds grace);
  // Returns whether its processes and threads have ended. Only then may it be destroyed.
  bool Close();

 private:
  absl::StatusOr<Opened> StartChild();
  Clock::time_point Watch();
  void ClearTheWay(Link& link);
  std::vector<std::shared_ptr<Child>> Children();
  std::shared_ptr<Link> Current();

  const Settings settings_;
  const Command command_;
  const Open request_;
  Questions questions_;
  lifecycle::Gate gate_;
  std::atomic<int64_t> interrupts_settled_ = lifecycle::InterruptCount();
  std::mutex start_mutex_;  // Guards the next, and is held while a child starts.
  plugin::Platform platform_;
  std::mutex close_mutex_;
  std::mutex mutex_;                              // Guards the next two.
  std::vector<std::shared_ptr<Child>> children_;  // The lost ones until they have ended.
  std::shared_ptr<Link> link_;
  lifecycle::Alarm watch_;
};

}  // namespace keel::remote
