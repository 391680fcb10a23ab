#include "delegate/child/host_routes.h"

#include "abi/extensions.h"
#include "abi/launch.h"

namespace keel::remote {

HostRoutes::~HostRoutes() {
  if (context_ != nullptr)
    KEEL_CALL(vendor_, ExecuteContext_Destroy, .context = context_).IgnoreError();
}

absl::Status HostRoutes::Lay(const HostChannels& channels, size_t devices,
                             abi::ExecuteOptions& options) {
  options.send_callbacks = List(channels.sends, devices, Send, sends_);
  options.recv_callbacks = List(channels.receives, devices, Receive, receives_);
  options.num_send_ops = channels.sends.size() / devices;
  options.num_recv_ops = channels.receives.size() / devices;
  options.use_major_to_minor_data_layout_for_callbacks = channels.are_row_major;
  if (!channels.has_python) return absl::OkStatus();
  KEEL_ASSIGN(const auto made, KEEL_CALL(vendor_, ExecuteContext_Create));
  options.context = context_ = made.context;
  const auto* extension = abi::FindExtension<abi::FfiExtension>(vendor_.table());
  const abi::FfiUserDataAddArgs args = {
      .context = context_, .type_id = CallbackRoute::kTypeId, .data = &route_};
  return vendor_.Call(extension != nullptr ? extension->user_data_add : nullptr, args).status();
}

template <typename Info, typename Callback>
Info** HostRoutes::List(const std::vector<int64_t>& ids, size_t devices, Callback callback,
                        Channels<Info>& channels) {
  if (ids.empty()) return nullptr;
  for (size_t i = 0; i < ids.size(); ++i) channels.ends.emplace_back(this, i);
  for (size_t i = 0; i < ids.size(); ++i)
    channels.infos.push_back({ids[i], &channels.ends[i], callback});
  for (size_t i = 0; i < ids.size(); i += ids.size() / devices)
    channels.lists.push_back(&channels.infos[i]);
  return channels.lists.data();
}

PJRT_Error* HostRoutes::Send(PJRT_Chunk* chunk, PJRT_CallbackError* make_error, size_t total_bytes,
                             bool is_last, void* end) {
  const auto [routes, index] = *static_cast<std::pair<HostRoutes*, uint64_t>*>(end);
  HostSend question = {routes->route_.launch,
                       index,
                       {static_cast<const char*>(chunk->data), chunk->size},
                       total_bytes,
                       is_last};
  chunk->deleter(chunk->data, chunk->deleter_arg);
  return abi::MakeErrorWith(make_error, routes->route_.reporter->Ask(std::move(question)).status());
}

// The data may depend on a send that this very thread has yet to make, so it does not wait.
void HostRoutes::Receive(PJRT_CopyToDeviceStream* stream, void* end) {
  const auto [routes, index] = *static_cast<std::pair<HostRoutes*, uint64_t>*>(end);
  const abi::Plugin vendor = routes->vendor_;
  const auto total = KEEL_CALL(vendor, CopyToDeviceStream_TotalBytes, .stream = stream);
  const auto granule = KEEL_CALL(vendor, CopyToDeviceStream_GranuleSize, .stream = stream);
  const HostReceive question = {routes->route_.launch, index, total.ok() ? total->total_bytes : 0,
                                granule.ok() ? granule->granule_size_in_bytes : 0};
  routes->route_.reporter->Ask(question, [vendor, stream](absl::StatusOr<std::string> answer) {
    if (answer.ok()) {
      PJRT_Chunk chunk = abi::ChunkOf(*std::move(answer));
      const auto added =
          KEEL_CALL(vendor, CopyToDeviceStream_AddChunk, .stream = stream, .chunk = &chunk);
      if (added.ok()) vendor.Follow(added->transfer_complete, [](const absl::Status&) {});
    }
    KEEL_CALL(vendor, CopyToDeviceStream_Destroy, .stream = stream).IgnoreError();
  });
}

}  // namespace keel::remote
