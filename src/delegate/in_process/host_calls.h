// What a launch may call or read on the host. The framework frees all of that when the launch
// fails, which at a deadline is before the vendor has ended it. Safe on any thread.
#pragma once

#include <memory>
#include <shared_mutex>
#include <vector>

#include "abi/extensions.h"

namespace keel::delegate {

struct Context;

// A launch's own copy, which it keeps until the vendor has ended it.
class HostCalls {
 public:
  // Null if the launch has user data that Keel cannot copy. Points the options at the copy.
  static std::shared_ptr<HostCalls> Copy(abi::ExecuteOptions& options, size_t devices);

  // On return nothing that the vendor does reaches the framework any more. It waits for a send or a
  // receive that is under way.
  void CutOff();

 private:
  template <typename Info>
  struct Relay {
    HostCalls* calls;
    Info original;
  };
  template <typename Info>
  struct Relays {
    std::vector<Relay<Info>> relays;
    std::vector<Info> infos;
    std::vector<Info*> lists;  // By device.
  };

  template <typename Info, typename Callback>
  void Reroute(Info**& lists, size_t devices, size_t each, Callback callback, Relays<Info>& copy);
  static PJRT_Error* Send(PJRT_Chunk* chunk, PJRT_CallbackError* make_error, size_t total_bytes,
                          bool done, void* relay);
  static void Receive(PJRT_CopyToDeviceStream* stream, void* relay);

  std::shared_ptr<Context> context_;
  Relays<PJRT_SendCallbackInfo> sends_;
  Relays<PJRT_RecvCallbackInfo> receives_;
  std::shared_mutex mutex_;  // Guards `is_cut_off_`, and is shared while the framework is called.
  bool is_cut_off_ = false;
};

// A Python callable that lives for ever, to run in place of JAX's callbacks after a deadline.
void SetCallbackStandIn(void* callable);
void ServeContexts(abi::Api& api, abi::FfiExtension* ffi);

}  // namespace keel::delegate
