// One device's way through a plan, as a machine that can pause and go on on any thread. One thread
// drives it at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "lifecycle/alarm.h"
#include "lifecycle/first_failure.h"
#include "runtime/memory/storage.h"
#include "runtime/plan/executable.h"
#include "runtime/sched/pool.h"
#include "runtime/sched/trace.h"
#include "runtime/sched/window.h"

namespace keel::runtime {

// All that a device needs for a launch, reserved before any device starts.
struct DeviceMemory {
  int device = 0;
  uint32_t index = 0;                       // The device's place among the executable's.
  absl::InlinedVector<ReadHold, 4> inputs;  // Empty holds where an output took the storage over.
  absl::InlinedVector<std::shared_ptr<Storage>, 2> outputs;
  std::vector<Allocation*> unbacked_outputs;  // Which hold nothing yet.
  Allocation arena;
};

// A waiting caller has enough work to take a worker's place.
enum class Driver : uint8_t { kCaller, kWaitingCaller, kWorker, kHostThread };

inline bool IsCaller(Driver driver) { return driver <= Driver::kWaitingCaller; }

// What the devices of a launch share.
struct RunContext {
  const Executable* executable = nullptr;
  Pool* pool = nullptr;
  const UserData* user_data = nullptr;
  UserDataLoans user_data_loans;
  int64_t run_id = 0;
  lifecycle::FirstFailure failure;
};

class DeviceRun final : Window::Runner {
 public:
  enum class Pause : uint8_t {
    kFinished,
    kFailed,  // This device or another. The context has the failure.
    kNeedsWorker,
    kNeedsHostThread,
    kAtCollective,
    kNeedsExchange,  // The one that it has gone ahead of.
  };

  void Load(RunContext& context, DeviceMemory memory);
  int device() const { return memory_.device; }

  // Kernels' exceptions pass through.
  Pause Advance(Driver driver);

  // At a collective: the input and the output of each part, in turn.
  void* const* buffers() const { return buffers_.data(); }
  const Instruction& instruction() const { return context_->executable->instructions()[next_]; }
  // For the profiler: the whole group is there.
  void BeginExchange() { tracer_.EndWait(); }
  void LeaveCollective() {
    tracer_.Leave();
    ++next_;
  }
  // In place of that: runs the steps beside the collective, and pauses after them.
  void GoAhead() {
    passed_ = next_;
    next_ += 1;
    join_at_ = next_ + context_->executable->instructions()[passed_].steps_beside;
  }

 private:
  class Turn;

  std::byte* Resolve(const Address& address) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<std::byte*>(table_[address.entry] + address.offset);
  }
  Pause RunSteps(Driver driver);
  Allocation* NextUnbacked();
  void BackPart(Allocation& memory);
  void Trace(const Instruction& instruction);
  void Bind(const Instruction& instruction) { Bind(instruction, buffers_.data()); }
  void Bind(const Instruction& instruction, void** buffers) const override;
  void RunChunk(const Instruction& instruction, void* const* buffers, int64_t chunk) const override;
  FirstRead ReadAfter(const Instruction& instruction, int64_t chunk) const;
  void RunInWindow(const Instruction& instruction, Driver driver);
  KernelCall Call() const;
  void Report(const Instruction& instruction, const absl::Status& status) const;
  int32_t BranchTarget(const Instruction& instruction) const;

  // These do a few milliseconds of a step at most, and return whether it is complete.
  bool RunPart(const Instruction& instruction, Driver driver);
  bool RunChunks(const Instruction& instruction, Driver driver);
  bool RunCopy(const Instruction& instruction);
  bool RunPieces(int64_t bytes, absl::FunctionRef<void(int64_t at, int64_t length)> body);
  // Takes every part to its next pause, and returns the point there.
  int32_t ResumeParts(const Instruction& instruction, const NativeLoopStep& step, int32_t point);
  void RunHostKernel(const Instruction& instruction);

  RunContext* context_ = nullptr;
  DeviceMemory memory_;
  absl::InlinedVector<uintptr_t, 12> table_;
  absl::InlinedVector<void*, 8> buffers_;
  std::unique_ptr<Window> window_;  // Made when it is first needed.
  Tracer tracer_;
  uint32_t index_in_program_ = 0;
  int32_t next_ = 0;
  int32_t passed_ = 0;  // The collective that it is ahead of, until it gets to `join_at_`.
  int32_t join_at_ = -1;
  int64_t progress_ = 0;  // Within the step: chunks done, or a native loop's point.
};

}  // namespace keel::runtime
