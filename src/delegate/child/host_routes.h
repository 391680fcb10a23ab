// The ways from one launch to the parent: Python's callbacks, and sends and receives.
#pragma once

#include <memory>

#include "abi/plugin.h"
#include "delegate/child/callback_handler.h"

namespace keel::remote {

// It must live until the vendor has ended the launch.
class HostRoutes {
 public:
  HostRoutes(const abi::Plugin& vendor, CallbackRoute route) : vendor_(vendor), route_(route) {}
  ~HostRoutes();
  HostRoutes(const HostRoutes&) = delete;
  HostRoutes& operator=(const HostRoutes&) = delete;

  // Points the options at itself.
  absl::Status Lay(const HostChannels& channels, size_t devices, abi::ExecuteOptions& options);

 private:
  template <typename Info>
  struct Channels {
    std::vector<std::pair<HostRoutes*, uint64_t>> ends;  // With their positions.
    std::vector<Info> infos;
    std::vector<Info*> lists;  // By device.
  };

  template <typename Info, typename Callback>
  Info** List(const std::vector<int64_t>& ids, size_t devices, Callback callback,
              Channels<Info>& channels);
  static PJRT_Error* Send(PJRT_Chunk* chunk, PJRT_CallbackError* make_error, size_t total_bytes,
                          bool is_last, void* end);
  static void Receive(PJRT_CopyToDeviceStream* stream, void* end);

  const abi::Plugin vendor_;
  CallbackRoute route_;
  PJRT_ExecuteContext* context_ = nullptr;
  Channels<PJRT_SendCallbackInfo> sends_;
  Channels<PJRT_RecvCallbackInfo> receives_;
};

}  // namespace keel::remote
