#include "delegate/child/vendor_client.h"

#include "abi/element_types.h"
#include "abi/extensions.h"
#include "base/log.h"
#include "plugin/pjrt/shapes.h"

namespace keel::remote {
namespace {

// The result points into the argument.
PJRT_Buffer_MemoryLayout LayoutOfOrder(ir::IntSpan minor_to_major) {
  return {.struct_size = sizeof(PJRT_Buffer_MemoryLayout),
          .tiled = {.struct_size = sizeof(PJRT_Buffer_MemoryLayout_Tiled),
                    .minor_to_major = minor_to_major.data(),
                    .minor_to_major_size = minor_to_major.size()},
          .type = PJRT_Buffer_MemoryLayout_Type_Tiled};
}

}  // namespace

VendorClient::VendorClient(abi::Plugin vendor, PJRT_Client* client, DescribedClient described,
                           Reporter& reporter, std::span<std::byte> arrays, PrepareLibrary prepare)
    : vendor_(vendor),
      client_(client),
      described_(std::move(described)),
      is_gpu_(abi::FindExtension<abi::GpuExtension>(vendor.table()) != nullptr),
      reporter_(reporter),
      arrays_(arrays),
      handlers_(vendor, is_gpu_, prepare, reporter),
      profiling_(vendor) {}

void VendorClient::Destroy() {
  objects_.FreeAll();
  const auto destroyed = KEEL_CALL(vendor_, Client_Destroy, .client = client_);
  if (!destroyed.ok()) Warn(Cat("destroying the plugin's client: ", destroyed.status().message()));
}

SharedBuffer VendorClient::Own(PJRT_Buffer* buffer) const {
  return {buffer, [this](PJRT_Buffer* it) {
            KEEL_CALL(vendor_, Buffer_Destroy, .buffer = it).IgnoreError();
          }};
}

void VendorClient::Follow(PJRT_Event* event, const SharedCall& call) const {
  vendor_.Follow(event, [call](const absl::Status& status) { call->failure.Record(status); });
}

absl::Status VendorClient::Define(Id id, const absl::StatusOr<PJRT_Buffer*>& made,
                                  const SharedCall& call) {
  if (!made.ok()) {
    objects_.Define(id, made.status());
    return made.status();
  }
  const SharedBuffer buffer = Own(*made);
  objects_.Define(id, buffer);
  KEEL_ASSIGN(const auto ready, KEEL_CALL(vendor_, Buffer_ReadyEvent, .buffer = buffer.get()));
  Follow(ready.event, call);
  return absl::OkStatus();
}

absl::StatusOr<PJRT_Buffer*> VendorClient::Make(const Upload& request, const SharedCall& call) {
  const ir::Ints& dims = request.type.dims;
  const PJRT_Buffer_Type type = abi::BufferTypeOf(request.type.element);
  PJRT_Memory* memory = described_.memories.at(request.memory);
  PJRT_Buffer_MemoryLayout order =
      LayoutOfOrder(request.minor_to_major ? *request.minor_to_major : ir::IntSpan());
  PJRT_Buffer_MemoryLayout* layout = request.minor_to_major ? &order : nullptr;
  if (!request.offset) {
    KEEL_ASSIGN(const auto made,
                KEEL_CALL(vendor_, Client_CreateUninitializedBuffer, .client = client_,
                          .shape_dims = dims.data(), .shape_num_dims = dims.size(),
                          .shape_element_type = type, .shape_layout = layout, .memory = memory));
    return made.buffer;
  }
  KEEL_ASSIGN(
      const auto made,
      KEEL_CALL(vendor_, Client_BufferFromHostBuffer, .client = client_,
                .data = &arrays_[*request.offset], .type = type, .dims = dims.data(),
                .num_dims = dims.size(),
                .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes,
                .memory = memory, .device_layout = layout));
  Follow(made.done_with_host_buffer, call);
  return made.buffer;
}

absl::Status VendorClient::Start(const Upload& request, const SharedCall& call) {
  return Define(request.buffer, Make(request, call), call);
}

absl::Status VendorClient::Start(const Copy& request, const SharedCall& call) {
  const auto copy = [&]() -> absl::StatusOr<PJRT_Buffer*> {
    KEEL_ASSIGN(const SharedBuffer source, objects_.Get<PJRT_Buffer>(request.source));
    KEEL_ASSIGN(const auto made, KEEL_CALL(vendor_, Buffer_CopyToMemory, .buffer = source.get(),
                                           .dst_memory = described_.memories.at(request.memory)));
    return made.dst_buffer;
  };
  return Define(request.buffer, copy(), call);
}

absl::Status VendorClient::Start(const Download& request, const SharedCall& call) {
  KEEL_ASSIGN(const SharedBuffer buffer, objects_.Get<PJRT_Buffer>(request.buffer));
  void* target = &arrays_[request.offset];
  if (request.raw_from) {
    KEEL_ASSIGN(const auto copying,
                KEEL_CALL(vendor_, Buffer_CopyRawToHost, .buffer = buffer.get(), .dst = target,
                          .offset = *request.raw_from, .transfer_size = request.bytes));
    Follow(copying.event, call);
    return absl::OkStatus();
  }
  KEEL_ASSIGN(const auto shape, KEEL_CALL(vendor_, Buffer_Dimensions, .buffer = buffer.get()));
  PJRT_Buffer_MemoryLayout layout =
      LayoutOfOrder(plugin::RowMajorOrder(static_cast<int>(shape.num_dims)));
  KEEL_ASSIGN(const auto copying,
              KEEL_CALL(vendor_, Buffer_ToHostBuffer, .src = buffer.get(), .host_layout = &layout,
                        .dst = target, .dst_size = static_cast<size_t>(request.bytes)));
  Follow(copying.event, call);
  return absl::OkStatus();
}

absl::StatusOr<PJRT_LoadedExecutable*> VendorClient::Compile(const Load& request) {
  const std::string& options = request.options;
  if (!request.format) {
    KEEL_ASSIGN(const auto loaded,
                KEEL_CALL(vendor_, Executable_DeserializeAndLoad, .client = client_,
                          .serialized_executable = request.code.data(),
                          .serialized_executable_size = request.code.size(),
                          .overridden_serialized_compile_options =
                              options.empty() ? nullptr : options.data(),
                          .overridden_serialized_compile_options_size = options.size()));
    return loaded.loaded_executable;
  }
  const PJRT_Program given = {sizeof(given),
                              nullptr,
                              const_cast<char*>(request.code.data()),
                              request.code.size(),
                              request.format->data(),
                              request.format->size()};
  auto program = vendor_.Pad(&given);
  KEEL_ASSIGN(const auto compiled,
              KEEL_CALL(vendor_, Client_Compile, .client = client_, .program = program.get(),
                        .compile_options = options.data(), .compile_options_size = options.size()));
  return compiled.executable;
}

absl::StatusOr<std::shared_ptr<LoadedProgram>> VendorClient::LoadAndDescribe(
    const Load& request, plugin::ProgramFacts& facts) {
  const absl::Status registered = handlers_.Register(request);
  const absl::StatusOr<PJRT_LoadedExecutable*> loaded = Compile(request);
  if (!loaded.ok())
    return registered.ok() ? loaded.status() : Annotate(loaded.status(), Cat(registered.message()));
  auto program = std::make_shared<LoadedProgram>();
  program->loaded = {*loaded, [this](PJRT_LoadedExecutable* it) {
                       KEEL_CALL(vendor_, LoadedExecutable_Destroy, .executable = it).IgnoreError();
                     }};
  KEEL_ASSIGN(const auto got,
              KEEL_CALL(vendor_, LoadedExecutable_GetExecutable, .loaded_executable = *loaded));
  program->executable = {got.executable, [this](PJRT_Executable* it) {
                           KEEL_CALL(vendor_, Executable_Destroy, .executable = it).IgnoreError();
                         }};
  KEEL_ASSIGN(facts, DescribeProgram(vendor_, *loaded, got.executable));
  if (facts.compile_options.empty()) facts.compile_options = request.options;
  for (plugin::OutputFacts& output : facts.outputs) {
    if (output.memory_kind.empty()) output.memory_kind = described_.platform.memories.at(0).kind;
    program->outputs.push_back(output.type);
  }
  return program;
}

absl::StatusOr<Load::Answer> VendorClient::Answer(const Load& request) {
  plugin::ProgramFacts facts;
  const auto program = LoadAndDescribe(request, facts);
  objects_.Define(request.program, program.ok() ? Objects::Object(*program) : program.status());
  KEEL_RETURN_IF_ERROR(program.status());
  return facts;
}

absl::StatusOr<AskLayout::Answer> VendorClient::Answer(const AskLayout& request) {
  return DefaultLayoutOf(vendor_, client_, request.type);
}

absl::StatusOr<AskBytes::Answer> VendorClient::Answer(const AskBytes& request) {
  KEEL_ASSIGN(const SharedBuffer buffer, objects_.Get<PJRT_Buffer>(request.buffer));
  KEEL_ASSIGN(const auto asked,
              KEEL_CALL(vendor_, Buffer_OnDeviceSizeInBytes, .buffer = buffer.get()));
  return static_cast<int64_t>(asked.on_device_size_in_bytes);
}

absl::StatusOr<AskMemoryStats::Answer> VendorClient::Answer(const AskMemoryStats& request) {
  PJRT_Device* device = described_.devices.at(request.device);
  if (request.clears)
    KEEL_RETURN_IF_ERROR(KEEL_CALL(vendor_, Device_ClearMemoryStats, .device = device).status());
  KEEL_ASSIGN(const auto stats, vendor_.Call(vendor_.table().PJRT_Device_MemoryStats,
                                             abi::MemoryStatsArgs{{.device = device}}));
  return AskMemoryStats::Answer{stats};
}

absl::StatusOr<AskCosts::Answer> VendorClient::Answer(const AskCosts& request) {
  KEEL_ASSIGN(const auto program, objects_.Get<LoadedProgram>(request.program));
  KEEL_ASSIGN(const auto costs, KEEL_CALL(vendor_, Executable_GetCostAnalysis,
                                          .executable = program->executable.get()));
  return abi::ReadNamedValues(costs.properties, costs.num_properties);
}

absl::StatusOr<AskProgramStats::Answer> VendorClient::Answer(const AskProgramStats& request) {
  KEEL_ASSIGN(const auto program, objects_.Get<LoadedProgram>(request.program));
  KEEL_ASSIGN(
      const auto stats,
      vendor_.Call(vendor_.table().PJRT_Executable_GetCompiledMemoryStats,
                   abi::CompiledMemoryStatsArgs{{.executable = program->executable.get()}}));
  return AskProgramStats::Answer{stats};
}

absl::StatusOr<AskSerialized::Answer> VendorClient::Answer(const AskSerialized& request) {
  KEEL_ASSIGN(const auto program, objects_.Get<LoadedProgram>(request.program));
  return SerializedForm(vendor_, program->executable.get());
}

absl::StatusOr<Profile::Answer> VendorClient::Answer(const Profile& request) {
  if (!request.options) return profiling_.Stop();
  KEEL_RETURN_IF_ERROR(profiling_.Start(*request.options));
  return std::string();
}

}  // namespace keel::remote
