// What is done round the vendor's other functions: a lease, the CUDA guard, and an entry in the
// side tables for each object that comes back.
#pragma once

#include "abi/pjrt.h"

namespace keel::delegate {

void ServeCalls(abi::Api& api);

}  // namespace keel::delegate
