#include "plugin/pjrt/devices.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace keel::plugin {
namespace {

void* GetUserData(PJRT_Memory* memory, const void* key) {
  const std::lock_guard lock(memory->mutex);
  const auto found = memory->user_data.find(key);
  return found != memory->user_data.end() ? found->second.first : nullptr;
}

void SetUserData(PJRT_Memory* memory, const void* key, void* data, void (*destroy)(void*)) {
  std::unique_lock lock(memory->mutex);
  const auto [earlier, destroy_earlier] = std::exchange(memory->user_data[key], {data, destroy});
  lock.unlock();
  if (destroy_earlier != nullptr) destroy_earlier(earlier);
}

constexpr abi::MemoryFunctions kMemoryFunctions = {sizeof(abi::MemoryFunctions), nullptr,
                                                   sizeof(void*), GetUserData, SetUserData};

}  // namespace

Devices::Devices(PJRT_Client& client, Platform described)
    : platform(std::move(described)),
      topology{&client},
      devices_(platform.devices.size()),
      memories_(platform.memories.size()) {
  for (size_t i = 0; i < devices_.size(); ++i) {
    const DeviceFacts& facts = platform.devices[i];
    PJRT_Device& device = devices_[i];
    device = {
        &client, &facts, {&facts, abi::ViewOf(facts.described)}, abi::ViewOf(facts.attributes)};
    for (const int memory : facts.memories) device.memories.push_back(&memories_[memory]);
    all.push_back(&device);
    if (facts.is_addressable) local.push_back(&device);
    topology.devices.push_back(&device.description);
  }
  for (size_t i = 0; i < memories_.size(); ++i) {
    PJRT_Memory& memory = memories_[i];
    memory.functions = &kMemoryFunctions;
    memory.facts = &platform.memories[i];
    memory.position = static_cast<int>(i);
    for (const int device : memory.facts->devices) memory.devices.push_back(all[device]);
    if (memory.devices[0]->facts->is_addressable) local_memories.push_back(&memory);
  }
  if (!platform.topology) return;
  topology.facts = &*platform.topology;
  topology.attributes = abi::ViewOf(platform.topology->attributes);
}

absl::StatusOr<PJRT_Device*> Devices::WithId(int64_t id) const {
  if (id >= 0 && id < std::ssize(all) && all[id]->id() == id) return all[id];
  const auto found = std::ranges::find(all, id, &PJRT_Device::id);
  if (found != all.end()) return *found;
  return InvalidArgument("there is no device ", id, ": the client has ", all.size(),
                         ". On the CPU engine, set KEEL_NUM_DEVICES for more.");
}

absl::Status Devices::CheckLocal(const PJRT_Device& device) const {
  if (device.client != topology.client)
    return InvalidArgument("device ", device.id(), " belongs to another client");
  if (device.facts->is_addressable) return absl::OkStatus();
  return InvalidArgument("device ", device.id(), " belongs to process ", device.facts->process,
                         ", which alone can use it directly");
}

absl::StatusOr<Place> Devices::PlaceOf(PJRT_Device* device, PJRT_Memory* memory) const {
  if (memory != nullptr) device = memory->devices[0];
  if (device == nullptr) return InvalidArgument("neither a device nor a memory was given");
  KEEL_RETURN_IF_ERROR(CheckLocal(*device));
  return Place{device, memory != nullptr ? memory : device->memories[0]};
}

}  // namespace keel::plugin
