#include "plugin/control/api.h"

#include <algorithm>

#include "lifecycle/contain.h"
#include "lifecycle/injection.h"
#include "lifecycle/interrupt.h"
#include "plugin/pjrt/backend.h"

namespace keel::plugin {
namespace {

// Longer than a shutdown's, because callbacks write logs and checkpoints.
constexpr std::chrono::milliseconds kHostCallGrace{1500};
constexpr std::chrono::milliseconds kWatchEvery{50};
constexpr std::chrono::nanoseconds kLongestDelay = std::chrono::hours(24 * 365);

// An exception gives the result's zero.
template <typename Action>
auto Contained(const Action& action) {
  decltype(action()) result{};
  lifecycle::Contain([&] {
    result = action();
    return absl::OkStatus();
  }).IgnoreError();
  return result;
}

// Without the clients that the delegate wraps in this process, whose work is out of reach.
std::vector<PJRT_Client*> OpenClients() {
  std::vector<PJRT_Client*> clients;
  for (lifecycle::Client* open : lifecycle::OpenClients()) {
    if (auto* client = dynamic_cast<PJRT_Client*>(open)) clients.push_back(client);
  }
  return clients;
}

bool WatchInterrupts() {
  static bool busy = false;
  while (!OpenClients().empty()) {
    const bool polls = busy || lifecycle::HoldsInterrupt();
    lifecycle::AwaitInterrupt(polls ? std::optional(kWatchEvery) : std::nullopt);
    lifecycle::ForwardHeldInterrupt();
    busy = false;
    bool survivors = false;
    for (PJRT_Client* client : OpenClients()) {
      const PJRT_Client::Review review = client->ReviewInterrupts();
      busy |= review.is_busy;
      survivors |= review.has_survivors;
    }
    if (survivors || (busy && !lifecycle::InterruptsAreHooked())) return true;
  }
  return false;
}

}  // namespace
}  // namespace keel::plugin

using keel::plugin::Contained;
using keel::plugin::OpenClients;

int KeelCancel() {
  return Contained([] {
    int cancelled = 0;
    for (PJRT_Client* client : OpenClients()) {
      cancelled += client->CancelAll(keel::Error(absl::StatusCode::kCancelled,
                                                 "the computation was cancelled by keel.cancel()"));
    }
    return cancelled;
  });
}

bool KeelShutdown() {
  return Contained(
      [] { return keel::lifecycle::CloseAllClients(keel::lifecycle::Occasion::kShutdown); });
}

bool KeelHasPendingEffects() {
  return Contained(
      [] { return std::ranges::any_of(OpenClients(), &PJRT_Client::HasPendingEffects); });
}

void KeelCallbackEntered() { keel::plugin::TheBackend().NoteCallbackEntered(); }

bool KeelDrainHostCalls() {
  return Contained([] {
    bool drained = true;
    for (PJRT_Client* client : OpenClients()) {
      drained &= client->DrainHostCalls(keel::plugin::kHostCallGrace);
    }
    return drained;
  });
}

int64_t KeelInject(const char* site, int device, int64_t after, int64_t times,
                   int64_t delay_nanoseconds) {
  return Contained([&]() -> int64_t {
    const auto known = keel::lifecycle::FaultSiteNamed(site != nullptr ? site : "");
    if (!known || device < 0 || after < 0 || times < 1) return 0;
    keel::lifecycle::FaultRule rule{*known, device, after, times};
    if (delay_nanoseconds >= 0) {
      rule.delay =
          std::min(std::chrono::nanoseconds(delay_nanoseconds), keel::plugin::kLongestDelay);
    }
    return keel::lifecycle::AddFaultRule(rule);
  });
}

int64_t KeelEndInjection(int64_t id) {
  return Contained([&] { return keel::lifecycle::RemoveFaultRule(id); });
}

void KeelHookInterrupts(const void* owner) { keel::lifecycle::HookInterrupts(owner); }

void KeelUnhookInterrupts() { keel::lifecycle::UnhookInterrupts(); }

void KeelHoldInterrupts(int (*add_pending_call)(int (*)(void*), void*), int (*check_signals)(),
                        int64_t (*position)(), bool deletes_donations) {
  keel::lifecycle::HoldInterruptsFor(
      {add_pending_call, check_signals, position, deletes_donations});
}

void KeelCancelInterrupted() {
  Contained([] {
    for (PJRT_Client* client : OpenClients()) client->CancelInterrupted();
    return true;
  });
}

bool KeelWatchInterrupts() { return Contained(keel::plugin::WatchInterrupts); }

bool KeelRegisterHandler(const char* name, void* const stages[4], KeelHandlerKind kind) {
  using keel::plugin::Handler;
  if (name == nullptr || stages == nullptr) return false;
  const Handler handler = {{stages[0], stages[1], stages[2], stages[3]},
                           static_cast<Handler::Kind>(kind)};
  return Contained([&] { return keel::plugin::TheBackend().RegisterHandler(name, handler).ok(); });
}

bool KeelRegisterType(const char* name, int64_t* id, void (*deleter)(void*)) {
  if (name == nullptr || id == nullptr) return false;
  return Contained(
      [&] { return keel::plugin::TheBackend().RegisterType(name, *id, deleter).ok(); });
}
