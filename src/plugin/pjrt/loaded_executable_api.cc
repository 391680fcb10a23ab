#include <algorithm>
#include <atomic>
#include <protozero/pbf_writer.hpp>

#include "abi/entry.h"
#include "abi/launch.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/handles.h"
#include "plugin/pjrt/owned_bytes.h"
#include "proto/xla.h"

namespace keel::plugin {
namespace {

absl::Status Load(PJRT_Client& client, const Source& source, PJRT_LoadedExecutable*& handle) {
  KEEL_ASSIGN(std::shared_ptr<Program> program, client.Load(source));
  handle =
      new PJRT_LoadedExecutable{std::make_shared<Executable>(client.devices, std::move(program))};
  return absl::OkStatus();
}

absl::Status ClientCompile(PJRT_Client_Compile_Args& args) {
  args.executable = nullptr;
  KEEL_NOT_NULL(args.client);
  KEEL_NOT_NULL(args.program);
  const PJRT_Program program = abi::Widened(args.program);
  Source source;
  KEEL_ASSIGN(source.format, abi::TextOf(program.format, program.format_size, "format"));
  KEEL_ASSIGN(source.code, abi::TextOf(program.code, program.code_size, "code"));
  KEEL_ASSIGN(source.options,
              abi::TextOf(args.compile_options, args.compile_options_size, "compile_options"));
  return Load(*args.client, source, args.executable);
}

absl::Status DeserializeAndLoad(PJRT_Executable_DeserializeAndLoad_Args& args) {
  args.loaded_executable = nullptr;
  KEEL_NOT_NULL(args.client);
  Source source{.format = Source::kSerialized};
  KEEL_ASSIGN(source.code, abi::TextOf(args.serialized_executable, args.serialized_executable_size,
                                       "the executable"));
  if (args.overridden_serialized_compile_options != nullptr &&
      args.overridden_serialized_compile_options_size > 0) {
    source.options = {args.overridden_serialized_compile_options,
                      args.overridden_serialized_compile_options_size};
  }
  return Load(*args.client, source, args.loaded_executable);
}

absl::Status Destroy(PJRT_LoadedExecutable_Destroy_Args& args) {
  const std::unique_ptr<PJRT_LoadedExecutable> handle(args.executable);
  if (handle) handle->shared->program->Unload();
  return absl::OkStatus();
}

absl::Status Delete(PJRT_LoadedExecutable_Delete_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.executable->deleted = true;
  args.executable->shared->program->Unload();
  return absl::OkStatus();
}

absl::Status IsDeleted(PJRT_LoadedExecutable_IsDeleted_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.is_deleted = args.executable->deleted;
  return absl::OkStatus();
}

absl::Status GetExecutable(PJRT_LoadedExecutable_GetExecutable_Args& args) {
  KEEL_NOT_NULL(args.loaded_executable);
  args.executable = new PJRT_Executable{args.loaded_executable->shared};
  return absl::OkStatus();
}

absl::Status AddressableDevices(PJRT_LoadedExecutable_AddressableDevices_Args& args) {
  KEEL_NOT_NULL(args.executable);
  return abi::Expose(args.executable->shared->local_devices, args.addressable_devices,
                     args.num_addressable_devices);
}

absl::Status LogicalIds(PJRT_LoadedExecutable_AddressableDeviceLogicalIds_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.addressable_device_logical_ids = args.executable->shared->logical_ids.data();
  args.num_addressable_device_logical_ids = args.executable->shared->logical_ids.size();
  return absl::OkStatus();
}

absl::Status Fingerprint(PJRT_LoadedExecutable_Fingerprint_Args& args) {
  KEEL_NOT_NULL(args.executable);
  return abi::Expose(args.executable->shared->facts.fingerprint, args.executable_fingerprint,
                     args.executable_fingerprint_size);
}

// A DeviceAssignmentProto: for each partition, the device of each replica.
absl::Status GetDeviceAssignment(PJRT_LoadedExecutable_GetDeviceAssignment_Args& args) {
  KEEL_NOT_NULL(args.executable);
  const ProgramFacts& facts = args.executable->shared->facts;
  std::string bytes;
  if (!facts.assignment.empty()) {
    protozero::pbf_writer assignment(bytes);
    assignment.add_int32(proto::assignment::kReplicas, facts.replicas);
    assignment.add_int32(proto::assignment::kPartitions, facts.partitions);
    for (int partition = 0; partition < facts.partitions; ++partition) {
      protozero::pbf_writer column(assignment, proto::assignment::kColumns);
      for (int replica = 0; replica < facts.replicas; ++replica)
        column.add_int64(proto::assignment_column::kDeviceIds,
                         facts.assignment[(replica * facts.partitions) + partition]);
    }
  }
  return HandOver(std::move(bytes), args.serialized_bytes, args.serialized_bytes_size,
                  args.serialized_device_assignment, args.serialized_device_assignment_deleter);
}

absl::StatusOr<Launch> ReadLaunch(const PJRT_LoadedExecutable_Execute_Args& args) {
  const Executable& executable = *args.executable->shared;
  if (args.executable->deleted)
    return FailedPrecondition(executable.facts.name, " has been deleted");
  KEEL_RETURN_IF_ERROR(abi::CheckLists(args, executable.facts.outputs.size()));
  if (args.execute_device != nullptr)
    KEEL_RETURN_IF_ERROR(executable.devices.CheckLocal(*args.execute_device));
  const auto options = abi::Widened(static_cast<const abi::ExecuteOptions*>(args.options));
  KEEL_ASSIGN(const auto never_donate, abi::NeverDonated(args));
  return Launch{.devices = args.num_devices,
                .arguments_each = args.num_args,
                .argument_lists = args.argument_lists,
                .output_lists = args.output_lists,
                .only_device = args.execute_device,
                .never_donate = never_donate,
                .user_data = options.context != nullptr ? options.context->user_data : nullptr,
                .options = options};
}

absl::Status Execute(PJRT_LoadedExecutable_Execute_Args& args) {
  KEEL_NOT_NULL(args.executable);
  Program& program = *args.executable->shared->program;
  const absl::StatusOr<Launch> launch = ReadLaunch(args);
  if (!launch.ok()) {
    program.NoteRefusal(launch.status(), args.execute_device == nullptr);
    return launch.status();
  }
  KEEL_ASSIGN(const EventOrSuccess done, program.Execute(*launch));
  for (size_t i = 0; i < args.num_devices && args.device_complete_events != nullptr; ++i)
    args.device_complete_events[i] = new PJRT_Event{done};
  return absl::OkStatus();
}

}  // namespace

void ServeLoadedExecutables(abi::Api& api) {
  api.PJRT_Client_Compile = abi::Entry<ClientCompile>;
  api.PJRT_Executable_DeserializeAndLoad = abi::Entry<DeserializeAndLoad>;
  api.PJRT_LoadedExecutable_Destroy = abi::Entry<Destroy>;
  api.PJRT_LoadedExecutable_Delete = abi::Entry<Delete>;
  api.PJRT_LoadedExecutable_IsDeleted = abi::Entry<IsDeleted>;
  api.PJRT_LoadedExecutable_GetExecutable = abi::Entry<GetExecutable>;
  api.PJRT_LoadedExecutable_AddressableDevices = abi::Entry<AddressableDevices>;
  api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds = abi::Entry<LogicalIds>;
  api.PJRT_LoadedExecutable_Fingerprint = abi::Entry<Fingerprint>;
  api.PJRT_LoadedExecutable_GetDeviceAssignment = abi::Entry<GetDeviceAssignment>;
  api.PJRT_LoadedExecutable_Execute = abi::Entry<Execute>;
}

}  // namespace keel::plugin
