#include "delegate/parent/soundness.h"

#include <algorithm>

#include "base/settings.h"

namespace keel::remote {
namespace {

bool AreBelow(const std::vector<int>& positions, size_t count) {
  return std::ranges::all_of(positions, [&](int at) { return at >= 0 && at < count; });
}

}  // namespace

absl::Status CheckSound(const plugin::Platform& platform) {
  const auto is_device = [&](const plugin::DeviceFacts& device) {
    return AreBelow(device.memories, platform.memories.size()) &&
           !(device.is_addressable && device.memories.empty());
  };
  const auto is_memory = [&](const plugin::MemoryFacts& memory) {
    return AreBelow(memory.devices, platform.devices.size()) && !memory.devices.empty();
  };
  if (std::ranges::all_of(platform.devices, is_device) &&
      std::ranges::all_of(platform.memories, is_memory)) {
    return absl::OkStatus();
  }
  return absl::DataLossError("its devices and memories do not match");
}

absl::Status CheckSound(const plugin::ProgramFacts& facts, const plugin::Platform& platform) {
  const auto is_local = [&](int id) {
    const auto device = std::ranges::find(platform.devices, id, &plugin::DeviceFacts::id);
    return device != platform.devices.end() && device->is_addressable;
  };
  const int64_t count = int64_t{facts.replicas} * facts.partitions;
  if (facts.replicas > 0 && facts.partitions > 0 &&
      (facts.assignment.empty() || std::ssize(facts.assignment) == count) &&
      facts.local_devices.size() <= kMaxDevices &&
      std::ranges::all_of(facts.local_devices, is_local)) {
    return absl::OkStatus();
  }
  return absl::DataLossError("a program's devices do not match the client's");
}

}  // namespace keel::remote
