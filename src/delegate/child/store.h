// Gives the vendor the key-value store of the parent's framework.
#pragma once

#include "abi/pjrt.h"
#include "delegate/child/reporter.h"

namespace keel::remote {

// The reporter must outlive the client.
void LendStore(Reporter& reporter, PJRT_Client_Create_Args& args);

}  // namespace keel::remote
