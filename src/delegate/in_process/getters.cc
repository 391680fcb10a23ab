#include "delegate/in_process/getters.h"

#include "abi/extensions.h"
#include "abi/queries.h"
#include "absl/container/flat_hash_set.h"
#include "delegate/in_process/vendor.h"

namespace keel::delegate {
namespace {

lifecycle::Gate& Shortcut() {
  static auto* const gate = new lifecycle::Gate;
  return *gate;
}

// `array` is nothing, or the struct's pointer and length of an array that the vendor owns.
template <Kind kKind, auto kSlot, typename Args, auto... array>
struct Getter {
  // All that a buffer has lists of is its dimensions.
  static void Keep(Handle& handle, bool is_token) {
    if (handle.kind != kKind || (is_token && sizeof...(array) > 0)) return;
    Args question = {};
    std::memcpy(reinterpret_cast<char*>(&question) + abi::kSubjectOffset, &handle.pointer,
                sizeof(void*));
    absl::StatusOr<Args> answer = Vendor().Call(Vendor().table().*kSlot, question);
    if (!answer.ok()) return;
    std::vector<std::string> parts(2);
    if constexpr (sizeof...(array) > 0) KeepArray(*answer, array..., parts[1]);
    if constexpr (requires { answer->is_deleted; }) answer->is_deleted = true;
    parts[0].assign(reinterpret_cast<const char*>(&*answer), sizeof(Args));
    handle.answers.emplace_back(&kTag, std::move(parts));
  }

  static absl::Status Serve(Args& args) {
    if (!Shortcut().closed()) {
      if (const auto lease = Shortcut().Enter(); lease.ok())
        return Vendor().Forward(Vendor().table().*kSlot, args);
    }
    KEEL_ASSIGN(const std::shared_ptr<Handle> handle, Resolve(kKind, SubjectOf(args)));
    const lifecycle::Lease lease = handle ? handle->session.Touch() : nullptr;
    if (!handle || lease) return Vendor().Forward(Vendor().table().*kSlot, args);
    for (const auto& [tag, parts] : handle->answers) {
      if (tag != &kTag) continue;
      std::memcpy(reinterpret_cast<char*>(&args) + abi::kSubjectOffset,
                  parts[0].data() + abi::kSubjectOffset, sizeof(Args) - abi::kSubjectOffset);
      return absl::OkStatus();
    }
    return lifecycle::ShutdownError();
  }

 private:
  static constexpr char kTag = 0;

