// A vendor for tests: the CPU engine, with the faults that TEST_VENDOR_FAULTS lists at the time of
// each call. TEST_VENDOR_CONTEXT is the address of a CUDA context that each call switches to.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "abi/plugin.h"

namespace keel::test {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> is_exiting = false;
std::atomic<bool> has_freed_executable = false;
std::atomic<int> open_clients = 0;
std::atomic<int> launches_in_call = 0;

const PJRT_Api& Engine() {
  static const abi::Plugin plugin = *abi::Plugin::Load(KEEL_CPU_PLUGIN);
  return plugin.table();
}

bool Has(std::string_view fault) {
  const char* faults = std::getenv("TEST_VENDOR_FAULTS");
  return faults != nullptr && std::string_view(faults).find(fault) != std::string_view::npos;
}

void Note(const char* call) {
  if (Has("logs")) std::fprintf(stderr, "vendor: %s\n", call);
  const char* context = std::getenv("TEST_VENDOR_CONTEXT");
  if (context == nullptr) return;
  void* set = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuCtxSetCurrent");
  reinterpret_cast<int (*)(void*)>(set)(
      reinterpret_cast<void*>(std::strtoull(context, nullptr, 0)));
}

[[noreturn]] void Hang() {
  while (true) pause();
}

bool Says(const PJRT_Error* error, const char* words) {
  return error != nullptr && error->status.message().find(words) != std::string::npos;
}

PJRT_Error* CreateClient(PJRT_Client_Create_Args* args) {
  Note("Client_Create");
  PJRT_Error* error = Engine().PJRT_Client_Create(args);
  ++open_clients;
  std::atexit([] { is_exiting = true; });
  return error;
}

PJRT_Error* DestroyClient(PJRT_Client_Destroy_Args* args) {
  Note("Client_Destroy");
  if (Has("frees_under_work") && has_freed_executable) std::raise(SIGSEGV);
  --open_clients;
  return Engine().PJRT_Client_Destroy(args);
}

PJRT_Error* Compile(PJRT_Client_Compile_Args* args) {
  Note("Client_Compile");
  if (Has("compile_never_returns")) Hang();
  PJRT_Error* error = Engine().PJRT_Client_Compile(args);
  if (Has("hangs_on_huge_tensors") && Says(error, "Out of memory")) Hang();
  if (Has("changes_rounding")) std::fesetround(FE_UPWARD);
  return error;
}

PJRT_Error* Execute(PJRT_LoadedExecutable_Execute_Args* args) {
  Note("Execute");
  if (Has("refuses_short_structs") && args->options->struct_size < sizeof(PJRT_ExecuteOptions)) {
    return abi::MakeError(InvalidArgument("unexpected PJRT_ExecuteOptions size"));
  }
  if (Has("computes_in_execute")) std::this_thread::sleep_for(600ms);
  if (Has("is_not_reentrant")) {
    if (++launches_in_call > 1) std::abort();
    std::this_thread::sleep_for(1ms);
    --launches_in_call;
  }
  PJRT_Error* error = Engine().PJRT_LoadedExecutable_Execute(args);
  if (Has("ignores_sizes") && Says(error, "bytes")) std::raise(SIGSEGV);
  if (Has("loses_messages") && Says(error, "deleted")) {
    error->status = absl::Status(error->status.code(), "");
  }
  return error;
}

// Lets a fault hold the news of an event back.
PJRT_Error* OnReady(PJRT_Event_OnReady_Args* args) {
  PJRT_Event_OnReady_Args relayed = *args;
  relayed.user_arg = new PJRT_Event_OnReady_Args(*args);
  relayed.callback = [](PJRT_Error* error, void* argument) {
    const std::unique_ptr<PJRT_Event_OnReady_Args> asked(
        static_cast<PJRT_Event_OnReady_Args*>(argument));
    if ((Has("abandons_work_at_exit") && is_exiting) ||
        (Has("waits_in_collectives") && Says(error, "can never complete"))) {
      return;
    }
    if (!Has("reports_late")) return asked->callback(error, asked->user_arg);
    std::thread([error, late = *asked] {
      std::this_thread::sleep_for(600ms);
      Note("event fires");
      late.callback(error, late.user_arg);
    }).detach();
  };
  return Engine().PJRT_Event_OnReady(&relayed);
}

PJRT_Error* DestroyBuffer(PJRT_Buffer_Destroy_Args* args) {
  Note("Buffer_Destroy");
  if (Has("needs_client_to_free") && open_clients == 0) std::abort();
  if (Has("frees_slowly")) std::this_thread::sleep_for(600ms);
  return Engine().PJRT_Buffer_Destroy(args);
}

PJRT_Error* DestroyExecutable(PJRT_LoadedExecutable_Destroy_Args* args) {
  Note("LoadedExecutable_Destroy");
  has_freed_executable = true;
  return Engine().PJRT_LoadedExecutable_Destroy(args);
}

PJRT_Api MakeTable() {
  PJRT_Api api = Engine();
  if (Has("version_1")) api.pjrt_api_version.major_version = 1;
  if (Has("is_newer")) api.pjrt_api_version.minor_version = 200;
  api.PJRT_Client_DmaMap = nullptr;
  api.PJRT_Client_Create = CreateClient;
  api.PJRT_Client_Destroy = DestroyClient;
  api.PJRT_Client_Compile = Compile;
  api.PJRT_LoadedExecutable_Execute = Execute;
  api.PJRT_Event_OnReady = OnReady;
  api.PJRT_Buffer_Destroy = DestroyBuffer;
  api.PJRT_LoadedExecutable_Destroy = DestroyExecutable;
#define KEEL_NOTE(name)                \
  api.PJRT_##name = [](auto* args) {   \
    Note(#name);                       \
    return Engine().PJRT_##name(args); \
  }
  KEEL_NOTE(Client_BufferFromHostBuffer);
  KEEL_NOTE(Buffer_ToHostBuffer);
  KEEL_NOTE(Buffer_Delete);
#undef KEEL_NOTE
  return api;
}

}  // namespace
}  // namespace keel::test

extern "C" [[gnu::visibility("default")]] const PJRT_Api* GetPjrtApi() {
  static const PJRT_Api kApi = keel::test::MakeTable();
  return &kApi;
}
