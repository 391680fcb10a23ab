#include "lifecycle/injection.h"

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "base/status.h"

namespace keel::lifecycle {

struct FaultRules::Counted {
  explicit Counted(const FaultRule& given) : rule(given) {}
  const FaultRule rule;
  std::atomic<int64_t> visits = 0;
};

namespace {

// In the order of FaultSite.
constexpr std::array<std::string_view, 4> kSiteNames = {"prepare", "allocate", "execute",
                                                        "collective"};

struct RuleBook {
  std::mutex mutex;  // Guards the rest.
  std::map<int64_t, std::shared_ptr<FaultRules::Counted>> rules;
  int64_t last_id = 0;
};

std::atomic<bool> any_rules = false;

RuleBook& Book() {
  static auto* const book = new RuleBook;
  return *book;
}

absl::Status InjectedError(const FaultRule& rule) {
  const auto code = rule.site == FaultSite::kAllocate ? absl::StatusCode::kResourceExhausted
                                                      : absl::StatusCode::kInternal;
  return Error(code, "injected failure at \"", kSiteNames[static_cast<size_t>(rule.site)],
               "\" on device ", rule.device, " (keel.inject)");
}

}  // namespace

std::optional<FaultSite> FaultSiteNamed(std::string_view name) {
  const auto* found = std::find(kSiteNames.begin(), kSiteNames.end(), name);
  if (found != kSiteNames.end()) return static_cast<FaultSite>(found - kSiteNames.begin());
  return std::nullopt;
}

int64_t AddFaultRule(const FaultRule& rule) {
  RuleBook& book = Book();
  const std::lock_guard lock(book.mutex);
  book.rules[++book.last_id] = std::make_shared<FaultRules::Counted>(rule);
  any_rules = true;
  return book.last_id;
}

int64_t RemoveFaultRule(int64_t id) {
  RuleBook& book = Book();
  const std::lock_guard lock(book.mutex);
  const auto removed = book.rules.extract(id);
  any_rules = !book.rules.empty();
  if (removed.empty()) return 0;
  const FaultRules::Counted& counted = *removed.mapped();
  return std::clamp<int64_t>(counted.visits - counted.rule.after, 0, counted.rule.times);
}

FaultRules FaultRules::InForce() {
  FaultRules in_force;
  if (!any_rules.load(std::memory_order_relaxed)) return in_force;
  RuleBook& book = Book();
  const std::lock_guard lock(book.mutex);
  for (const auto& [id, rule] : book.rules) in_force.rules_.push_back(rule);
  return in_force;
}

Fault FaultRules::Visit(FaultSite site, int device) const {
  Fault fault;
  for (const auto& counted : rules_) {
    const FaultRule& rule = counted->rule;
    if (rule.site != site || rule.device != device) continue;
    const int64_t hit = counted->visits++ - rule.after;
    if (hit < 0 || hit >= rule.times) continue;
    if (rule.delay) {
      fault.delay += *rule.delay;
    } else {
      fault.failure.Update(InjectedError(rule));
    }
  }
  return fault;
}

}  // namespace keel::lifecycle
