// A client's devices, memories and topology as the C API's objects. They are never freed, and
// nothing changes but a memory's user data.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "plugin/pjrt/facts.h"

struct PJRT_DeviceDescription {
  const keel::plugin::DeviceFacts* facts = nullptr;
  std::vector<PJRT_NamedValue> attributes;
};

struct PJRT_Memory {
  const keel::abi::MemoryFunctions* functions = nullptr;  // Clients read this first word.
  const keel::plugin::MemoryFacts* facts = nullptr;
  int position = 0;
  std::vector<PJRT_Device*> devices;
  std::mutex mutex;  // Guards `user_data`.
  std::map<const void*, std::pair<void*, void (*)(void*)>> user_data;
};

struct PJRT_Device {
  PJRT_Client* client = nullptr;
  const keel::plugin::DeviceFacts* facts = nullptr;
  PJRT_DeviceDescription description;
  std::vector<PJRT_NamedValue> attributes;
  std::vector<PJRT_Memory*> memories;

  int id() const { return facts->id; }
};

struct PJRT_TopologyDescription {
  PJRT_Client* client = nullptr;
  const keel::plugin::TopologyFacts* facts = nullptr;
  std::vector<PJRT_NamedValue> attributes;
  std::vector<PJRT_DeviceDescription*> devices;
};

namespace keel::plugin {

struct Place {
  PJRT_Device* device = nullptr;
  PJRT_Memory* memory = nullptr;
};

class Devices {
 public:
  Devices(PJRT_Client& client, Platform platform);
  Devices(const Devices&) = delete;
  Devices& operator=(const Devices&) = delete;

  absl::StatusOr<PJRT_Device*> WithId(int64_t id) const;
  // It must be one of these, and of this process.
  absl::Status CheckLocal(const PJRT_Device& device) const;
  // The memory if there is one, or else the device's default.
  absl::StatusOr<Place> PlaceOf(PJRT_Device* device, PJRT_Memory* memory) const;

  const Platform platform;
  std::vector<PJRT_Device*> all;
  std::vector<PJRT_Device*> local;
  std::vector<PJRT_Memory*> local_memories;
  PJRT_TopologyDescription topology;

 private:
  std::vector<PJRT_Device> devices_;
  std::vector<PJRT_Memory> memories_;
};

}  // namespace keel::plugin
