#include "runtime/launch/prepare.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "ir/arguments.h"
#include "runtime/engine.h"

namespace keel::runtime {

absl::Status Preparation::Check(std::span<const DeviceArguments> arguments) {
  const Plan& plan = executable_.plan();
  for (const DeviceArguments& on : arguments) {
    KEEL_RETURN_IF_ERROR(on.prepare_fault);
    KEEL_RETURN_IF_ERROR(CheckArguments(on));
    for (size_t i = 0; i < on.buffers.size(); ++i) {
      AddDependency(*on.buffers[i], plan.parameters[i]);
      if (Donates(i)) AddDonation(*on.buffers[i]);
    }
  }
  std::ranges::sort(handed_over_);
  std::ranges::sort(replaced_);
  Engine& engine = executable_.engine();
  engine.allocator().CountScratch(executable_.scratch_bytes() * engine.pool().threads());
  for (const DeviceArguments& on : arguments) needs_.push_back(NeedOf(on));
  return absl::OkStatus();
}

absl::Status Preparation::CheckArguments(const DeviceArguments& on) const {
  const Plan& plan = executable_.plan();
  absl::InlinedVector<ir::Expected, 16> expected(plan.parameters.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = {&plan.parameters[i].type, true, Donates(i), plan.parameters[i].name};
  }
  absl::InlinedVector<ir::Given, 16> given(on.buffers.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const Buffer* buffer = on.buffers[i];
    if (buffer == nullptr) continue;
    // Another engine's lock is not held.
    const bool is_foreign = &buffer->engine() != &executable_.engine();
    given[i] = {buffer, &buffer->type(),
                executable_.is_transfer() ? ir::Given::kAnywhere : buffer->place().device,
                !is_foreign && !buffer->contents().storage, is_foreign};
  }
  return ir::CheckArguments(plan.name, on.device, expected, given);
}

void Preparation::AddDonation(Buffer& buffer) {
  donations_.push_back(&buffer);
  const Storage& storage = *buffer.contents().storage;
  if (storage.has_readers()) return;
  if (storage.adopted()) {
    replaced_.push_back(&buffer);
  } else {
    handed_over_.push_back(&buffer);
  }
}

// A token orders effects. If it passed failures on, one would end all later effects of its kind.
void Preparation::AddDependency(const Buffer& buffer, const Parameter& parameter) {
  const std::shared_ptr<Producer>& producer = buffer.contents().producer;
  if (!producer || producer->done().succeeded()) return;
  const bool passes_failure = parameter.type.element != ir::ElementType::kToken;
  if (!passes_failure && producer->done().ready()) return;
  const auto known = std::ranges::find(dependencies_, producer, &Dependency::producer);
  if (known == dependencies_.end()) {
    dependencies_.push_back({producer, passes_failure});
  } else {
    known->passes_failure |= passes_failure;
  }
}

Allocator::Need Preparation::NeedOf(const DeviceArguments& on) const {
  const int64_t arena_bytes = executable_.plan().arena_bytes;
  Allocator::Need need{on.device, arena_bytes, arena_bytes};
  for (const Executable::Output& output : executable_.outputs()) {
    if (output.donor && HandsOver(on, *output.donor)) continue;
    if (output.donor && Replaces(on, *output.donor)) {
      need.machine_bytes = SaturatingAdd(need.machine_bytes, output.bytes);
      continue;
    }
    need.bytes = SaturatingAdd(need.bytes, output.bytes);
    if (output.donor && Donates(*output.donor) &&
        !on.buffers[*output.donor]->externally_referenced())
      continue;
    need.bytes_when_idle = SaturatingAdd(need.bytes_when_idle, output.bytes);
  }
  return need;
}

absl::Status Preparation::Reserve(std::span<const DeviceArguments> arguments) {
  memory_.reserve(arguments.size());
  for (const DeviceArguments& on : arguments) {
    KEEL_RETURN_IF_ERROR(on.allocate_fault);
    KEEL_RETURN_IF_ERROR(ReserveOn(on, memory_.emplace_back()));
  }
  return absl::OkStatus();
}

absl::Status Preparation::ReserveOn(const DeviceArguments& on, DeviceMemory& memory) {
  Allocator& allocator = executable_.engine().allocator();
  memory.device = on.device;
  memory.index = on.index;
  memory.inputs.reserve(on.buffers.size());
  for (size_t i = 0; i < on.buffers.size(); ++i) {
    memory.inputs.push_back(HandsOver(on, i) ? ReadHold()
                                             : ReadHold(on.buffers[i]->contents().storage));
  }
  memory.outputs.reserve(executable_.outputs().size());
  for (const Executable::Output& output : executable_.outputs()) {
    if (output.donor && HandsOver(on, *output.donor)) {
      memory.outputs.push_back(on.buffers[*output.donor]->contents().storage);
    } else if (output.is_common && needs_.size() > 1) {
      // Devices that are launched one call at a time have a copy each.
      KEEL_ASSIGN(auto storage, ShareOutput(on.device, memory.outputs.size()));
      memory.outputs.push_back(std::move(storage));
    } else {
      const bool replaces = output.donor && Replaces(on, *output.donor);
      KEEL_ASSIGN(Allocation allocation,
                  allocator.Allocate(on.device, output.bytes, /*on_device=*/!replaces));
      memory.outputs.push_back(std::make_shared<Storage>(std::move(allocation)));
      Storage& made = *memory.outputs.back();
      if (!made.allocation().unbacked().empty())
        memory.unbacked_outputs.push_back(&made.allocation());
      if (replaces) heirs_.emplace_back(on.buffers[*output.donor]->contents().storage.get(), &made);
    }
  }
  KEEL_ASSIGN(memory.arena, allocator.Allocate(on.device, executable_.plan().arena_bytes));
  return absl::OkStatus();
}

// Each device is charged for all of it, as it may be the last to hold it.
absl::StatusOr<std::shared_ptr<Storage>> Preparation::ShareOutput(int device, size_t output) {
  Allocator& allocator = executable_.engine().allocator();
  const int64_t bytes = executable_.outputs()[output].bytes;
  common_.resize(executable_.outputs().size());
  std::shared_ptr<Allocation>& memory = common_[output];
  Allocation charge;
  if (memory == nullptr) {
    KEEL_ASSIGN(charge, allocator.Allocate(device, bytes));
    memory = std::make_shared<Allocation>(charge.TakeMemory());
  } else {
    charge = allocator.Charge(device, bytes);
  }
  return std::make_shared<Storage>(std::move(charge), memory->data(), [memory] {});
}

void Preparation::PassOnCharges() {
  for (const auto& [donor, heir] : heirs_)
    donor->allocation().PassDeviceChargeTo(heir->allocation());
}

bool Preparation::Donates(size_t position) const {
  return may_donate_ && executable_.plan().parameters[position].donated_to &&
         std::ranges::find(kept_, static_cast<int64_t>(position)) == kept_.end();
}

bool Preparation::HandsOver(const DeviceArguments& on, size_t position) const {
  return std::ranges::binary_search(handed_over_, on.buffers[position]);
}

bool Preparation::Replaces(const DeviceArguments& on, size_t position) const {
  return std::ranges::binary_search(replaced_, on.buffers[position]);
}

void DrawFaults(const lifecycle::FaultRules& rules, const Executable& executable,
                std::span<DeviceArguments> arguments, const std::function<bool()>& gives_up) {
  for (const lifecycle::FaultSite site :
       {lifecycle::FaultSite::kPrepare, lifecycle::FaultSite::kAllocate}) {
    if (site == lifecycle::FaultSite::kPrepare && executable.is_transfer()) continue;
    for (DeviceArguments& on : arguments) {
      const lifecycle::Fault fault = rules.Visit(site, on.device);
      lifecycle::SleepUnless(fault.delay, gives_up);
      (site == lifecycle::FaultSite::kPrepare ? on.prepare_fault : on.allocate_fault) =
          fault.failure;
      if (!fault.failure.ok()) return;
    }
  }
}

}  // namespace keel::runtime
