// Runs one of JAX's host callbacks for the child, through jaxlib's handler for CPUs.
#pragma once

#include "delegate/parent/link.h"

namespace keel::remote {

// The question need not be sound. The answer is encoded.
absl::StatusOr<std::string> RunCallback(CallBack question, CallbackLoan loan);
// The callback on this thread has left JAX's table, so its launch may end without it.
void ReturnCallbackLoan();

}  // namespace keel::remote
