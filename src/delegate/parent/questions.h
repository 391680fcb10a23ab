// Answers the children of one client. Each question gets a thread, because it calls the framework.
// Safe on any thread.
#pragma once

#include "delegate/parent/host_transfers.h"
#include "lifecycle/host_threads.h"
#include "plugin/pjrt/backend.h"

namespace keel::remote {

class Questions {
 public:
  explicit Questions(std::optional<plugin::KeyValueStore> store) : store_(std::move(store)) {}

  void Take(const std::shared_ptr<Link>& link, Id call, Question question, CallbackLoan loan);
  bool IsIdle() const { return in_hand_ == 0; }
  // Waits for those in hand.
  void Stop() { threads_.Stop(); }

 private:
  void Answer(Question& question, CallbackLoan loan, const Replier& reply) const;
  absl::StatusOr<std::string> Consult(const StorePut& put) const;
  absl::StatusOr<std::string> Consult(const StoreGet& get) const;

  const std::optional<plugin::KeyValueStore> store_;
  std::atomic<int> in_hand_ = 0;
  lifecycle::HostThreads threads_;
};

}  // namespace keel::remote
