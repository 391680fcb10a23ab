// What a backend says of itself and of its programs. Plain data, which can cross between processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abi/named_value.h"
#include "ir/type.h"

namespace keel::plugin {

// Devices and memories name each other by their positions in the platform's lists.
struct DeviceFacts {
  int id = 0;
  int process = 0;
  int local_id = -1;
  bool is_addressable = false;
  std::string kind;
  std::string debug_string;
  std::string to_string;
  abi::NamedValues described;   // The attributes that a topology knows.
  abi::NamedValues attributes;  // Those, and the ones that need the hardware.
  std::vector<int> memories;    // The default is first.
};

struct MemoryFacts {
  int id = 0;
  int kind_id = 0;
  std::string kind;
  std::string debug_string;
  std::string to_string;
  std::vector<int> devices;  // At least one.
};

struct TopologyFacts {
  std::string platform_name;
  std::string platform_version;
  abi::NamedValues attributes;
  std::string serialized;
  std::optional<uint64_t> fingerprint;
};

struct Platform {
  std::string name;
  std::string version;
  int process = 0;
  std::vector<DeviceFacts> devices;
  std::vector<MemoryFacts> memories;
  std::optional<TopologyFacts> topology;
};

struct OutputFacts {
  ir::Type type;  // On one device.
  std::string memory_kind;
  std::string layout;  // In XLA's text, such as "{1,0}".
};

struct ProgramFacts {
  std::string name;
  std::string fingerprint;
  int replicas = 1;
  int partitions = 1;
  // The device's id at replica * partitions + partition. Empty if the program runs on any.
  std::vector<int> assignment;
  std::vector<int> local_devices;  // Their ids, in the order of a launch's lists.
  std::vector<OutputFacts> outputs;
  std::optional<std::vector<std::string>> parameter_memory_kinds;
  int64_t code_bytes = 0;
  std::string optimized_format;  // Empty if there is no optimized program.
  std::string optimized;
  std::string compile_options;
};

}  // namespace keel::plugin
