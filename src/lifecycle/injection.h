// Faults that a user asks for, to test recovery code. The rules belong to the process, and a launch
// obeys those that were in force when it was made. Safe on any thread.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/status.h"

namespace keel::lifecycle {

enum class FaultSite : uint8_t { kPrepare, kAllocate, kExecute, kCollective };

std::optional<FaultSite> FaultSiteNamed(std::string_view name);

struct FaultRule {
  FaultSite site = FaultSite::kPrepare;
  int device = 0;
  int64_t after = 0;                              // This many visits pass first.
  int64_t times = 1;                              // Then this many are hit.
  std::optional<std::chrono::nanoseconds> delay;  // In place of a failure.
};

// Returns an id for RemoveFaultRule, which returns how often the rule has hit.
int64_t AddFaultRule(const FaultRule& rule);
int64_t RemoveFaultRule(int64_t id);

struct Fault {
  absl::Status failure;
  std::chrono::nanoseconds delay{0};
};

class FaultRules {
 public:
  // One load when there are none.
  static FaultRules InForce();

  bool empty() const { return rules_.empty(); }
  // Counts a visit to the site.
  Fault Visit(FaultSite site, int device) const;

  struct Counted;

 private:
  std::vector<std::shared_ptr<Counted>> rules_;
};

// Sleeps, but no longer than it takes `stop` to come true.
template <typename Stop>
void SleepUnless(std::chrono::nanoseconds delay, const Stop& stop) {
  constexpr std::chrono::nanoseconds kPollEvery = std::chrono::milliseconds(5);
  const auto end = std::chrono::steady_clock::now() + delay;
  for (auto left = delay; left.count() > 0 && !stop();
       left = end - std::chrono::steady_clock::now()) {
    std::this_thread::sleep_for(std::min(left, kPollEvery));
  }
}

}  // namespace keel::lifecycle
