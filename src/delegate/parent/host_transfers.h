// Runs the framework's callbacks for a program's sends to the host and its receives from it.
#pragma once

#include "delegate/parent/link.h"

namespace keel::remote {

using Replier = std::function<void(const absl::StatusOr<std::string>&)>;

// The questions need not be sound.
absl::Status RunSend(const HostSend& question, const CallbackLoan& loan);
// Replies once the framework has filled the stream, or dropped it.
void RunReceive(const HostReceive& question, const CallbackLoan& loan, Replier reply);

void ServeStreams(abi::Api& api);

}  // namespace keel::remote
