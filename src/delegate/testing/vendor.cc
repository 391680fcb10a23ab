// A vendor for tests: the CPU engine, with the faults that TEST_VENDOR_FAULTS lists at the time of
// each call, or else the file that TEST_VENDOR_FAULT_FILE names, which reaches another process.
// TEST_VENDOR_CONTEXT is the address of a CUDA context that each call switches to.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#include "abi/plugin.h"
#include "absl/strings/cord.h"
#include "delegate/testing/newer_api.h"

namespace keel::test {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> is_exiting = false;
std::atomic<bool> has_freed_executable = false;
std::atomic<bool> has_failed_a_device = false;
std::atomic<int> open_clients = 0;
std::atomic<int> launches_in_call = 0;

const abi::Api& Engine() {
  static const abi::Plugin plugin = *abi::Plugin::Load(KEEL_CPU_PLUGIN);
  return plugin.table();
}

const char* Variable(const char* name) {
  const char* value = std::getenv(name);
  // ThreadSanitizer does not see that `getenv` has read the list.
  std::ignore = std::atomic_ref(environ).load(std::memory_order_acquire);
  return value;
}

bool Has(std::string_view fault) {
  const char* faults = Variable("TEST_VENDOR_FAULTS");
  std::string list = faults != nullptr ? faults : "";
  if (const char* path = Variable("TEST_VENDOR_FAULT_FILE")) std::ifstream(path) >> list;
  return list.find(fault) != std::string::npos;
}

void Note(const char* call) {
  if (Has("logs")) std::fprintf(stderr, "vendor: %s\n", call);
  const char* context = Variable("TEST_VENDOR_CONTEXT");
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

// As a wild pointer would, in the memory that the delegate shares with its child.
void Scribble() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/memfd:keel") != std::string::npos)
      std::memset(reinterpret_cast<void*>(std::stoull(line, nullptr, 16) + (4 << 20)), 0x5a,
                  1 << 20);
  }
}

// A send to the host, as a program would make it.
void Send(const PJRT_ExecuteOptions& options) {
  const PJRT_SendCallbackInfo& info = options.send_callbacks[0][0];
  PJRT_Chunk chunk = {.deleter = [](void*, void*) {}};
  const absl::Status sent = abi::TakeOwnError(
      info.send_callback(&chunk, abi::CallbackErrorMaker(), 0, true, info.user_arg));
  Note(sent.ok() ? "sent" : "send refused");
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
  if (args->options->num_send_ops > 0) Send(*args->options);
  if (Has("segfaults")) {
    std::signal(SIGSEGV, SIG_DFL);  // Past a sanitizer's handler.
    std::raise(SIGSEGV);
  }
  if (Has("exits")) _exit(7);
  if (Has("execute_never_returns")) Hang();
  if (Has("scribbles")) Scribble();
  if (Has("is_out_of_memory")) {
    absl::Status refusal = ResourceExhausted("the vendor is out of memory");
    refusal.SetPayload("vendor/detail", absl::Cord("bank 3"));
    return abi::MakeError(refusal);
  }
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
    if (Has("strands_peers") && error == nullptr) {
      if (!has_failed_a_device.exchange(true))
        asked->callback(abi::MakeError(Internal("device 0 is on fire")), asked->user_arg);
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

PJRT_Error* IsReady(PJRT_Event_IsReady_Args* args) {
  PJRT_Error* error = Engine().PJRT_Event_IsReady(args);
  if (Has("reports_late") || Has("strands_peers")) args->is_ready = false;
  return error;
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

NewerApi MakeTable() {
  NewerApi api = {Engine(), [](void*) -> PJRT_Error* {
                    Note("Newer");
                    return nullptr;
                  }};
  api.struct_size = sizeof(api);
  if (Has("version_1")) api.pjrt_api_version.major_version = 1;
  if (Has("is_newer")) api.pjrt_api_version.minor_version = 200;
  api.PJRT_Client_DmaMap = nullptr;
  api.PJRT_Client_Create = CreateClient;
  api.PJRT_Client_Destroy = DestroyClient;
  api.PJRT_Client_Compile = Compile;
  api.PJRT_LoadedExecutable_Execute = Execute;
  api.PJRT_Event_OnReady = OnReady;
  api.PJRT_Event_IsReady = IsReady;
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
  static const keel::test::NewerApi kApi = keel::test::MakeTable();
  return &kApi;
}
