// The handlers and types that the framework has registered. The child loads their libraries itself,
// when a program first names them. Safe on any thread.
#pragma once

#include <array>
#include <string_view>

#include "delegate/channel/messages.h"

namespace keel::remote {

// `call` has no stages yet.
void RecordCustomCall(CustomCall call, const std::array<void*, 4>& stages);
void RecordCustomType(std::string_view name, int64_t& id, void (*deleter)(void*));

// Adds those that the program may need, with their partitioners.
absl::Status AddCustomCalls(Load& load);
// Adds the reason to an error that names a custom call which cannot cross.
absl::Status ExplainCustomCalls(const absl::Status& failure);

// jaxlib's handler that calls Python on tensors in the host's memory. Null without JAX.
void* PythonCallbackHandler();

}  // namespace keel::remote
