// KEEL_TRACE: one trace for the process, from the first client that asks for it. Safe on any
// thread.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace keel::plugin {

// Fails at once if the file cannot be written. A `process` from 0 on becomes part of its name.
absl::Status StartTraceFile(const std::string& path, int process);
// Writes all that has been recorded so far, if there is such a file.
void WriteTraceFile();

}  // namespace keel::plugin
