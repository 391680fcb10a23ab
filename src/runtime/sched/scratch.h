// Each thread's memory for the kernels that it runs.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/plan/kernel.h"

namespace keel::runtime {

// Untouched pages cost nothing. The machine's budget counts as much as kernels ask for.
inline std::byte* ThreadScratch() {
  struct alignas(kAlignment) Scratch {
    std::byte bytes[kMaxScratchBytes];
  };
  thread_local const std::unique_ptr<Scratch> scratch(new Scratch);
  return scratch->bytes;
}

}  // namespace keel::runtime
