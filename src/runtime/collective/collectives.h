// Moves and combines the data of one group of devices, once all have arrived at a collective.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/plan/executable.h"
#include "runtime/sched/pool.h"

namespace keel::runtime {

// By device index: the input and the output of each part, in turn.
using BuffersOf = absl::FunctionRef<void* const*(int32_t)>;

// Large parts are shared among the workers. The result does not depend on their number.
void Exchange(const Meeting& meeting, int32_t group, BuffersOf buffers_of, Pool& pool,
              const std::atomic<bool>& cancelled);

}  // namespace keel::runtime
