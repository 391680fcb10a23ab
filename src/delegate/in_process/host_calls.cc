#include "delegate/in_process/host_calls.h"

#include <atomic>

#include "absl/container/flat_hash_map.h"
#include "delegate/in_process/session.h"
#include "delegate/in_process/vendor.h"

namespace keel::delegate {

// A context of the vendor's with user data, while deadlines are in use.
struct Context {
  explicit Context(PJRT_ExecuteContext* of_vendor) : pointer(of_vendor) {}
  ~Context() { KEEL_CALL(Vendor(), ExecuteContext_Destroy, .context = pointer).IgnoreError(); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  PJRT_ExecuteContext* const pointer;
  bool has_unknown_data = false;
  std::vector<void*> callables;
  abi::JaxCallbacks callbacks = {};  // What the vendor has in place of JAX's.
};

namespace {

std::atomic<void*> callback_stand_in = nullptr;

struct Contexts {
  std::mutex mutex;  // Guards `known`. No context is dropped under it.
  absl::flat_hash_map<PJRT_ExecuteContext*, std::shared_ptr<Context>> known;
};

Contexts& TheContexts() {
  static auto* const contexts = new Contexts;
  return *contexts;
}

std::shared_ptr<Context> ContextOf(PJRT_ExecuteContext* pointer) {
  const std::lock_guard lock(TheContexts().mutex);
  std::shared_ptr<Context>& context = TheContexts().known[pointer];
  if (!context) context = std::make_shared<Context>(pointer);
  return context;
}

absl::Status AddUserData(abi::FfiUserDataAddArgs& args) {
  const auto add = abi::FindExtension<abi::FfiExtension>(Vendor().table())->user_data_add;
  if (!HasDeadlines() || args.context == nullptr) return Vendor().Forward(add, args);
  const std::shared_ptr<Context> context = ContextOf(args.context);
  if (args.type_id != abi::JaxCallbacks::kTypeId || callback_stand_in == nullptr ||
      !context->callables.empty()) {
    context->has_unknown_data = true;
    return Vendor().Forward(add, args);
  }
  const auto& given = *static_cast<const abi::JaxCallbacks*>(args.data);
  context->callables.assign(given.callables, given.callables + given.count);
  context->callbacks = {context->callables.data(), given.count};
  abi::FfiUserDataAddArgs copy = args;
  copy.data = &context->callbacks;
  return Vendor().Call(add, copy).status();
}

absl::Status DestroyContext(PJRT_ExecuteContext_Destroy_Args& args) {
  std::unique_lock lock(TheContexts().mutex);
  const auto dropped = TheContexts().known.extract(args.context);
  lock.unlock();
  if (dropped) return absl::OkStatus();
  return Vendor().Forward(Vendor().table().PJRT_ExecuteContext_Destroy, args);
}

}  // namespace

std::shared_ptr<HostCalls> HostCalls::Copy(abi::ExecuteOptions& options, size_t devices) {
  auto calls = std::make_shared<HostCalls>();
  if (options.context != nullptr) calls->context_ = ContextOf(options.context);
  if ((calls->context_ && calls->context_->has_unknown_data) ||
      options.num_hlo_output_callbacks > 0)
    return nullptr;
  calls->Reroute(options.send_callbacks, devices, options.num_send_ops, Send, calls->sends_);
  calls->Reroute(options.recv_callbacks, devices, options.num_recv_ops, Receive, calls->receives_);
  return calls;
}

template <typename Info, typename Callback>
void HostCalls::Reroute(Info**& lists, size_t devices, size_t each, Callback callback,
                        Relays<Info>& copy) {
  if (each == 0) return;
  copy.relays.reserve(devices * each);
  copy.infos.reserve(devices * each);
  for (size_t device = 0; device < devices; ++device) {
    for (const Info& original : std::span(lists[device], each)) {
      copy.relays.push_back({this, original});
      copy.infos.push_back({original.channel_id, &copy.relays.back(), callback});
    }
    copy.lists.push_back(&copy.infos[device * each]);
  }
  lists = copy.lists.data();
}

PJRT_Error* HostCalls::Send(PJRT_Chunk* chunk, PJRT_CallbackError* make_error, size_t total_bytes,
                            bool done, void* relay) {
  const auto& [calls, original] = *static_cast<Relay<PJRT_SendCallbackInfo>*>(relay);
  const std::shared_lock lock(calls->mutex_);
  if (!calls->is_cut_off_)
    return original.send_callback(chunk, make_error, total_bytes, done, original.user_arg);
  chunk->deleter(chunk->data, chunk->deleter_arg);
  return abi::MakeErrorWith(make_error,
                            absl::CancelledError("the launch has been given up at its deadline"));
}

void HostCalls::Receive(PJRT_CopyToDeviceStream* stream, void* relay) {
  const auto& [calls, original] = *static_cast<Relay<PJRT_RecvCallbackInfo>*>(relay);
  const std::shared_lock lock(calls->mutex_);
  if (!calls->is_cut_off_) return original.recv_callback(stream, original.user_arg);
  KEEL_CALL(Vendor(), CopyToDeviceStream_Destroy, .stream = stream).IgnoreError();
}

void HostCalls::CutOff() {
  // A handler takes a reference to the callable under the GIL, without which none can be freed.
  for (size_t i = 0; context_ && i < context_->callables.size(); ++i)
    std::atomic_ref(context_->callables[i]) = callback_stand_in.load();
  const std::lock_guard lock(mutex_);
  is_cut_off_ = true;
}

void SetCallbackStandIn(void* callable) { callback_stand_in = callable; }

void ServeContexts(abi::Api& api, abi::FfiExtension* ffi) {
  Intercept(api.PJRT_ExecuteContext_Destroy, Entry<DestroyContext>);
  if (ffi != nullptr) Intercept(ffi->user_data_add, Entry<AddUserData>);
}

}  // namespace keel::delegate
