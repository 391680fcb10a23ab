// The framework's rules for dividing custom calls, which the child's compiler asks for. Safe on any
// thread.
#pragma once

#include "abi/pjrt.h"
#include "delegate/channel/messages.h"

namespace keel::remote {

void ServePartitioners(abi::Api& api);
std::vector<Partitioner> RecordedPartitioners();
// The question need not be sound.
absl::StatusOr<Partitioning> RunPartitioner(const AskPartitioner& question);

}  // namespace keel::remote
