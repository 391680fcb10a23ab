#include "abi/entry.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/backend.h"

namespace keel::plugin {
namespace {

absl::Status DeviceDescriptionId(PJRT_DeviceDescription_Id_Args& args) {
  KEEL_NOT_NULL(args.device_description);
  args.id = args.device_description->facts->id;
  return absl::OkStatus();
}

absl::Status DeviceDescriptionProcessIndex(PJRT_DeviceDescription_ProcessIndex_Args& args) {
  KEEL_NOT_NULL(args.device_description);
  args.process_index = args.device_description->facts->process;
  return absl::OkStatus();
}

absl::Status DeviceDescriptionAttributes(PJRT_DeviceDescription_Attributes_Args& args) {
  KEEL_NOT_NULL(args.device_description);
  return abi::Expose(args.device_description->attributes, args.attributes, args.num_attributes);
}

absl::Status DeviceDescriptionKind(PJRT_DeviceDescription_Kind_Args& args) {
  KEEL_NOT_NULL(args.device_description);
  return abi::Expose(args.device_description->facts->kind, args.device_kind, args.device_kind_size);
}

absl::Status DeviceDescriptionDebugString(PJRT_DeviceDescription_DebugString_Args& args) {
  KEEL_NOT_NULL(args.device_description);
  return abi::Expose(args.device_description->facts->debug_string, args.debug_string,
                     args.debug_string_size);
}

absl::Status DeviceDescriptionToString(PJRT_DeviceDescription_ToString_Args& args) {
  KEEL_NOT_NULL(args.device_description);
  return abi::Expose(args.device_description->facts->to_string, args.to_string,
                     args.to_string_size);
}

absl::Status DeviceGetDescription(PJRT_Device_GetDescription_Args& args) {
  KEEL_NOT_NULL(args.device);
  args.device_description = &args.device->description;
  return absl::OkStatus();
}

absl::Status DeviceIsAddressable(PJRT_Device_IsAddressable_Args& args) {
  KEEL_NOT_NULL(args.device);
  args.is_addressable = args.device->facts->is_addressable;
  return absl::OkStatus();
}

absl::Status DeviceLocalHardwareId(PJRT_Device_LocalHardwareId_Args& args) {
  KEEL_NOT_NULL(args.device);
  args.local_hardware_id = args.device->facts->local_id;
  return absl::OkStatus();
}

absl::Status DeviceAddressableMemories(PJRT_Device_AddressableMemories_Args& args) {
  KEEL_NOT_NULL(args.device);
  return abi::Expose(args.device->memories, args.memories, args.num_memories);
}

absl::Status DeviceDefaultMemory(PJRT_Device_DefaultMemory_Args& args) {
  KEEL_NOT_NULL(args.device);
  if (args.device->memories.empty())
    return Unimplemented("the memories of another process's device are not known");
  args.memory = args.device->memories[0];
  return absl::OkStatus();
}

absl::Status DeviceGetAttributes(PJRT_Device_GetAttributes_Args& args) {
  KEEL_NOT_NULL(args.device);
  args.device_attributes = nullptr;
  args.attributes_deleter = [](void*) {};
  return abi::Expose(args.device->attributes, args.attributes, args.num_attributes);
}

absl::Status DeviceMemoryStats(abi::MemoryStatsArgs& args) {
  KEEL_NOT_NULL(args.device);
  KEEL_ASSIGN(const abi::MemoryStatsArgs stats, args.device->client->MemoryStats(*args.device));
  abi::SetOutputs(args, stats);
  return absl::OkStatus();
}

absl::Status DeviceClearMemoryStats(PJRT_Device_ClearMemoryStats_Args& args) {
  KEEL_NOT_NULL(args.device);
  return args.device->client->ClearMemoryStats(*args.device);
}

absl::Status MemoryId(PJRT_Memory_Id_Args& args) {
  KEEL_NOT_NULL(args.memory);
  args.id = args.memory->facts->id;
  return absl::OkStatus();
}

absl::Status MemoryKind(PJRT_Memory_Kind_Args& args) {
  KEEL_NOT_NULL(args.memory);
  return abi::Expose(args.memory->facts->kind, args.kind, args.kind_size);
}

absl::Status MemoryKindId(PJRT_Memory_Kind_Id_Args& args) {
  KEEL_NOT_NULL(args.memory);
  args.kind_id = args.memory->facts->kind_id;
  return absl::OkStatus();
}

absl::Status MemoryDebugString(PJRT_Memory_DebugString_Args& args) {
  KEEL_NOT_NULL(args.memory);
  return abi::Expose(args.memory->facts->debug_string, args.debug_string, args.debug_string_size);
}

absl::Status MemoryToString(PJRT_Memory_ToString_Args& args) {
  KEEL_NOT_NULL(args.memory);
  return abi::Expose(args.memory->facts->to_string, args.to_string, args.to_string_size);
}

absl::Status MemoryAddressableByDevices(PJRT_Memory_AddressableByDevices_Args& args) {
  KEEL_NOT_NULL(args.memory);
  return abi::Expose(args.memory->devices, args.devices, args.num_devices);
}

}  // namespace

void ServeDevices(abi::Api& api) {
  api.PJRT_DeviceDescription_Id = abi::Entry<DeviceDescriptionId>;
  api.PJRT_DeviceDescription_ProcessIndex = abi::Entry<DeviceDescriptionProcessIndex>;
  api.PJRT_DeviceDescription_Attributes = abi::Entry<DeviceDescriptionAttributes>;
  api.PJRT_DeviceDescription_Kind = abi::Entry<DeviceDescriptionKind>;
  api.PJRT_DeviceDescription_DebugString = abi::Entry<DeviceDescriptionDebugString>;
  api.PJRT_DeviceDescription_ToString = abi::Entry<DeviceDescriptionToString>;
  api.PJRT_Device_GetDescription = abi::Entry<DeviceGetDescription>;
  api.PJRT_Device_IsAddressable = abi::Entry<DeviceIsAddressable>;
  api.PJRT_Device_LocalHardwareId = abi::Entry<DeviceLocalHardwareId>;
  api.PJRT_Device_AddressableMemories = abi::Entry<DeviceAddressableMemories>;
  api.PJRT_Device_DefaultMemory = abi::Entry<DeviceDefaultMemory>;
  api.PJRT_Device_MemoryStats = abi::GrownEntry<DeviceMemoryStats, abi::MemoryStatsArgs>;
  api.PJRT_Device_ClearMemoryStats = abi::Entry<DeviceClearMemoryStats>;
  api.PJRT_Device_GetAttributes = abi::Entry<DeviceGetAttributes>;
  api.PJRT_Memory_Id = abi::Entry<MemoryId>;
  api.PJRT_Memory_Kind = abi::Entry<MemoryKind>;
  api.PJRT_Memory_Kind_Id = abi::Entry<MemoryKindId>;
  api.PJRT_Memory_DebugString = abi::Entry<MemoryDebugString>;
  api.PJRT_Memory_ToString = abi::Entry<MemoryToString>;
  api.PJRT_Memory_AddressableByDevices = abi::Entry<MemoryAddressableByDevices>;
}

}  // namespace keel::plugin
