#include "delegate/child/describe.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "abi/element_types.h"
#include "abi/extensions.h"
#include "abi/layouts.h"
#include "abi/queries.h"
#include "import/outline/outline.h"
#include "plugin/pjrt/shapes.h"
#include "proto/xla.h"

namespace keel::remote {
namespace {

// `target` is declared here, with the outputs of the call.
#define KEEL_ASK(target, ...) KEEL_ASSIGN(const auto target, KEEL_CALL(vendor, __VA_ARGS__))

// Bytes that come with a function to free them.
template <typename Handle, typename Deleter>
std::string TakeBytes(const char* data, size_t size, Handle* handle, Deleter deleter) {
  std::string bytes = size > 0 ? std::string(data, size) : std::string();
  if (deleter != nullptr) deleter(handle);
  return bytes;
}

template <typename T>
absl::StatusOr<std::vector<int>> PositionsOf(T* const* wanted, size_t count,
                                             std::span<T* const> all) {
  std::vector<int> positions;
  for (T* one : std::span(wanted, count)) {
    const auto found = std::ranges::find(all, one);
    if (found == all.end()) return Internal("the plugin's devices and memories do not match");
    positions.push_back(static_cast<int>(found - all.begin()));
  }
  return positions;
}

absl::StatusOr<plugin::DeviceFacts> DescribeDevice(const abi::Plugin& vendor, PJRT_Device* device,
                                                   std::span<PJRT_Memory* const> memories) {
  KEEL_ASK(described, Device_GetDescription, .device = device);
  PJRT_DeviceDescription* const it = described.device_description;
  KEEL_ASK(id, DeviceDescription_Id, .device_description = it);
  KEEL_ASK(process, DeviceDescription_ProcessIndex, .device_description = it);
  KEEL_ASK(hardware, Device_LocalHardwareId, .device = device);
  KEEL_ASK(reach, Device_IsAddressable, .device = device);
  KEEL_ASK(kind, DeviceDescription_Kind, .device_description = it);
  KEEL_ASK(debug, DeviceDescription_DebugString, .device_description = it);
  KEEL_ASK(name, DeviceDescription_ToString, .device_description = it);
  KEEL_ASK(known, DeviceDescription_Attributes, .device_description = it);
  plugin::DeviceFacts facts = {id.id,
                               process.process_index,
                               hardware.local_hardware_id,
                               reach.is_addressable,
                               {kind.device_kind, kind.device_kind_size},
                               {debug.debug_string, debug.debug_string_size},
                               {name.to_string, name.to_string_size}};
  KEEL_ASSIGN(facts.described, abi::ReadNamedValues(known.attributes, known.num_attributes));
  facts.attributes = facts.described;
  if (const auto all = KEEL_CALL(vendor, Device_GetAttributes, .device = device); all.ok()) {
    KEEL_ASSIGN(facts.attributes, abi::ReadNamedValues(all->attributes, all->num_attributes));
    if (all->attributes_deleter != nullptr) all->attributes_deleter(all->device_attributes);
  }
  if (!facts.is_addressable) return facts;
  KEEL_ASK(own, Device_AddressableMemories, .device = device);
  KEEL_ASK(usual, Device_DefaultMemory, .device = device);
  KEEL_ASSIGN(facts.memories, PositionsOf(own.memories, own.num_memories, memories));
  const auto first =
      std::ranges::find(facts.memories, usual.memory, [&](int at) { return memories[at]; });
  if (first != facts.memories.end()) std::rotate(facts.memories.begin(), first, first + 1);
  return facts;
}

absl::StatusOr<plugin::MemoryFacts> DescribeMemory(const abi::Plugin& vendor, PJRT_Memory* memory,
                                                   std::span<PJRT_Device* const> devices) {
  KEEL_ASK(id, Memory_Id, .memory = memory);
  KEEL_ASK(kind, Memory_Kind, .memory = memory);
  KEEL_ASK(debug, Memory_DebugString, .memory = memory);
  KEEL_ASK(name, Memory_ToString, .memory = memory);
  KEEL_ASK(users, Memory_AddressableByDevices, .memory = memory);
  const auto numbered = KEEL_CALL(vendor, Memory_Kind_Id, .memory = memory);
  plugin::MemoryFacts facts = {id.id,
                               numbered.ok() ? numbered->kind_id : 0,
                               {kind.kind, kind.kind_size},
                               {debug.debug_string, debug.debug_string_size},
                               {name.to_string, name.to_string_size}};
  KEEL_ASSIGN(facts.devices, PositionsOf(users.devices, users.num_devices, devices));
  return facts;
}

absl::StatusOr<plugin::TopologyFacts> DescribeTopology(const abi::Plugin& vendor,
                                                       PJRT_Client* client) {
  KEEL_ASK(own, Client_TopologyDescription, .client = client);
  KEEL_ASK(name, TopologyDescription_PlatformName, .topology = own.topology);
  KEEL_ASK(version, TopologyDescription_PlatformVersion, .topology = own.topology);
  KEEL_ASK(known, TopologyDescription_Attributes, .topology = own.topology);
  plugin::TopologyFacts facts = {{name.platform_name, name.platform_name_size},
                                 {version.platform_version, version.platform_version_size}};
  KEEL_ASSIGN(facts.attributes, abi::ReadNamedValues(known.attributes, known.num_attributes));
  if (const auto got = KEEL_CALL(vendor, TopologyDescription_Serialize, .topology = own.topology);
      got.ok()) {
    facts.serialized = TakeBytes(got->serialized_bytes, got->serialized_bytes_size,
                                 got->serialized_topology, got->serialized_topology_deleter);
  }
  if (const auto got = KEEL_CALL(vendor, TopologyDescription_Fingerprint, .topology = own.topology);
      got.ok())
    facts.fingerprint = got->fingerprint;
  return facts;
}

absl::StatusOr<std::string> TextOfLayout(const abi::Plugin& vendor, abi::Layout* layout) {
  KEEL_ASSIGN(const auto text,
              vendor.Call(abi::FindExtension<abi::LayoutsExtension>(vendor.table())->serialize,
                          abi::LayoutSerializeArgs{.layout = layout}));
  return TakeBytes(text.bytes, text.size, text.owner, text.deleter);
}

absl::StatusOr<std::vector<ir::Type>> OutputTypes(const abi::Plugin& vendor,
                                                  PJRT_Executable* executable,
                                                  const plugin::ProgramFacts& facts) {
  std::vector<ir::Type> types;
  KEEL_ASK(counted, Executable_NumOutputs, .executable = executable);
  if (counted.num_outputs == 0) return types;
  KEEL_ASK(elements, Executable_OutputElementTypes, .executable = executable);
  if (std::count(elements.output_types, elements.output_types + elements.num_output_types,
                 PJRT_Buffer_Type_TOKEN) > 0) {
    // XLA aborts when it is asked for the dimensions of a token.
    KEEL_ASSIGN(const import::Outline outline,
                import::ReadOutline(facts.optimized_format, facts.optimized));
    for (const import::Outline::Tensor& result : outline.results) {
      if (result.type) types.push_back(*result.type);
    }
  } else {
    KEEL_ASK(shapes, Executable_OutputDimensions, .executable = executable);
    const int64_t* dims = shapes.dims;
    for (size_t i = 0; i < std::min(shapes.num_outputs, elements.num_output_types);
         dims += shapes.dim_sizes[i++]) {
      KEEL_ASSIGN(types.emplace_back(),
                  plugin::ReadType(elements.output_types[i], dims, shapes.dim_sizes[i]));
    }
  }
  if (types.size() == counted.num_outputs) return types;
  return Unimplemented("the plugin does not tell the types of the results of ", facts.name);
}

absl::Status AddOutputs(const abi::Plugin& vendor, PJRT_Executable* executable,
                        plugin::ProgramFacts& facts) {
  KEEL_ASSIGN(const std::vector<ir::Type> types, OutputTypes(vendor, executable, facts));
  if (types.empty()) return absl::OkStatus();
  const auto kinds = KEEL_CALL(vendor, Executable_OutputMemoryKinds, .executable = executable);
  const auto* extension = abi::FindExtension<abi::LayoutsExtension>(vendor.table());
  const auto layouts = vendor.Call(
      abi::Offers(extension, &abi::LayoutsExtension::of_outputs) ? extension->of_outputs : nullptr,
      abi::ExecutableLayoutsArgs{.executable = executable});
  for (size_t i = 0; i < types.size(); ++i) {
    plugin::OutputFacts& output = facts.outputs.emplace_back(plugin::OutputFacts{types[i]});
    if (kinds.ok() && i < kinds->num_outputs)
      output.memory_kind.assign(kinds->memory_kinds[i], kinds->memory_kind_sizes[i]);
    output.layout = plugin::LayoutText(plugin::RowMajorOrder(output.type.rank()));
    if (layouts.ok() && i < layouts->count) {
      KEEL_ASSIGN(output.layout, TextOfLayout(vendor, layouts->layouts[i]));
    }
  }
  return absl::OkStatus();
}

// Of a DeviceAssignmentProto, which has the device of each replica for each partition in turn.
std::vector<int> AssignmentOf(const abi::Plugin& vendor, PJRT_LoadedExecutable* loaded,
                              int replicas, int partitions) {
  const auto got = KEEL_CALL(vendor, LoadedExecutable_GetDeviceAssignment, .executable = loaded);
  if (!got.ok() || got->serialized_bytes_size == 0) return {};
  const std::string bytes =
      TakeBytes(got->serialized_bytes, got->serialized_bytes_size,
                got->serialized_device_assignment, got->serialized_device_assignment_deleter);
  std::vector<int> by_partition;
  for (protozero::pbf_reader assignment(bytes); assignment.next(proto::assignment::kColumns);) {
    for (protozero::pbf_reader column = assignment.get_message();
         column.next(proto::assignment_column::kDeviceIds);) {
      if (column.wire_type() == protozero::pbf_wire_type::varint) {
        by_partition.push_back(column.get_int32());
      } else {
        std::ranges::copy(column.get_packed_int32(), std::back_inserter(by_partition));
      }
    }
  }
  std::vector<int> ids(static_cast<size_t>(replicas) * partitions);
  for (size_t i = 0; i < ids.size(); ++i)
    ids[i] = by_partition.at((i % partitions * replicas) + (i / partitions));
  return ids;
}

// What a vendor need not tell.
void AddParticulars(const abi::Plugin& vendor, PJRT_Executable* executable,
                    plugin::ProgramFacts& facts) {
  if (const auto got = KEEL_CALL(vendor, Executable_Fingerprint, .executable = executable);
      got.ok())
    facts.fingerprint.assign(got->executable_fingerprint, got->executable_fingerprint_size);
  if (const auto got =
          KEEL_CALL(vendor, Executable_SizeOfGeneratedCodeInBytes, .executable = executable);
      got.ok())
    facts.code_bytes = got->size_in_bytes;
  if (const auto got = KEEL_CALL(vendor, Executable_ParameterMemoryKinds, .executable = executable);
      got.ok()) {
    std::vector<std::string>& kinds = facts.parameter_memory_kinds.emplace();
    for (size_t i = 0; i < got->num_parameters; ++i)
      kinds.emplace_back(got->memory_kinds[i], got->memory_kind_sizes[i]);
  }
  if (const auto got = KEEL_CALL(vendor, Executable_GetCompileOptions, .executable = executable);
      got.ok()) {
    facts.compile_options =
        TakeBytes(got->serialized_bytes, got->serialized_bytes_size,
                  got->serialized_compile_options, got->serialized_compile_options_deleter);
  }
  if (std::optional<abi::OptimizedProgram> optimized =
          abi::OptimizedProgramOf(vendor, executable)) {
    facts.optimized_format = std::move(optimized->format);
    facts.optimized = std::move(optimized->code);
  }
}

}  // namespace

absl::StatusOr<DescribedClient> DescribeClient(const abi::Plugin& vendor, PJRT_Client* client) {
  KEEL_ASK(name, Client_PlatformName, .client = client);
  KEEL_ASK(version, Client_PlatformVersion, .client = client);
  KEEL_ASK(process, Client_ProcessIndex, .client = client);
  KEEL_ASK(listed, Client_Devices, .client = client);
  KEEL_ASK(local, Client_AddressableMemories, .client = client);
  const std::span devices(listed.devices, listed.num_devices);
  DescribedClient described = {
      .platform = {{name.platform_name, name.platform_name_size},
                   {version.platform_version, version.platform_version_size},
                   process.process_index},
      .memories = {local.addressable_memories,
                   local.addressable_memories + local.num_addressable_memories}};
  plugin::Platform& platform = described.platform;
  for (PJRT_Device* device : devices) {
    KEEL_ASSIGN(platform.devices.emplace_back(),
                DescribeDevice(vendor, device, described.memories));
    described.devices[platform.devices.back().id] = device;
  }
  for (PJRT_Memory* memory : described.memories) {
    KEEL_ASSIGN(platform.memories.emplace_back(), DescribeMemory(vendor, memory, devices));
  }
  if (auto topology = DescribeTopology(vendor, client); topology.ok())
    platform.topology = *std::move(topology);
  return described;
}

absl::StatusOr<plugin::ProgramFacts> DescribeProgram(const abi::Plugin& vendor,
                                                     PJRT_LoadedExecutable* loaded,
                                                     PJRT_Executable* executable) {
  KEEL_ASK(name, Executable_Name, .executable = executable);
  KEEL_ASK(replicas, Executable_NumReplicas, .executable = executable);
  KEEL_ASK(partitions, Executable_NumPartitions, .executable = executable);
  KEEL_ASK(listed, LoadedExecutable_AddressableDevices, .executable = loaded);
  plugin::ProgramFacts facts = {.name = {name.executable_name, name.executable_name_size},
                                .replicas = static_cast<int>(replicas.num_replicas),
                                .partitions = static_cast<int>(partitions.num_partitions)};
  facts.assignment = AssignmentOf(vendor, loaded, facts.replicas, facts.partitions);
  for (PJRT_Device* device :
       std::span(listed.addressable_devices, listed.num_addressable_devices)) {
    KEEL_ASSIGN(facts.local_devices.emplace_back(), abi::IdOf(vendor, device));
  }
  AddParticulars(vendor, executable, facts);
  KEEL_RETURN_IF_ERROR(AddOutputs(vendor, executable, facts));
  return facts;
}

absl::StatusOr<std::string> DefaultLayoutOf(const abi::Plugin& vendor, PJRT_Client* client,
                                            const ir::Type& type) {
  const auto* layouts = abi::FindExtension<abi::LayoutsExtension>(vendor.table());
  if (layouts == nullptr) return plugin::LayoutText(plugin::RowMajorOrder(type.rank()));
  KEEL_ASSIGN(const auto asked,
              vendor.Call(layouts->default_of_client,
                          abi::DefaultLayoutArgs{.asked = client,
                                                 .type = abi::BufferTypeOf(type.element),
                                                 .dims = type.dims.data(),
                                                 .num_dims = type.dims.size()}));
  absl::StatusOr<std::string> text = TextOfLayout(vendor, asked.layout);
  vendor.Call(layouts->destroy, abi::LayoutDestroyArgs{.layout = asked.layout}).IgnoreError();
  return text;
}

absl::StatusOr<std::string> SerializedForm(const abi::Plugin& vendor, PJRT_Executable* executable) {
  KEEL_ASK(got, Executable_Serialize, .executable = executable);
  return TakeBytes(got.serialized_bytes, got.serialized_bytes_size, got.serialized_executable,
                   got.serialized_executable_deleter);
}

#undef KEEL_ASK

}  // namespace keel::remote
