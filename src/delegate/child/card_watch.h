// Finds out that a fault on an NVIDIA card has spoilt this process: after a bad address or a failed
// assertion in a kernel, every call of CUDA fails until the process ends. Safe on any thread.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "lifecycle/alarm.h"

namespace keel::remote {

class CardWatch {
 public:
  // Watches the cards that are in use by now, if any. `on_fault` is called once at most.
  explicit CardWatch(std::function<void(absl::Status)> on_fault);

  // Returns when a fault that has happened before has been announced.
  void LookNow();

 private:
  struct Card {
    int number;
    void* context;
  };

  static std::vector<Card> CardsInUse();
  static absl::Status FaultOf(const Card& card);
  Clock::time_point Look();

  const std::function<void(absl::Status)> on_fault_;
  const std::vector<Card> cards_ = CardsInUse();
  bool has_announced_ = false;
  std::mutex mutex_;  // Guards the counts.
  std::condition_variable look_ended_;
  int64_t looks_begun_ = 0;
  int64_t looks_ended_ = 0;
  lifecycle::Alarm alarm_;  // CUDA must not be called from its own callbacks.
};

}  // namespace keel::remote
