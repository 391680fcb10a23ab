#include "abi/element_types.h"
#include "abi/entry.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/handles.h"

namespace keel::plugin {
namespace {

absl::Status BufferDestroy(PJRT_Buffer_Destroy_Args& args) {
  if (args.buffer != nullptr) args.buffer->Destroy();
  return absl::OkStatus();
}

absl::Status BufferDelete(PJRT_Buffer_Delete_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.buffer->Delete();
  return absl::OkStatus();
}

absl::Status BufferIsDeleted(PJRT_Buffer_IsDeleted_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.is_deleted = args.buffer->IsDeleted();
  return absl::OkStatus();
}

absl::Status BufferElementType(PJRT_Buffer_ElementType_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.type = abi::BufferTypeOf(args.buffer->element());
  return absl::OkStatus();
}

absl::Status BufferDimensions(PJRT_Buffer_Dimensions_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  return abi::Expose(args.buffer->dims(), args.dims, args.num_dims);
}

absl::Status BufferUnpaddedDimensions(PJRT_Buffer_UnpaddedDimensions_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  return abi::Expose(args.buffer->dims(), args.unpadded_dims, args.num_dims);
}

absl::Status BufferDynamicDimensionIndices(PJRT_Buffer_DynamicDimensionIndices_Args& args) {
  return abi::Expose(std::span<size_t>(), args.dynamic_dim_indices, args.num_dynamic_dims);
}

absl::Status BufferGetMemoryLayout(PJRT_Buffer_GetMemoryLayout_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.layout = {};
  args.layout.struct_size = PJRT_Buffer_MemoryLayout_STRUCT_SIZE;
  args.layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
  PJRT_Buffer_MemoryLayout_Tiled& tiled = args.layout.tiled;
  tiled.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE;
  return abi::Expose(args.buffer->MinorToMajor(), tiled.minor_to_major, tiled.minor_to_major_size);
}

absl::Status BufferOnDeviceSize(PJRT_Buffer_OnDeviceSizeInBytes_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  KEEL_ASSIGN(args.on_device_size_in_bytes, args.buffer->BytesOnDevice());
  return absl::OkStatus();
}

absl::Status BufferDevice(PJRT_Buffer_Device_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.device = args.buffer->place.device;
  return absl::OkStatus();
}

absl::Status BufferMemory(PJRT_Buffer_Memory_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.memory = args.buffer->place.memory;
  return absl::OkStatus();
}

// On "yes" jaxlib views the memory in place, after a wait that Ctrl-C cannot end. On "no" it asks
// for a copy, and that wait it can. It asks twice for one np.asarray, and aborts if a "no" is
// followed by a "yes".
absl::Status BufferIsOnCpu(PJRT_Buffer_IsOnCpu_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.is_on_cpu = args.buffer->OffersView();
  return absl::OkStatus();
}

absl::Status BufferReadyEvent(PJRT_Buffer_ReadyEvent_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  args.event = new PJRT_Event{args.buffer->ReadyEvent()};
  return absl::OkStatus();
}

absl::Status BufferUnsafePointer(PJRT_Buffer_UnsafePointer_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  KEEL_ASSIGN(const void* address, args.buffer->Address());
  args.buffer_pointer = reinterpret_cast<uintptr_t>(address);
  return absl::OkStatus();
}

absl::Status BufferOpaquePointer(PJRT_Buffer_OpaqueDeviceMemoryDataPointer_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  KEEL_ASSIGN(args.device_memory_ptr, args.buffer->Address());
  return absl::OkStatus();
}

absl::Status BufferAddReference(PJRT_Buffer_IncreaseExternalReferenceCount_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  return args.buffer->AddReference();
}

absl::Status BufferDropReference(PJRT_Buffer_DecreaseExternalReferenceCount_Args& args) {
  KEEL_NOT_NULL(args.buffer);
  return args.buffer->DropReference();
}

}  // namespace

void ServeBuffers(abi::Api& api) {
  api.PJRT_Buffer_Destroy = abi::Entry<BufferDestroy>;
  api.PJRT_Buffer_Delete = abi::Entry<BufferDelete>;
  api.PJRT_Buffer_IsDeleted = abi::Entry<BufferIsDeleted>;
  api.PJRT_Buffer_ElementType = abi::Entry<BufferElementType>;
  api.PJRT_Buffer_Dimensions = abi::Entry<BufferDimensions>;
  api.PJRT_Buffer_UnpaddedDimensions = abi::Entry<BufferUnpaddedDimensions>;
  api.PJRT_Buffer_DynamicDimensionIndices = abi::Entry<BufferDynamicDimensionIndices>;
  api.PJRT_Buffer_GetMemoryLayout = abi::Entry<BufferGetMemoryLayout>;
  api.PJRT_Buffer_OnDeviceSizeInBytes = abi::Entry<BufferOnDeviceSize>;
  api.PJRT_Buffer_Device = abi::Entry<BufferDevice>;
  api.PJRT_Buffer_Memory = abi::Entry<BufferMemory>;
  api.PJRT_Buffer_IsOnCpu = abi::Entry<BufferIsOnCpu>;
  api.PJRT_Buffer_ReadyEvent = abi::Entry<BufferReadyEvent>;
  api.PJRT_Buffer_UnsafePointer = abi::Entry<BufferUnsafePointer>;
  api.PJRT_Buffer_OpaqueDeviceMemoryDataPointer = abi::Entry<BufferOpaquePointer>;
  api.PJRT_Buffer_IncreaseExternalReferenceCount = abi::Entry<BufferAddReference>;
  api.PJRT_Buffer_DecreaseExternalReferenceCount = abi::Entry<BufferDropReference>;
}

}  // namespace keel::plugin
