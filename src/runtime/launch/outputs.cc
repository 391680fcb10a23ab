#include "runtime/launch/outputs.h"

#include <vector>

#include "base/status.h"

namespace keel::runtime {
namespace {

// A token only orders effects, and the framework hands the latest to every later call. So it passes
// on a failure, but not that its launch was stopped.
std::shared_ptr<Producer> ProducerOfTokens(Producer& launch) {
  auto tokens = std::make_shared<Producer>();
  launch.done().OnReady([tokens](const absl::Status& status) {
    const bool was_stopped = absl::IsCancelled(status) || absl::IsDeadlineExceeded(status);
    tokens->done().Set(was_stopped ? absl::OkStatus() : status);
  });
  return tokens;
}

}  // namespace

LaunchResult MakeOutputs(const Executable& executable, std::span<const DeviceMemory> memory,
                         const std::shared_ptr<Producer>& producer) {
  LaunchResult result;
  const auto& outputs = executable.outputs();
  result.outputs.reserve(memory.size() * outputs.size());
  for (const DeviceMemory& on : memory) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ir::Type& type = executable.plan().outputs[i];
      const bool is_token = producer && type.element == ir::ElementType::kToken;
      result.outputs.push_back(std::make_unique<Buffer>(
          executable.engine(), Place{on.device, outputs[i].kind}, type, on.outputs[i],
          is_token ? ProducerOfTokens(*producer) : producer));
    }
  }
  return result;
}

LaunchResult InterruptedResult(const Executable& executable,
                               std::span<const DeviceArguments> arguments) {
  const auto nothing = std::make_shared<Producer>();
  nothing->done().Set(
      Error(absl::StatusCode::kCancelled, "the computation was cancelled by Ctrl-C at its launch"));
  std::vector<DeviceMemory> memory(arguments.size());
  for (size_t i = 0; i < memory.size(); ++i) {
    memory[i].device = arguments[i].device;
    for (size_t j = 0; j < executable.outputs().size(); ++j) {
      memory[i].outputs.push_back(std::make_shared<Storage>(Allocation()));
    }
  }
  LaunchResult result = MakeOutputs(executable, memory, nothing);
  result.done = DoneEvent(nothing);
  return result;
}

}  // namespace keel::runtime