  template <typename T>
  static void KeepArray(Args& args, T* Args::* data, size_t Args::* size, std::string& copy) {
    // Clients copy attributes when they make the object.
    if (std::is_same_v<T, const PJRT_NamedValue>) args.*size = 0;
    copy.reserve(sizeof(std::string));  // On the heap, where it is aligned and stays put.
    if (args.*size > 0)
      copy.assign(reinterpret_cast<const char*>(args.*data), args.*size * sizeof(T));
    args.*data = reinterpret_cast<T*>(copy.data());
  }
};

template <typename Visit>
void ForEachGetter(const Visit& visit) {
#define KEEL_GETTER(kind, name) \
  visit(&abi::Api::PJRT_##name, Getter<Kind::kind, &abi::Api::PJRT_##name, PJRT_##name##_Args>{})
#define KEEL_ARRAY_GETTER(kind, name, data, size)                                              \
  visit(&abi::Api::PJRT_##name, Getter<Kind::kind, &abi::Api::PJRT_##name, PJRT_##name##_Args, \
                                       &PJRT_##name##_Args::data, &PJRT_##name##_Args::size>{})
  KEEL_GETTER(kClient, Client_ProcessIndex);
  KEEL_GETTER(kClient, Client_TopologyDescription);
  KEEL_ARRAY_GETTER(kClient, Client_PlatformName, platform_name, platform_name_size);
  KEEL_ARRAY_GETTER(kClient, Client_PlatformVersion, platform_version, platform_version_size);
  KEEL_ARRAY_GETTER(kClient, Client_Devices, devices, num_devices);
  KEEL_ARRAY_GETTER(kClient, Client_AddressableDevices, addressable_devices,
                    num_addressable_devices);
  KEEL_ARRAY_GETTER(kClient, Client_AddressableMemories, addressable_memories,
                    num_addressable_memories);

  KEEL_GETTER(kDevice, Device_GetDescription);
  KEEL_GETTER(kDevice, Device_IsAddressable);
  KEEL_GETTER(kDevice, Device_LocalHardwareId);
  KEEL_GETTER(kDevice, Device_DefaultMemory);
  KEEL_ARRAY_GETTER(kDevice, Device_AddressableMemories, memories, num_memories);

  KEEL_GETTER(kDescription, DeviceDescription_Id);
  KEEL_GETTER(kDescription, DeviceDescription_ProcessIndex);
  KEEL_ARRAY_GETTER(kDescription, DeviceDescription_Attributes, attributes, num_attributes);
  KEEL_ARRAY_GETTER(kDescription, DeviceDescription_Kind, device_kind, device_kind_size);
  KEEL_ARRAY_GETTER(kDescription, DeviceDescription_DebugString, debug_string, debug_string_size);
  KEEL_ARRAY_GETTER(kDescription, DeviceDescription_ToString, to_string, to_string_size);

  KEEL_GETTER(kMemory, Memory_Id);
  KEEL_GETTER(kMemory, Memory_Kind_Id);
  KEEL_ARRAY_GETTER(kMemory, Memory_Kind, kind, kind_size);
  KEEL_ARRAY_GETTER(kMemory, Memory_DebugString, debug_string, debug_string_size);
  KEEL_ARRAY_GETTER(kMemory, Memory_ToString, to_string, to_string_size);
  KEEL_ARRAY_GETTER(kMemory, Memory_AddressableByDevices, devices, num_devices);

  KEEL_ARRAY_GETTER(kTopology, TopologyDescription_PlatformName, platform_name, platform_name_size);
  KEEL_ARRAY_GETTER(kTopology, TopologyDescription_PlatformVersion, platform_version,
                    platform_version_size);
  KEEL_ARRAY_GETTER(kTopology, TopologyDescription_GetDeviceDescriptions, descriptions,
                    num_descriptions);
  KEEL_ARRAY_GETTER(kTopology, TopologyDescription_Attributes, attributes, num_attributes);

  KEEL_GETTER(kBuffer, Buffer_ElementType);
  KEEL_GETTER(kBuffer, Buffer_Device);
  KEEL_GETTER(kBuffer, Buffer_Memory);
  KEEL_GETTER(kBuffer, Buffer_IsOnCpu);
  KEEL_GETTER(kBuffer, Buffer_IsDeleted);
  KEEL_ARRAY_GETTER(kBuffer, Buffer_Dimensions, dims, num_dims);
  KEEL_ARRAY_GETTER(kBuffer, Buffer_DynamicDimensionIndices, dynamic_dim_indices, num_dynamic_dims);

  KEEL_GETTER(kLoadedExecutable, LoadedExecutable_IsDeleted);
  KEEL_ARRAY_GETTER(kLoadedExecutable, LoadedExecutable_AddressableDevices, addressable_devices,
                    num_addressable_devices);

  KEEL_ARRAY_GETTER(kLoadedExecutable, LoadedExecutable_AddressableDeviceLogicalIds,
                    addressable_device_logical_ids, num_addressable_device_logical_ids);
  KEEL_GETTER(kExecutable, Executable_NumReplicas);
  KEEL_GETTER(kExecutable, Executable_NumPartitions);
  KEEL_GETTER(kExecutable, Executable_NumOutputs);
  KEEL_GETTER(kExecutable, Executable_SizeOfGeneratedCodeInBytes);
  KEEL_ARRAY_GETTER(kExecutable, Executable_Name, executable_name, executable_name_size);

  KEEL_GETTER(kTransferManager, AsyncHostToDeviceTransferManager_Device);
  KEEL_GETTER(kTransferManager, AsyncHostToDeviceTransferManager_BufferCount);
#undef KEEL_GETTER
#undef KEEL_ARRAY_GETTER
}

const abi::LayoutsExtension* VendorLayouts() {
  return abi::FindExtension<abi::LayoutsExtension>(Vendor().table());
}

// The vendor's layouts of buffers that have outlived their client. They are never freed.
struct KeptLayouts {
  std::mutex mutex;  // Guards `all`.
  absl::flat_hash_set<const abi::Layout*> all;
};

KeptLayouts& TheKeptLayouts() {
  static auto* const layouts = new KeptLayouts;
  return *layouts;
}

void KeepLayout(Handle& handle) {
  if (handle.kind != Kind::kBuffer ||
      !abi::Offers(VendorLayouts(), &abi::LayoutsExtension::of_buffer))
    return;
  const auto asked =
      Vendor().Call(VendorLayouts()->of_buffer,
                    abi::BufferLayoutArgs{.buffer = static_cast<PJRT_Buffer*>(handle.pointer)});
  if (!asked.ok()) return;
  handle.kept_layout = asked->layout;
  const std::lock_guard lock(TheKeptLayouts().mutex);
  TheKeptLayouts().all.insert(asked->layout);
}

absl::Status LayoutOfBuffer(abi::BufferLayoutArgs& args) {
  KEEL_ASSIGN(const std::shared_ptr<Handle> handle, Resolve(Kind::kBuffer, args.buffer));
  const lifecycle::Lease lease = handle ? handle->session.Touch() : nullptr;
  if (!handle || lease) return Vendor().Forward(VendorLayouts()->of_buffer, args);
  args.layout = handle->kept_layout;
  return args.layout != nullptr ? absl::OkStatus() : lifecycle::ShutdownError();
}

absl::Status DestroyLayout(abi::LayoutDestroyArgs& args) {
  const std::lock_guard lock(TheKeptLayouts().mutex);
  if (TheKeptLayouts().all.contains(args.layout)) return absl::OkStatus();
  return Vendor().Forward(VendorLayouts()->destroy, args);
}

}  // namespace

void EndShortcut() {
  Shortcut().Close();
  if (!Shortcut().inherited()) Shortcut().AwaitEmpty(kMaxTimeout);
}

void KeepAnswers(Handle& handle) {
  const bool is_token = handle.kind == Kind::kBuffer &&
                        abi::IsToken(Vendor(), static_cast<PJRT_Buffer*>(handle.pointer));
  ForEachGetter([&](auto /*slot*/, auto getter) { getter.Keep(handle, is_token); });
  if (!is_token) KeepLayout(handle);
}

void ServeGetters(abi::LayoutsExtension& layouts) {
  Intercept(layouts.of_buffer, Entry<LayoutOfBuffer>);
  Intercept(layouts.destroy, Entry<DestroyLayout>);
}

void ServeGetters(abi::Api& api) {
  ForEachGetter(
      [&]<typename G>(auto slot, G /*getter*/) { Intercept(api.*slot, Entry<G::Serve>); });
}

}  // namespace keel::delegate
