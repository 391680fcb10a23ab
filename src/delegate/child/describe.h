// Asks the vendor for all that the parent answers by itself.
#pragma once

#include <map>

#include "abi/plugin.h"
#include "plugin/pjrt/facts.h"

namespace keel::remote {

struct DescribedClient {
  plugin::Platform platform;
  std::map<int, PJRT_Device*> devices;  // By id.
  std::vector<PJRT_Memory*> memories;   // As in the platform.
};

absl::StatusOr<DescribedClient> DescribeClient(const abi::Plugin& vendor, PJRT_Client* client);
absl::StatusOr<plugin::ProgramFacts> DescribeProgram(const abi::Plugin& vendor,
                                                     PJRT_LoadedExecutable* loaded,
                                                     PJRT_Executable* executable);

absl::StatusOr<std::string> DefaultLayoutOf(const abi::Plugin& vendor, PJRT_Client* client,
                                            const ir::Type& type);
absl::StatusOr<std::string> SerializedForm(const abi::Plugin& vendor, PJRT_Executable* executable);

}  // namespace keel::remote
