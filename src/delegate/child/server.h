// The life of the child process.
#pragma once

#include "delegate/child/handlers.h"

namespace keel::remote {

// Serves the parent until that is done or gone, destroys the vendor's client, and ends the process.
[[noreturn]] void ServeParent(PrepareLibrary prepare);

}  // namespace keel::remote
