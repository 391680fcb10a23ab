#include <algorithm>

#include "abi/entry.h"
#include "base/arithmetic.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/handles.h"
#include "plugin/pjrt/shapes.h"

namespace keel::plugin {
namespace {

absl::StatusOr<NewArray> ReadArray(PJRT_Client* client, PJRT_Device* device, PJRT_Memory* memory,
                                   absl::StatusOr<ir::Type> type,
                                   const PJRT_Buffer_MemoryLayout* layout) {
  KEEL_NOT_NULL(client);
  NewArray array;
  KEEL_ASSIGN(array.place, client->devices.PlaceOf(device, memory));
  KEEL_ASSIGN(array.type, std::move(type));
  KEEL_ASSIGN(array.minor_to_major, ReadDeviceLayout(array.type, layout));
  return array;
}

absl::Status BufferFromHost(PJRT_Client_BufferFromHostBuffer_Args& args) {
  args.buffer = nullptr;
  args.done_with_host_buffer = nullptr;
  KEEL_ASSIGN(const NewArray array,
              ReadArray(args.client, args.device, args.memory,
                        ReadType(args.type, args.dims, args.num_dims), args.device_layout));
  const int semantics = abi::NumberOf(args.host_buffer_semantics);
  HostArray host{.data = args.data,
                 .may_be_kept = semantics == PJRT_HostBufferSemantics_kImmutableZeroCopy ||
                                semantics == PJRT_HostBufferSemantics_kMutableZeroCopy};
  KEEL_ASSIGN(host.strides, ReadStrides(array.type, args.byte_strides, args.num_byte_strides));
  if (array.type.bytes() > 0) KEEL_NOT_NULL(args.data);
  KEEL_ASSIGN(Upload upload, args.client->CopyFromHost(array, host));
  args.buffer = upload.buffer;
  args.done_with_host_buffer = new PJRT_Event{std::move(upload.done_with_host)};
  return absl::OkStatus();
}

absl::Status CreateView(PJRT_Client_CreateViewOfDeviceBuffer_Args& args) {
  args.buffer = nullptr;
  KEEL_ASSIGN(const NewArray array,
              ReadArray(args.client, args.device, args.memory,
                        ReadType(args.element_type, args.dims, args.num_dims), args.layout));
  void* data = args.device_buffer_ptr;
  if (array.type.bytes() > 0) KEEL_NOT_NULL(args.device_buffer_ptr);
  const auto release = [data, callback = args.on_delete_callback,
                        arg = args.on_delete_callback_arg] {
    if (callback != nullptr) callback(data, arg);
  };
  KEEL_ASSIGN(args.buffer, args.client->View(array, data, release));
  return absl::OkStatus();
}

absl::Status CreateUninitialized(PJRT_Client_CreateUninitializedBuffer_Args& args) {
  args.buffer = nullptr;
  KEEL_ASSIGN(const NewArray array,
              ReadArray(args.client, args.device, args.memory,
                        ReadType(args.shape_element_type, args.shape_dims, args.shape_num_dims),
                        args.shape_layout));
  KEEL_ASSIGN(args.buffer, args.client->Allocate(array));
  return absl::OkStatus();
}

absl::Status Copy(PJRT_Buffer* source, PJRT_Device* device, PJRT_Memory* memory,
                  PJRT_Buffer*& copy) {
  copy = nullptr;
  KEEL_NOT_NULL(source);
  KEEL_ASSIGN(const Place place, source->place.device->client->devices.PlaceOf(device, memory));
  KEEL_ASSIGN(copy, source->CopyTo(place));
  return absl::OkStatus();
}

absl::Status CopyToDevice(PJRT_Buffer_CopyToDevice_Args& args) {
  return Copy(args.buffer, args.dst_device, nullptr, args.dst_buffer);
}

absl::Status CopyToMemory(PJRT_Buffer_CopyToMemory_Args& args) {
  return Copy(args.buffer, nullptr, args.dst_memory, args.dst_buffer);
}

// From the first element to the end of the last.
absl::StatusOr<int64_t> HostBytes(const ir::Type& type, ir::IntSpan strides) {
  if (type.bytes() == 0) return 0;
  int64_t bytes = ir::ByteWidth(type.element);
  for (int dim = 0; dim < type.rank(); ++dim) {
    if (strides[dim] < 0) return Unimplemented("Keel does not copy to negative strides");
    bytes = SaturatingAdd(bytes, SaturatingMul(strides[dim], type.dims[dim] - 1));
  }
  return bytes;
}

absl::Status ToHost(PJRT_Buffer_ToHostBuffer_Args& args) {
  args.event = nullptr;
  KEEL_NOT_NULL(args.src);
  const ir::IntSpan dims = args.src->dims();
  const ir::Type type = {args.src->element(), {dims.begin(), dims.end()}};
  // Without a layout, the host gets the buffer's own.
  KEEL_ASSIGN(ir::Ints strides, args.host_layout != nullptr
                                    ? ReadLayout(type, *args.host_layout)
                                    : StridesOf(type, args.src->MinorToMajor()));
  KEEL_ASSIGN(const int64_t bytes, HostBytes(type, strides));
  if (args.dst == nullptr) {
    // Asks for the size; or else it is the address of no bytes, and the client awaits the event.
    args.dst_size = bytes;
    if (bytes > 0) return absl::OkStatus();
  } else if (args.dst_size < static_cast<size_t>(bytes)) {
    return InvalidArgument(type.ToString(), " needs ", bytes,
                           " bytes on the host, but dst_size is ", args.dst_size);
  }
  KEEL_ASSIGN(auto copied, args.src->CopyToHost(args.dst, std::move(strides)));
  args.event = new PJRT_Event{std::move(copied)};
  return absl::OkStatus();
}

absl::Status CopyRawToHost(PJRT_Buffer_CopyRawToHost_Args& args) {
  args.event = nullptr;
  KEEL_NOT_NULL(args.buffer);
  if (args.transfer_size > 0) KEEL_NOT_NULL(args.dst);
  KEEL_ASSIGN(auto copied, args.buffer->CopyBytesToHost(args.offset, args.transfer_size, args.dst));
  args.event = new PJRT_Event{std::move(copied)};
  return absl::OkStatus();
}

}  // namespace

void ServeTransfers(abi::Api& api) {
  api.PJRT_Client_BufferFromHostBuffer = abi::Entry<BufferFromHost>;
  api.PJRT_Client_CreateViewOfDeviceBuffer = abi::Entry<CreateView>;
  api.PJRT_Client_CreateUninitializedBuffer = abi::Entry<CreateUninitialized>;
  api.PJRT_Buffer_CopyToDevice = abi::Entry<CopyToDevice>;
  api.PJRT_Buffer_CopyToMemory = abi::Entry<CopyToMemory>;
  api.PJRT_Buffer_ToHostBuffer = abi::Entry<ToHost>;
  api.PJRT_Buffer_CopyRawToHost = abi::Entry<CopyRawToHost>;
}

}  // namespace keel::plugin
