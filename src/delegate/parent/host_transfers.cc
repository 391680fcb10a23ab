#include "delegate/parent/host_transfers.h"

#include "abi/launch.h"
#include "plugin/pjrt/handles.h"

struct PJRT_CopyToDeviceStream {
  const keel::remote::HostReceive asked;
  std::mutex mutex;             // Guards the rest.
  keel::remote::Replier reply;  // Null once it has been called.
  std::string bytes;
};

namespace keel::remote {
namespace {

absl::Status NoSuchChannel() {
  return Internal("the plugin has used a channel to the host that the launch does not have");
}

absl::Status DestroyStream(PJRT_CopyToDeviceStream_Destroy_Args& args) {
  const std::unique_ptr<PJRT_CopyToDeviceStream> stream(args.stream);
  if (stream && stream->reply)
    stream->reply(absl::CancelledError("the host has not sent all of an array"));
  return absl::OkStatus();
}

absl::Status AddChunk(PJRT_CopyToDeviceStream_AddChunk_Args& args) {
  KEEL_NOT_NULL(args.stream);
  KEEL_NOT_NULL(args.chunk);
  PJRT_CopyToDeviceStream& stream = *args.stream;
  const std::lock_guard lock(stream.mutex);
  stream.bytes.append(static_cast<const char*>(args.chunk->data), args.chunk->size);
  args.chunk->deleter(args.chunk->data, args.chunk->deleter_arg);
  // The vendor's own stream refuses too many.
  if (stream.reply && std::ssize(stream.bytes) >= stream.asked.total_bytes)
    std::exchange(stream.reply, nullptr)(stream.bytes);
  args.transfer_complete = new PJRT_Event;
  return absl::OkStatus();
}

absl::Status TotalBytes(PJRT_CopyToDeviceStream_TotalBytes_Args& args) {
  KEEL_NOT_NULL(args.stream);
  args.total_bytes = args.stream->asked.total_bytes;
  return absl::OkStatus();
}

absl::Status GranuleSize(PJRT_CopyToDeviceStream_GranuleSize_Args& args) {
  KEEL_NOT_NULL(args.stream);
  args.granule_size_in_bytes = args.stream->asked.granule_bytes;
  return absl::OkStatus();
}

absl::Status CurrentBytes(PJRT_CopyToDeviceStream_CurrentBytes_Args& args) {
  KEEL_NOT_NULL(args.stream);
  const std::lock_guard lock(args.stream->mutex);
  args.current_bytes = std::ssize(args.stream->bytes);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunSend(const HostSend& question, const CallbackLoan& loan) {
  if (!loan || question.index >= loan->sends.size()) return NoSuchChannel();
  const PJRT_SendCallbackInfo& info = loan->sends[question.index];
  PJRT_Chunk chunk = abi::ChunkOf(question.chunk);
  return abi::TakeOwnError(info.send_callback(
      &chunk, abi::CallbackErrorMaker(), question.total_bytes, question.is_last, info.user_arg));
}

void RunReceive(const HostReceive& question, const CallbackLoan& loan, Replier reply) {
  if (!loan || question.index >= loan->receives.size() || question.granule_bytes <= 0)
    return reply(NoSuchChannel());
  const PJRT_RecvCallbackInfo& info = loan->receives[question.index];
  info.recv_callback(new PJRT_CopyToDeviceStream{.asked = question, .reply = std::move(reply)},
                     info.user_arg);
}

void ServeStreams(abi::Api& api) {
  api.PJRT_CopyToDeviceStream_Destroy = abi::Entry<DestroyStream>;
  api.PJRT_CopyToDeviceStream_AddChunk = abi::Entry<AddChunk>;
  api.PJRT_CopyToDeviceStream_TotalBytes = abi::Entry<TotalBytes>;
  api.PJRT_CopyToDeviceStream_GranuleSize = abi::Entry<GranuleSize>;
  api.PJRT_CopyToDeviceStream_CurrentBytes = abi::Entry<CurrentBytes>;
}

}  // namespace keel::remote
