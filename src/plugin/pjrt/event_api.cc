#include "abi/entry.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/handles.h"

namespace keel::plugin {
namespace {

absl::Status EventDestroy(PJRT_Event_Destroy_Args& args) {
  delete args.event;
  return absl::OkStatus();
}

absl::Status EventIsReady(PJRT_Event_IsReady_Args& args) {
  KEEL_NOT_NULL(args.event);
  args.is_ready = !args.event->event || args.event->event->ready();
  return absl::OkStatus();
}

absl::Status Await(const PJRT_Event* handle) {
  KEEL_NOT_NULL(handle);
  return handle->event ? handle->event->Await() : absl::OkStatus();
}

absl::Status EventAwait(PJRT_Event_Await_Args& args) { return Await(args.event); }
absl::Status EventError(PJRT_Event_Error_Args& args) { return Await(args.event); }

absl::Status EventOnReady(PJRT_Event_OnReady_Args& args) {
  KEEL_NOT_NULL(args.event);
  KEEL_NOT_NULL(args.callback);
  const auto notify = [callback = args.callback,
                       user_arg = args.user_arg](const absl::Status& status) {
    callback(abi::MakeError(status), user_arg);
  };
  // The callback may destroy the handle.
  const std::shared_ptr<lifecycle::Event> event = args.event->event;
  event ? event->OnReady(notify) : notify(absl::OkStatus());
  return absl::OkStatus();
}

absl::Status EventCreate(PJRT_Event_Create_Args& args) {
  args.event = new PJRT_Event{std::make_shared<lifecycle::Event>()};
  return absl::OkStatus();
}

absl::Status EventSet(PJRT_Event_Set_Args& args) {
  KEEL_NOT_NULL(args.event);
  KEEL_ASSIGN(const auto message,
              abi::TextOf(args.error_message, args.error_message_size, "error_message"));
  const EventOrSuccess event = args.event->event;
  if (!event || event->ready()) return FailedPrecondition("the event has already been set");
  const int code = abi::NumberOf(args.error_code);
  event->Set(code == PJRT_Error_Code_OK ? absl::OkStatus() : abi::FailureOf(code, message));
  return absl::OkStatus();
}

}  // namespace

void ServeEvents(abi::Api& api) {
  api.PJRT_Event_Create = abi::Entry<EventCreate>;
  api.PJRT_Event_Set = abi::Entry<EventSet>;
  api.PJRT_Event_Destroy = abi::Entry<EventDestroy>;
  api.PJRT_Event_IsReady = abi::Entry<EventIsReady>;
  api.PJRT_Event_Await = abi::Entry<EventAwait>;
  api.PJRT_Event_Error = abi::Entry<EventError>;
  api.PJRT_Event_OnReady = abi::Entry<EventOnReady>;
}

}  // namespace keel::plugin
