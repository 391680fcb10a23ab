// The table of entry points. Each file of this folder fills in the slots of one API object.
#pragma once

#include "abi/pjrt.h"

namespace keel::plugin {

// For the library's backend. Call it once, as its extensions are static.
abi::Api MakeTable();

void ServeBuffers(abi::Api& api);
void ServeClients(abi::Api& api);
void ServeDevices(abi::Api& api);
void ServeEvents(abi::Api& api);
void ServeExecutables(abi::Api& api);
void ServeFfi(abi::Api& api);
void ServeLayouts(abi::Api& api);
void ServeLoadedExecutables(abi::Api& api);
void ServeProfiler(abi::Api& api);
void ServeTopologies(abi::Api& api);
void ServeTransfers(abi::Api& api);

}  // namespace keel::plugin
