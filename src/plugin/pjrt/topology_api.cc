
#include <farmhash.h>

#include "abi/entry.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/backend.h"
#include "plugin/pjrt/owned_bytes.h"

namespace keel::plugin {
namespace {

// The only topologies are those of clients, which own them.
absl::Status TopologyDestroy(PJRT_TopologyDescription_Destroy_Args&) { return absl::OkStatus(); }

absl::Status TopologyPlatformName(PJRT_TopologyDescription_PlatformName_Args& args) {
  KEEL_NOT_NULL(args.topology);
  return abi::Expose(args.topology->facts->platform_name, args.platform_name,
                     args.platform_name_size);
}

absl::Status TopologyPlatformVersion(PJRT_TopologyDescription_PlatformVersion_Args& args) {
  KEEL_NOT_NULL(args.topology);
  return abi::Expose(args.topology->facts->platform_version, args.platform_version,
                     args.platform_version_size);
}

absl::Status TopologyDevices(PJRT_TopologyDescription_GetDeviceDescriptions_Args& args) {
  KEEL_NOT_NULL(args.topology);
  return abi::Expose(args.topology->devices, args.descriptions, args.num_descriptions);
}

absl::Status TopologyAttributes(PJRT_TopologyDescription_Attributes_Args& args) {
  KEEL_NOT_NULL(args.topology);
  return abi::Expose(args.topology->attributes, args.attributes, args.num_attributes);
}

absl::Status TopologyFingerprint(PJRT_TopologyDescription_Fingerprint_Args& args) {
  KEEL_NOT_NULL(args.topology);
  const TopologyFacts& facts = *args.topology->facts;
  if (!facts.fingerprint && facts.serialized.empty())
    return Unimplemented("the plugin's topology has no fingerprint");
  // As XLA's client does for an older plugin, so that the keys of stored caches stay what they are.
  args.fingerprint = facts.fingerprint.value_or(util::Fingerprint64(facts.serialized));
  return absl::OkStatus();
}

absl::Status TopologySerialize(PJRT_TopologyDescription_Serialize_Args& args) {
  KEEL_NOT_NULL(args.topology);
  if (args.topology->facts->serialized.empty())
    return Unimplemented("the plugin cannot serialize its topology");
  return HandOver(args.topology->facts->serialized, args.serialized_bytes,
                  args.serialized_bytes_size, args.serialized_topology,
                  args.serialized_topology_deleter);
}

}  // namespace

void ServeTopologies(abi::Api& api) {
  api.PJRT_TopologyDescription_Destroy = abi::Entry<TopologyDestroy>;
  api.PJRT_TopologyDescription_PlatformName = abi::Entry<TopologyPlatformName>;
  api.PJRT_TopologyDescription_PlatformVersion = abi::Entry<TopologyPlatformVersion>;
  api.PJRT_TopologyDescription_GetDeviceDescriptions = abi::Entry<TopologyDevices>;
  api.PJRT_TopologyDescription_Attributes = abi::Entry<TopologyAttributes>;
  api.PJRT_TopologyDescription_Fingerprint = abi::Entry<TopologyFingerprint>;
  api.PJRT_TopologyDescription_Serialize = abi::Entry<TopologySerialize>;
}

}  // namespace keel::plugin
