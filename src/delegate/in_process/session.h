// One client of the vendor, from its creation until it has been destroyed exactly once.
//
// Safe on any thread.
#pragma once

#include <optional>
#include <vector>

#include "abi/pjrt.h"
#include "base/settings.h"
#include "delegate/in_process/deadlines.h"
#include "lifecycle/clients.h"
#include "lifecycle/gate.h"
#include "lifecycle/host_threads.h"

namespace keel::delegate {

class Session final : public lifecycle::Client {
 public:
  Session(PJRT_Client* client, const Settings& settings);

  PJRT_Client* client() const { return client_; }
  const Settings& settings() const { return settings_; }
  // Null without a timeout.
  Deadlines* deadlines() { return deadlines_ ? &*deadlines_ : nullptr; }
  lifecycle::HostThreads& threads() { return threads_; }

  // For calls that start work, and for that work until it ends. Closes first.
  lifecycle::Gate& work() { return work_; }
  // For getters and destructors, which go on during the drain. Null once the vendor's objects are
  // out of reach; their answers have then been kept.
  lifecycle::Lease Touch();

  // Memory that others read in place may belong to the client, so each pin puts its destruction off
  // until it is dropped, or until exit. Pinning needs a lease.
  void Pin() { ++pins_; }
  // Gives an external reference back to the vendor, and drops its pin.
  void DropReference(PJRT_Buffer* buffer, bool is_last);

  // If work does not drain, the client is leaked, and a later call tries again.
  bool Close(lifecycle::Occasion occasion) override;

 private:
  bool Drain();
  void EmptyObjects(lifecycle::Occasion occasion);
  void DestroyClient();

  PJRT_Client* const client_;
  const Settings settings_;
  std::optional<Deadlines> deadlines_;
  lifecycle::HostThreads threads_;
  lifecycle::Gate work_;
  lifecycle::Gate objects_;
  lifecycle::Event answers_kept_;
  std::atomic<int> pins_ = 1;          // The first is dropped by Close.
  std::recursive_mutex client_mutex_;  // Guards the next, and the vendor's objects at their end.
  bool is_destroyed_ = false;
  std::mutex close_mutex_;  // Guards the rest.
  // The vendor's objects that outlived the client, emptied and kept for good. Destroyed before it,
  // a new client's could get their addresses while the framework holds them; after it, few vendors
  // would survive that.
  std::vector<void*> emptied_;
  bool is_empty_ = false;
  bool has_warned_ = false;
};

// Whether any client has been created with a timeout.
bool HasDeadlines();
void ServeSessions(abi::Api& api);

}  // namespace keel::delegate
