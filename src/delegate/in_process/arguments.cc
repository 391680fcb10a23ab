#include "delegate/in_process/arguments.h"

#include "abi/element_types.h"
#include "abi/launch.h"
#include "abi/queries.h"
#include "absl/cleanup/cleanup.h"
#include "delegate/in_process/vendor.h"

namespace keel::delegate {
namespace {

absl::Status Complete(PJRT_LoadedExecutable* handle, Loaded& loaded) {
  KEEL_ASSIGN(const auto listed,
              KEEL_CALL(Vendor(), LoadedExecutable_AddressableDevices, .executable = handle));
  for (PJRT_Device* device :
       std::span(listed.addressable_devices, listed.num_addressable_devices)) {
    KEEL_ASSIGN(loaded.device_ids.emplace_back(), abi::IdOf(Vendor(), device));
  }
  KEEL_ASSIGN(const auto got,
              KEEL_CALL(Vendor(), LoadedExecutable_GetExecutable, .loaded_executable = handle));
  const absl::Cleanup destroy = [&] { DestroyAtVendor(Kind::kExecutable, got.executable); };
  KEEL_ASSIGN(const auto counted,
              KEEL_CALL(Vendor(), Executable_NumOutputs, .executable = got.executable));
  loaded.outputs = counted.num_outputs;
  if (!loaded.signature.NeedsOptimizedProgram()) return absl::OkStatus();
  const auto asked = KEEL_CALL(Vendor(), Executable_NumPartitions, .executable = got.executable);
  if (const auto optimized = abi::OptimizedProgramOf(Vendor(), got.executable)) {
    loaded.signature.Refine(optimized->format, optimized->code,
                            !asked.ok() || asked->num_partitions != 1);
  }
  return absl::OkStatus();
}

BufferFacts FactsOf(PJRT_Buffer* buffer) {
  BufferFacts facts;
  if (abi::IsToken(Vendor(), buffer)) return facts;
  const auto type = KEEL_CALL(Vendor(), Buffer_ElementType, .buffer = buffer);
  const auto shape = KEEL_CALL(Vendor(), Buffer_Dimensions, .buffer = buffer);
  const auto element = type.ok() ? abi::ElementOfBufferType(type->type) : std::nullopt;
  if (element && shape.ok()) facts.type = {*element, {shape->dims, shape->dims + shape->num_dims}};
  const auto place = KEEL_CALL(Vendor(), Buffer_Device, .buffer = buffer);
  if (place.ok()) facts.device = abi::IdOf(Vendor(), place->device).value_or(facts.device);
  return facts;
}

absl::StatusOr<ir::Given> Describe(PJRT_Buffer* buffer, const Session& session, HeldBuffers& held) {
  if (buffer == nullptr) return ir::Given{};
  KEEL_ASSIGN(std::shared_ptr<Handle> found, Resolve(Kind::kBuffer, buffer));
  Handle& handle = *held.emplace_back(std::move(found));
  if (&handle.session != &session) return ir::Given{.buffer = buffer, .is_of_another_client = true};
  const auto asked = KEEL_CALL(Vendor(), Buffer_IsDeleted, .buffer = buffer);
  if (asked.ok() && asked->is_deleted) return ir::Given{.buffer = buffer, .is_deleted = true};
  if (handle.producer && handle.producer->ready()) KEEL_RETURN_IF_ERROR(handle.producer->Await());
  handle.asked.Run([&] { handle.facts = FactsOf(buffer); });
  return ir::Given{buffer, handle.facts.type ? &*handle.facts.type : nullptr, handle.facts.device};
}

}  // namespace

absl::StatusOr<HeldBuffers> CheckArguments(Handle& executable,
                                           const PJRT_LoadedExecutable_Execute_Args& args) {
  Loaded& loaded = *executable.loaded;
  executable.asked.Run([&] { loaded.status = Complete(args.executable, loaded); });
  KEEL_RETURN_IF_ERROR(loaded.status);
  const bool is_for_one = args.execute_device != nullptr;
  KEEL_RETURN_IF_ERROR(
      loaded.signature.CheckLaunch(is_for_one ? 1 : loaded.device_ids.size(), args.num_devices));
  KEEL_RETURN_IF_ERROR(abi::CheckLists(args, loaded.outputs));
  KEEL_ASSIGN(const auto never_donate, abi::NeverDonated(args));
  HeldBuffers held;
  absl::InlinedVector<ir::Given, 16> given(args.num_args);
  for (size_t list = 0; list < args.num_devices; ++list) {
    for (size_t i = 0; i < args.num_args; ++i) {
      KEEL_ASSIGN(given[i], Describe(args.argument_lists[list][i], executable.session, held));
    }
    KEEL_ASSIGN(const int device,
                is_for_one ? abi::IdOf(Vendor(), args.execute_device) : loaded.device_ids[list]);
    KEEL_RETURN_IF_ERROR(loaded.signature.CheckArguments(device, given, never_donate));
  }
  return held;
}

}  // namespace keel::delegate
