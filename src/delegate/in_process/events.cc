#include "delegate/in_process/events.h"

#include "absl/cleanup/cleanup.h"
#include "delegate/in_process/vendor.h"

namespace keel::delegate {
namespace {

using SharedEvent = std::shared_ptr<lifecycle::Event>;

thread_local int callback_depth = 0;

// The vendor's events are aligned, so an odd handle is the delegate's. All that have succeeded
// share one, which is never freed.
constexpr uintptr_t kOwnMark = 1;

const SharedEvent& Succeeded() {
  static const auto* const event = new SharedEvent(lifecycle::Event::Finished(absl::OkStatus()));
  return *event;
}

PJRT_Event* HandleOf(const SharedEvent* event) {
  return reinterpret_cast<PJRT_Event*>(reinterpret_cast<uintptr_t>(event) | kOwnMark);
}

// Null for an event that one of the vendor's extensions made.
SharedEvent* Within(PJRT_Event* handle) {
  const auto bits = reinterpret_cast<uintptr_t>(handle);
  return (bits & kOwnMark) != 0 ? reinterpret_cast<SharedEvent*>(bits - kOwnMark) : nullptr;
}

lifecycle::Event* AsOwn(PJRT_Event* handle) {
  const SharedEvent* event = Within(handle);
  return event != nullptr ? event->get() : nullptr;
}

// Destroys the event if it has.
bool HasSucceeded(PJRT_Event* event) {
  if (event == nullptr) return true;
  const auto asked = KEEL_CALL(Vendor(), Event_IsReady, .event = event);
  if (!asked.ok() || !asked->is_ready || !KEEL_CALL(Vendor(), Event_Error, .event = event).ok())
    return false;
  KEEL_CALL(Vendor(), Event_Destroy, .event = event).IgnoreError();
  return true;
}

absl::Status EventDestroy(PJRT_Event_Destroy_Args& args) {
  if (args.event != nullptr && Within(args.event) == nullptr)
    return Vendor().Forward(Vendor().table().PJRT_Event_Destroy, args);
  DestroyOwnEvent(args.event);
  return absl::OkStatus();
}

absl::Status EventIsReady(PJRT_Event_IsReady_Args& args) {
  const lifecycle::Event* event = AsOwn(args.event);
  if (event == nullptr) return Vendor().Forward(Vendor().table().PJRT_Event_IsReady, args);
  args.is_ready = event->ready();
  return absl::OkStatus();
}

template <auto kSlot, typename Args>
absl::Status EventOutcome(Args& args) {
  lifecycle::Event* event = AsOwn(args.event);
  return event != nullptr ? event->Await() : Vendor().Forward(Vendor().table().*kSlot, args);
}

absl::Status EventOnReady(PJRT_Event_OnReady_Args& args) {
  lifecycle::Event* event = AsOwn(args.event);
  if (event == nullptr) return Vendor().Forward(Vendor().table().PJRT_Event_OnReady, args);
  KEEL_NOT_NULL(args.callback);
  event->OnReady([callback = args.callback, argument = args.user_arg](const absl::Status& status) {
    callback(abi::MakeError(status), argument);
  });
  return absl::OkStatus();
}

}  // namespace

void Follow(PJRT_Event* event, lifecycle::Lease lease,
            std::function<void(const absl::Status&)> then) {
  Vendor().Follow(event,
                  [gate = lease.release(), then = std::move(then)](const absl::Status& status) {
                    const lifecycle::Lease held(gate);
                    ++callback_depth;
                    const absl::Cleanup leave = [] { --callback_depth; };
                    then(status);
                  });
}

OwnEvent MakeOwnEvent(const Deadline& deadline) {
  auto event = std::make_shared<lifecycle::Event>();
  if (deadline) {
    deadline->OnReady([event](const absl::Status& status) {
      if (!status.ok()) event->Set(status);
    });
  }
  PJRT_Event* handle = HandleOf(new SharedEvent(event));
  return {std::move(event), handle};
}

PJRT_Event* StandIn(PJRT_Event* event, lifecycle::Lease lease, const Deadline& deadline,
                    std::shared_ptr<void> kept) {
  if (!deadline && HasSucceeded(event)) return HandleOf(&Succeeded());
  OwnEvent own = MakeOwnEvent(deadline);
  Follow(event, std::move(lease),
         [event = std::move(own.event), kept = std::move(kept)](const absl::Status& status) {
           event->Set(status);
         });
  return own.handle;
}

void DestroyOwnEvent(PJRT_Event* handle) {
  if (const SharedEvent* event = Within(handle); event != &Succeeded()) delete event;
}

bool InEventCallback() { return callback_depth > 0; }

void ServeEvents(abi::Api& api) {
  api.PJRT_Event_Destroy = Entry<EventDestroy>;
  api.PJRT_Event_IsReady = Entry<EventIsReady>;
  api.PJRT_Event_Error = Entry<EventOutcome<&abi::Api::PJRT_Event_Error, PJRT_Event_Error_Args>>;
  api.PJRT_Event_Await = Entry<EventOutcome<&abi::Api::PJRT_Event_Await, PJRT_Event_Await_Args>>;
  api.PJRT_Event_OnReady = Entry<EventOnReady>;
}

}  // namespace keel::delegate
