// A partitioner of custom calls that asks the parent.
#pragma once

#include "abi/partitioner.h"
#include "delegate/child/reporter.h"

namespace keel::remote {

// The vendor destroys it.
abi::partitioner::Callbacks* NewPartitioner(const Partitioner& description, Reporter& reporter);

}  // namespace keel::remote
