// The store that a framework lends to the processes of a job.
#pragma once

#include "plugin/pjrt/backend.h"

namespace keel::plugin {

// It may be used as long as the client is. None in a job of one process.
std::optional<KeyValueStore> StoreOf(const PJRT_Client_Create_Args& args,
                                     const abi::NamedValues& options);

}  // namespace keel::plugin
