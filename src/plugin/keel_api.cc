#include "plugin/keel_api.h"

#include <algorithm>

#include "base/status.h"
#include "library/ffi/api.h"
#include "library/ffi/registry.h"
#include "lifecycle/contain.h"
#include "lifecycle/interrupt.h"
#include "plugin/open_clients.h"
#include "runtime/injection.h"
#include "runtime/launch.h"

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

bool WatchInterrupts() {
  static bool busy = false;
  while (!OpenClients().empty()) {
    const bool polls = busy || lifecycle::HoldsInterrupt();
    lifecycle::AwaitInterrupt(polls ? std::optional(kWatchEvery) : std::nullopt);
    lifecycle::ForwardHeldInterrupt();
    busy = false;
    bool survivors = false;
    for (PJRT_Client* client : OpenClients()) {
      for (const auto& launch : client->queue().Launches()) {
        busy = true;
        survivors |= launch->ReviewInterrupts();
      }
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

bool KeelShutdown() { return Contained(keel::plugin::CloseAllClients); }

bool KeelHasPendingEffects() {
  return Contained(
      [] { return std::ranges::any_of(OpenClients(), &PJRT_Client::HasPendingEffects); });
}

void KeelCallbackEntered() { keel::library::ffi::ReturnUserData(); }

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
    const auto known = keel::runtime::FaultSiteNamed(site != nullptr ? site : "");
    if (!known || device < 0 || after < 0 || times < 1) return 0;
    keel::runtime::FaultRule rule{*known, device, after, times};
    if (delay_nanoseconds >= 0) {
      rule.delay =
          std::min(std::chrono::nanoseconds(delay_nanoseconds), keel::plugin::kLongestDelay);
    }
    return keel::runtime::AddFaultRule(rule);
  });
}

int64_t KeelEndInjection(int64_t id) {
  return Contained([&] { return keel::runtime::RemoveFaultRule(id); });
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
  namespace ffi = keel::library::ffi;
  if (name == nullptr || stages == nullptr) return false;
  const auto stage = [&](int i) { return reinterpret_cast<ffi::HandlerFunction>(stages[i]); };
  const ffi::Handler handler{stage(0),
                             stage(1),
                             stage(2),
                             stage(3),
                             kind != kKeelNeverBlocks,
                             kind == kKeelPythonCallback};
  return Contained([&] { return ffi::RegisterHandler(name, handler).ok(); });
}

int64_t KeelRegisterType(const char* name, int64_t id, void (*deleter)(void*)) {
  if (name == nullptr) return 0;
  return Contained([&] { return keel::library::ffi::RegisterType(name, id, deleter).value_or(0); });
}
