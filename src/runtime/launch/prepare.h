// The half of a launch that can be refused: checking the arguments and reserving the memory of
// every device. It changes no buffer, and dropping the result undoes it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "runtime/launch/launch.h"
#include "runtime/memory/allocator.h"
#include "runtime/memory/buffer.h"
#include "runtime/plan/executable.h"

namespace keel::runtime {

struct DeviceArguments {
  int device = 0;
  uint32_t index = 0;  // The device's place among the executable's.
  std::span<Buffer* const> buffers;
  // Injected failures.
  absl::Status prepare_fault;
  absl::Status allocate_fault;
};

// Once for a call, however many attempts follow. Each failure then strikes where a real one would.
void DrawFaults(const lifecycle::FaultRules& rules, const Executable& executable,
                std::span<DeviceArguments> arguments, const std::function<bool()>& gives_up);

// Every method needs the engine's buffer lock, held from the first to the last.
class Preparation {
 public:
  // Arguments at the positions `kept` are not donated, and none are unless `may_donate`.
  Preparation(const Executable& executable, std::span<const int64_t> kept, bool may_donate)
      : executable_(executable), kept_(kept), may_donate_(may_donate) {}

  // Finds the dependencies, the donations and the needs.
  absl::Status Check(std::span<const DeviceArguments> arguments);
  // After the allocator has found room for needs().
  absl::Status Reserve(std::span<const DeviceArguments> arguments);
  // Once the launch is sure to happen, and before the donors are emptied.
  void PassOnCharges();

  std::span<const Allocator::Need> needs() const { return needs_; }
  absl::InlinedVector<Dependency, 2>& dependencies() { return dependencies_; }
  std::span<Buffer* const> donations() const { return donations_; }
  std::span<DeviceMemory> memory() { return {memory_.data(), memory_.size()}; }

 private:
  absl::Status CheckArguments(const DeviceArguments& on) const;
  void AddDonation(Buffer& buffer);
  void AddDependency(const Buffer& buffer, const Parameter& parameter);
  Allocator::Need NeedOf(const DeviceArguments& on) const;
  absl::Status ReserveOn(const DeviceArguments& on, DeviceMemory& memory);
  absl::StatusOr<std::shared_ptr<Storage>> ShareOutput(int device, size_t output);

  bool Donates(size_t position) const;
  // Whether an output takes over the argument's storage, and not a copy of it.
  bool HandsOver(const DeviceArguments& on, size_t position) const;
  // Whether an output takes the place of adopted memory, which must not be written to. A real
  // device would hold the array once, so its budget does; the machine's counts both.
  bool Replaces(const DeviceArguments& on, size_t position) const;

  const Executable& executable_;
  const std::span<const int64_t> kept_;
  const bool may_donate_;
  absl::InlinedVector<Allocator::Need, 8> needs_;
  absl::InlinedVector<Dependency, 2> dependencies_;
  absl::InlinedVector<Buffer*, 8> donations_;
  // Readers come and go on other threads, so these are decided once. Sorted.
  absl::InlinedVector<const Buffer*, 8> handed_over_;
  std::vector<const Buffer*> replaced_;
  std::vector<std::pair<Storage*, Storage*>> heirs_;  // Of each replaced storage.
  std::vector<std::shared_ptr<Allocation>> common_;   // By output.
  absl::InlinedVector<DeviceMemory, 4> memory_;
};

}  // namespace keel::runtime
