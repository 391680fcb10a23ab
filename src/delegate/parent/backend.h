// The delegate with the vendor's plugin in a child process, as the backend of its library.
#pragma once

#include <string>
#include <vector>

#include "abi/pjrt.h"

namespace keel::remote {

// The table for the plugin at that path, which this process never loads. Call it once.
const PJRT_Api& Isolate(const std::string& plugin);
// What starts a child in place of Keel's own program. It is to call KeelServeVendor.
void SetChildCommand(std::vector<std::string> words);

}  // namespace keel::remote
