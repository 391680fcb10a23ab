// A launch in the child.
#include <algorithm>
#include <thread>

#include "delegate/child/host_routes.h"
#include "delegate/child/vendor_client.h"

namespace keel::remote {

absl::Status VendorClient::Start(const Execute& request, const SharedCall& call) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(request.injected_delay_nanoseconds));
  // An injected failure is that of a launch which has started, and so has consumed its donations.
  const bool is_faulty = !request.injected_failure.ok();
  const auto outputs = is_faulty ? request.injected_failure : Launch(request, call);
  for (Id id = request.first_output; id < request.end_of_outputs; ++id) {
    objects_.Define(id, outputs.ok() ? Objects::Object(outputs->at(id - request.first_output))
                                     : outputs.status());
  }
  call->Accept(is_faulty ? Accepted{.consumed = request.donors}
                         : Accepted{outputs.status(), ConsumedOf(request.donors)});
  return outputs.status();
}

absl::StatusOr<std::vector<SharedBuffer>> VendorClient::Launch(const Execute& request,
                                                               const SharedCall& call) {
  KEEL_ASSIGN(const auto program, objects_.Get<LoadedProgram>(request.program));
  std::vector<SharedBuffer> held(request.arguments.size());
  std::vector<PJRT_Buffer*> arguments(held.size());
  for (size_t i = 0; i < held.size(); ++i) {
    KEEL_ASSIGN(held[i], objects_.Get<PJRT_Buffer>(request.arguments[i]));
    arguments[i] = held[i].get();
  }
  const size_t devices = request.devices;
  std::vector<PJRT_Buffer*> made(devices * program->outputs.size());
  absl::InlinedVector<PJRT_Buffer**, 8> argument_lists;
  absl::InlinedVector<PJRT_Buffer**, 8> output_lists;
  for (size_t device = 0; device < devices; ++device) {
    argument_lists.push_back(arguments.data() + (device * arguments.size() / devices));
    output_lists.push_back(made.data() + (device * program->outputs.size()));
  }
  abi::ExecuteOptions given = {{.struct_size = sizeof(given),
                                .launch_id = request.launch_id,
                                .non_donatable_input_indices = request.never_donate.data(),
                                .num_non_donatable_input_indices = request.never_donate.size()}};
  const auto routes =
      std::make_shared<HostRoutes>(vendor_, CallbackRoute{&reporter_, call->id, is_gpu_});
  KEEL_RETURN_IF_ERROR(routes->Lay(request.host, devices, given));
  auto options = vendor_.Pad(&given);
  absl::InlinedVector<PJRT_Event*, 8> events(devices);
  KEEL_RETURN_IF_ERROR(
      KEEL_CALL(vendor_, LoadedExecutable_Execute, .executable = program->loaded.get(),
                .options = options.get(), .argument_lists = argument_lists.data(),
                .num_devices = devices, .num_args = arguments.size() / devices,
                .output_lists = output_lists.data(), .device_complete_events = events.data(),
                .execute_device =
                    request.only_device ? described_.devices.at(*request.only_device) : nullptr)
          .status());
  for (PJRT_Event* event : events) {
    vendor_.Follow(event, [call, routes, has_peers = devices > 1](const absl::Status& status) {
      if (call->failure.Record(status) && has_peers) call->ReportFailing();
    });
  }
  std::vector<SharedBuffer> outputs;
  outputs.reserve(made.size());
  for (PJRT_Buffer* buffer : made) outputs.push_back(Own(buffer));
  KEEL_RETURN_IF_ERROR(CheckOutputs(*program, outputs));
  return outputs;
}

// The parent has told the framework their shapes before they were made.
absl::Status VendorClient::CheckOutputs(LoadedProgram& program,
                                        std::span<const SharedBuffer> outputs) const {
  if (program.has_shown_its_outputs) return absl::OkStatus();
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    if (program.outputs[i].element == ir::ElementType::kToken) continue;
    KEEL_ASSIGN(const auto shape,
                KEEL_CALL(vendor_, Buffer_Dimensions, .buffer = outputs[i].get()));
    const auto dynamic =
        KEEL_CALL(vendor_, Buffer_DynamicDimensionIndices, .buffer = outputs[i].get());
    if (std::ranges::equal(std::span(shape.dims, shape.num_dims), program.outputs[i].dims) &&
        (!dynamic.ok() || dynamic->num_dynamic_dims == 0)) {
      continue;
    }
    return Unimplemented("result ", i,
                         " has a dynamic shape, which cannot leave the plugin's process. Turn "
                         "KEEL_DELEGATE_ISOLATE off for this program.");
  }
  program.has_shown_its_outputs = true;
  return absl::OkStatus();
}

std::vector<Id> VendorClient::ConsumedOf(const std::vector<Id>& donors) {
  std::vector<Id> consumed;
  std::ranges::copy_if(donors, std::back_inserter(consumed), [&](Id id) {
    const absl::StatusOr<SharedBuffer> buffer = objects_.Get<PJRT_Buffer>(id);
    if (!buffer.ok()) return false;
    const auto asked = KEEL_CALL(vendor_, Buffer_IsDeleted, .buffer = buffer->get());
    return asked.ok() && asked->is_deleted;
  });
  return consumed;
}

}  // namespace keel::remote
