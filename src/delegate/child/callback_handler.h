// The handler that the vendor runs in place of JAX's for host callbacks. It brings the arguments to
// the host, and has the parent call Python.
#pragma once

#include "abi/ffi.h"
#include "delegate/child/reporter.h"

namespace keel::remote {

// The user data of a launch with callbacks.
struct CallbackRoute {
  static constexpr int64_t kTypeId = 0x6b65656c'63616c6c;  // Any that no other type has.

  Reporter* reporter = nullptr;
  Id launch = 0;
  bool is_on_gpu = false;
};

ffi::Failure* CallParent(ffi::CallFrame* frame);

}  // namespace keel::remote
