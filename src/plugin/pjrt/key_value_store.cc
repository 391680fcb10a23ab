#include "plugin/pjrt/key_value_store.h"

#include "absl/strings/numbers.h"

namespace keel::plugin {
namespace {

template <typename Args>
Args AboutKey(const std::string& key, void* user_arg) {
  return {.struct_size = sizeof(Args),
          .key = key.data(),
          .key_size = key.size(),
          .callback_error = abi::CallbackErrorMaker(),
          .user_arg = user_arg};
}

absl::Status Put(const PJRT_Client_Create_Args& store, const std::string& key,
                 const std::string& value) {
  auto args = AboutKey<PJRT_KeyValuePutCallback_Args>(key, store.kv_put_user_arg);
  args.value = value.data();
  args.value_size = value.size();
  return abi::TakeOwnError(store.kv_put_callback(&args));
}

template <typename Args>
absl::StatusOr<std::string> Fetch(PJRT_Error* (*callback)(Args*), Args args) {
  if (callback == nullptr) return Unimplemented("the framework's store cannot be read that way");
  KEEL_RETURN_IF_ERROR(abi::TakeOwnError(callback(&args)));
  std::string value(args.value, args.value_size);
  if (args.value_deleter_callback != nullptr) args.value_deleter_callback(args.value);
  return value;
}

absl::StatusOr<std::string> Get(const PJRT_Client_Create_Args& store, const std::string& key,
                                std::optional<std::chrono::milliseconds> patience) {
  if (!patience) {
    return Fetch(store.kv_try_get_callback,
                 AboutKey<PJRT_KeyValueTryGetCallback_Args>(key, store.kv_try_get_user_arg));
  }
  auto args = AboutKey<PJRT_KeyValueGetCallback_Args>(key, store.kv_get_user_arg);
  args.timeout_in_ms = static_cast<int>(patience->count());
  return Fetch(store.kv_get_callback, args);
}

}  // namespace

std::optional<KeyValueStore> StoreOf(const PJRT_Client_Create_Args& args,
                                     const abi::NamedValues& options) {
  // With one process, frameworks leave the callbacks as whatever was in memory.
  const bool is_job = std::ranges::any_of(abi::AsTexts(options), [](const auto& option) {
    int processes = 0;
    return option.first == "num_nodes" && absl::SimpleAtoi(option.second, &processes) &&
           processes > 1;
  });
  if (!is_job || args.kv_put_callback == nullptr || args.kv_get_callback == nullptr)
    return std::nullopt;
  return KeyValueStore{std::bind_front(Put, args), std::bind_front(Get, args)};
}

}  // namespace keel::plugin
