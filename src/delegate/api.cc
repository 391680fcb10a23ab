#include "delegate/api.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "absl/strings/ascii.h"
#include "delegate/child/server.h"
#include "delegate/in_process/cuda_guard.h"
#include "delegate/in_process/host_calls.h"
#include "delegate/in_process/table.h"
#include "delegate/parent/backend.h"

namespace keel::delegate {
namespace {

// A process makes one, because the C API's functions carry no word of whose they are.
struct Choice {
  std::string plugin;
  bool is_isolated = false;
  const PJRT_Api* table = nullptr;
};
std::atomic<const Choice*> chosen = nullptr;

std::string Canonical(const std::string& path) {
  std::error_code error;
  const std::filesystem::path canonical = std::filesystem::canonical(path, error);
  return error ? path : canonical.string();
}

std::string LibraryOf(const PJRT_Api& api) {
  Dl_info info = {};
  const bool is_found = dladdr(reinterpret_cast<void*>(api.PJRT_Client_Create), &info) != 0;
  return is_found ? info.dli_fname : "";
}

absl::StatusOr<const PJRT_Api*> MakeTable(const PJRT_Api* api, const Choice& choice) {
  if (choice.is_isolated) return &remote::Isolate(choice.plugin);
  CudaDriver::Find();
  const CudaGuard guard;
  KEEL_ASSIGN(const abi::Plugin vendor, api != nullptr ? abi::Plugin::Of(api, "the plugin")
                                                       : abi::Plugin::Load(choice.plugin));
  return &WrapInProcess(vendor);
}

absl::Status Choose(const PJRT_Api* api, const std::string& path, KeelIsolation isolation) {
  Choice choice = {Canonical(api != nullptr ? LibraryOf(*api) : path), isolation == kKeelIsolated};
  if (isolation == kKeelAsTheEnvironmentSays) {
    std::vector<std::string> warnings;  // The client prints them.
    KEEL_ASSIGN(const Settings settings, ReadSettings(ProcessEnvironment(), {}, warnings));
    choice.is_isolated = settings.delegate_isolate;
  }
  if (std::filesystem::path(choice.plugin).filename() == "libkeel_delegate.so")
    return InvalidArgument("the delegate cannot wrap itself: name a vendor's plugin");
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const Choice* earlier = chosen) {
    if (earlier->plugin == choice.plugin) return absl::OkStatus();
    return FailedPrecondition("the delegate already wraps another plugin, and a process has one");
  }
  KEEL_ASSIGN(choice.table, MakeTable(api, choice));
  chosen = new Choice(std::move(choice));
  return absl::OkStatus();
}

absl::Status ChooseByEnvironment() {
  const char* value = std::getenv("KEEL_DELEGATE");
  const std::string path(absl::StripAsciiWhitespace(value != nullptr ? value : ""));
  if (path.empty()) {
    return FailedPrecondition(
        "the delegate has no plugin to wrap: set KEEL_DELEGATE to the path of one");
  }
  return Annotate(
      lifecycle::Contain([&] { return Choose(nullptr, path, kKeelAsTheEnvironmentSays); }),
      "KEEL_DELEGATE");
}

PJRT_Error* Excuse() {
  const absl::Status status = ChooseByEnvironment();
  return abi::MakeError(
      status.ok() ? FailedPrecondition("call GetPjrtApi again, now that there is a plugin")
                  : status);
}

abi::Api MakeTableOfExcuses() {
  abi::Api api = {{.struct_size = sizeof(api),
                   .pjrt_api_version = {PJRT_Api_Version_STRUCT_SIZE, nullptr, PJRT_API_MAJOR,
                                        abi::kMinorVersion}}};
  abi::ServeOwnErrors(api);
  api.PJRT_Plugin_Initialize = [](auto*) { return Excuse(); };
  api.PJRT_Plugin_Attributes = [](auto*) { return Excuse(); };
  api.PJRT_Client_Create = [](auto*) { return Excuse(); };
  return api;
}

}  // namespace
}  // namespace keel::delegate

using keel::delegate::chosen;

const PJRT_Api* GetPjrtApi() {
  if (chosen != nullptr || keel::delegate::ChooseByEnvironment().ok()) return chosen.load()->table;
  static const keel::abi::Api kExcuses = keel::delegate::MakeTableOfExcuses();
  return &kExcuses;
}

const char* KeelDelegateTo(const PJRT_Api* api, const char* path, KeelIsolation isolation) {
  thread_local std::string message;
  const absl::Status status = keel::lifecycle::Contain(
      [&] { return keel::delegate::Choose(api, path != nullptr ? path : "", isolation); });
  message = std::string(status.message());
  return status.ok() ? nullptr : message.c_str();
}

bool KeelIsIsolated() { return chosen != nullptr && chosen.load()->is_isolated; }

void KeelSetCallbackStandIn(void* callable) { keel::delegate::SetCallbackStandIn(callable); }

void KeelSetChildCommand(const char* const* words) {
  std::vector<std::string> command;
  while (*words != nullptr) command.emplace_back(*words++);
  keel::remote::SetChildCommand(std::move(command));
}

void KeelServeVendor(void (*prepare)(const char*)) { keel::remote::ServeParent(prepare); }
