// The framework gets events of the delegate's own in place of the vendor's. That is how work in
// flight is counted, how a deadline can end a wait, and how an event outlives its client.
#pragma once

#include <functional>
#include <memory>

#include "abi/pjrt.h"
#include "delegate/in_process/deadlines.h"
#include "lifecycle/gate.h"

namespace keel::delegate {

// Takes the vendor's event, which may be null for success. `then` runs once, maybe at once, and
// the lease is held until the vendor's thread has left it.
void Follow(PJRT_Event* event, lifecycle::Lease lease,
            std::function<void(const absl::Status&)> then);

// An event for the framework, which also fails if `deadline` is not null and does.
struct OwnEvent {
  std::shared_ptr<lifecycle::Event> event;
  PJRT_Event* handle;
};
OwnEvent MakeOwnEvent(const Deadline& deadline = nullptr);

// Both of the above. `kept` is dropped when the vendor's event has fired.
PJRT_Event* StandIn(PJRT_Event* event, lifecycle::Lease lease, const Deadline& deadline = nullptr,
                    std::shared_ptr<void> kept = nullptr);
void DestroyOwnEvent(PJRT_Event* handle);

// Whether this thread is within a callback that the vendor made.
bool InEventCallback();

void ServeEvents(abi::Api& api);

}  // namespace keel::delegate
