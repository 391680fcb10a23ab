// A trace in the formats that viewers read. Both have a row for each device.
#pragma once

#include <string>

#include "runtime/sched/trace.h"

namespace keel::report {

// The Trace Event format, in JSON.
std::string AsChromeTrace(const runtime::Trace& trace);
// An XSpace message, which frameworks merge into their own profile.
std::string AsXSpace(const runtime::Trace& trace);

}  // namespace keel::report
