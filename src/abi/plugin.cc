#include "abi/plugin.h"

#include <dlfcn.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "absl/strings/cord.h"

namespace keel::abi {
namespace {

// XLA's own client goes back no further.
constexpr int kOldestMinorVersion = 29;

const Api* WholeTable(const PJRT_Api* api) {
  static std::mutex mutex;
  static auto* const tables = new std::map<const PJRT_Api*, Api>;
  const std::lock_guard lock(mutex);
  return &tables->try_emplace(api, Widened(static_cast<const Api*>(api))).first->second;
}

void AddPayload(const char* key, size_t key_size, const char* value, size_t size, void* status) {
  static_cast<absl::Status*>(status)->SetPayload({key, key_size},
                                                 absl::Cord(absl::string_view(value, size)));
}

struct Follower {
  Plugin plugin;
  std::function<void(const absl::Status&)> then;

  static void Finish(Follower* follower, const absl::Status& status) {
    const std::unique_ptr<Follower> owner(follower);
    lifecycle::Contain([&] {
      follower->then(status);
      return absl::OkStatus();
    }).IgnoreError();
  }
};

}  // namespace

absl::StatusOr<Plugin> Plugin::Load(const std::string& path) {
  std::error_code ignored;
  const bool exists = std::filesystem::exists(path, ignored);
  // Only a bare name that is no file here is left to the loader's search.
  void* library = path.empty()
                      ? nullptr
                      : dlopen(exists ? std::filesystem::absolute(path).c_str() : path.c_str(),
                               RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr && !exists) {
    return Error(absl::StatusCode::kNotFound, "the plugin \"", path, "\" does not exist");
  }
  if (library == nullptr) {
    return InvalidArgument(path, " cannot be loaded as a shared library: ", dlerror());
  }
  void* entry = dlsym(library, "GetPjrtApi");
  if (entry == nullptr) {
    return InvalidArgument(path, " is a library but no PJRT plugin: it does not export GetPjrtApi");
  }
  return Of(reinterpret_cast<const PJRT_Api* (*)()>(entry)(), path);
}

absl::StatusOr<Plugin> Plugin::Of(const PJRT_Api* api, const std::string& name) {
  if (api == nullptr) return InvalidArgument(name, " is no PJRT plugin: its GetPjrtApi gives null");
  Plugin plugin;
  plugin.table_ = WholeTable(api);
  plugin.own_table_ = api;
  const PJRT_Api& table = plugin.table();
  const PJRT_Api_Version& version = table.pjrt_api_version;
  if (version.major_version != PJRT_API_MAJOR || version.minor_version < kOldestMinorVersion) {
    return FailedPrecondition(name, " has the incompatible PJRT version ", version.major_version,
                              ".", version.minor_version, ". Keel takes ", PJRT_API_MAJOR, ".",
                              kOldestMinorVersion, " and any later ", PJRT_API_MAJOR, ".x.");
  }
  if (table.PJRT_Error_Destroy == nullptr || table.PJRT_Error_Message == nullptr ||
      table.PJRT_Error_GetCode == nullptr || table.PJRT_Client_Create == nullptr) {
    return InvalidArgument(name, " is no PJRT plugin: its table lacks the basic functions");
  }
  return plugin;
}

absl::Status Plugin::Take(PJRT_Error* error) const {
  if (IsOwnError(error)) return TakeOwnError(error);
  const auto about = [&]<typename Args>(Args args, PJRT_Error* other = nullptr) {
    args.struct_size = sizeof(args);
    args.error = other != nullptr ? other : error;
    return Pad(&args);
  };
  auto message = about(PJRT_Error_Message_Args{});
  table_->PJRT_Error_Message(message.get());
  auto code = about(PJRT_Error_GetCode_Args{});
  const bool has_code = table_->PJRT_Error_GetCode(code.get()) == nullptr;
  absl::Status status =
      FailureOf(has_code ? NumberOf(code->code) : 0, {message->message, message->message_size});
  if (table_->PJRT_Error_ForEachPayload != nullptr) {
    auto payloads =
        about(PJRT_Error_ForEachPayload_Args{.visitor = AddPayload, .user_arg = &status});
    if (PJRT_Error* failure = table_->PJRT_Error_ForEachPayload(payloads.get()))
      table_->PJRT_Error_Destroy(about(PJRT_Error_Destroy_Args{}, failure).get());
  }
  table_->PJRT_Error_Destroy(about(PJRT_Error_Destroy_Args{}).get());
  return status;
}

void Plugin::Follow(PJRT_Event* event, std::function<void(const absl::Status&)> then) const {
  if (event == nullptr) return then(absl::OkStatus());
  auto* follower = new Follower{*this, std::move(then)};
  const auto callback = [](PJRT_Error* error, void* argument) {
    auto* waiting = static_cast<Follower*>(argument);
    Follower::Finish(waiting, waiting->plugin.Take(error));
  };
  if (!KEEL_CALL(*this, Event_OnReady, .event = event, .callback = callback, .user_arg = follower)
           .ok()) {
    Follower::Finish(follower, KEEL_CALL(*this, Event_Await, .event = event).status());
  }
  KEEL_CALL(*this, Event_Destroy, .event = event).IgnoreError();
}

}  // namespace keel::abi
