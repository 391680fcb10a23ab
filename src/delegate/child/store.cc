#include "delegate/child/store.h"

#include "abi/error.h"

namespace keel::remote {
namespace {

PJRT_Error* PutInStore(PJRT_KeyValuePutCallback_Args* args) {
  StorePut question = {{args->key, args->key_size}, {args->value, args->value_size}};
  return abi::MakeErrorWith(
      args->callback_error,
      static_cast<Reporter*>(args->user_arg)->Ask(std::move(question)).status());
}

template <typename Args>
PJRT_Error* GetFromStore(Args* args) {
  StoreGet question = {{args->key, args->key_size}};
  if constexpr (requires { args->timeout_in_ms; }) question.milliseconds = args->timeout_in_ms;
  const absl::StatusOr<std::string> value =
      static_cast<Reporter*>(args->user_arg)->Ask(std::move(question));
  if (!value.ok()) return abi::MakeErrorWith(args->callback_error, value.status());
  args->value = new char[value->size()];
  args->value_size = value->copy(args->value, value->size());
  args->value_deleter_callback = [](char* copy) { delete[] copy; };
  return nullptr;
}

}  // namespace

void LendStore(Reporter& reporter, PJRT_Client_Create_Args& args) {
  args.kv_put_callback = PutInStore;
  args.kv_get_callback = GetFromStore;
  args.kv_try_get_callback = GetFromStore;
  args.kv_put_user_arg = args.kv_get_user_arg = args.kv_try_get_user_arg = &reporter;
}

}  // namespace keel::remote
