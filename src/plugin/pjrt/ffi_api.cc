// Execute contexts and the FFI extension: how a framework's data reaches its custom calls.
#include <algorithm>

#include "abi/entry.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/handles.h"

namespace keel::plugin {
namespace {

// A context's entries, which keep the earlier ones alive and free their own.
struct Entries {
  UserData list;
  std::shared_ptr<const void> earlier;
  std::shared_ptr<void> newest;
};

absl::Status ContextCreate(PJRT_ExecuteContext_Create_Args& args) {
  args.context = new PJRT_ExecuteContext;
  return absl::OkStatus();
}

absl::Status ContextDestroy(PJRT_ExecuteContext_Destroy_Args& args) {
  delete args.context;
  return absl::OkStatus();
}

absl::Status UserDataAdd(abi::FfiUserDataAddArgs& args) {
  KEEL_NOT_NULL(args.context);
  auto entries = std::make_shared<Entries>();
  if (args.context->user_data) entries->list = *args.context->user_data;
  if (std::ranges::count(entries->list, args.type_id, &UserData::value_type::first) > 0) {
    return InvalidArgument("the context already has user data of type ", args.type_id);
  }
  entries->list.emplace_back(args.type_id, args.data);
  entries->earlier = args.context->user_data;
  if (args.deleter != nullptr) entries->newest = {args.data, args.deleter};
  args.context->user_data = {entries, &entries->list};
  return absl::OkStatus();
}

absl::Status TypeRegister(abi::FfiTypeRegisterArgs& args) {
  KEEL_ASSIGN(const auto name, abi::TextOf(args.type_name, args.type_name_size, "type_name"));
  return TheBackend().RegisterType(name, args.type_id,
                                   args.type_info != nullptr ? args.type_info->deleter : nullptr);
}

absl::Status RegisterHandler(abi::FfiRegisterHandlerArgs& args) {
  KEEL_ASSIGN(const auto name, abi::TextOf(args.target_name, args.target_name_size, "target_name"));
  KEEL_NOT_NULL(args.handler);
  return TheBackend().RegisterHandler(
      name, {.stages = {nullptr, nullptr, nullptr, args.handler}, .traits = args.traits});
}

}  // namespace

void ServeFfi(abi::Api& api) {
  static abi::FfiExtension extension = {
      {sizeof(abi::FfiExtension), PJRT_Extension_Type_FFI, api.extension_start},
      abi::Entry<TypeRegister>,
      abi::Entry<UserDataAdd>,
      abi::Entry<RegisterHandler>};
  api.extension_start = &extension.base;
  api.PJRT_ExecuteContext_Create = abi::Entry<ContextCreate>;
  api.PJRT_ExecuteContext_Destroy = abi::Entry<ContextDestroy>;
}

}  // namespace keel::plugin
