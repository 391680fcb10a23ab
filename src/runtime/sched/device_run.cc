#include "runtime/sched/device_run.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/arithmetic.h"
#include "base/cores.h"
#include "base/cost_model.h"
#include "base/os/private_pages.h"
#include "base/status.h"
#include "lifecycle/contain.h"
#include "lifecycle/thread_state.h"
#include "runtime/launch/launch_queue.h"
#include "runtime/sched/chunk_batch.h"
#include "runtime/sched/lanes.h"

namespace keel::runtime {
namespace {

using Kind = Instruction::Kind;

constexpr int kSmallStepsPerLook = 64;

std::byte* ScratchOf(int64_t bytes) { return bytes > 0 ? ThreadScratch() : nullptr; }

// In a longer launch a worker that comes too late for this kernel is awake for the next.
Pool::Helpers HelpersFor(const Instruction& instruction, Driver driver) {
  const bool is_long = instruction.kernel != nullptr &&
                       instruction.kernel->traits().nanoseconds >= cost::kWorthWaking;
  return driver == Driver::kWorker || driver == Driver::kWaitingCaller || is_long
             ? Pool::Helpers::kWakeThem
             : Pool::Helpers::kThoseAwake;
}

}  // namespace

// Decides when a run has had its thread for long enough.
class DeviceRun::Turn {
 public:
  Turn(Driver driver, const Pool& pool) : driver_(driver), pool_(pool) {}

  void CountSmallStep() { --steps_to_look_; }
  void CountLargeStep() { steps_to_look_ = 0; }
  void Renew() { end_ = kNever; }

  bool IsOver() {
    if (steps_to_look_ > 0) return false;
    steps_to_look_ = kSmallStepsPerLook;
    if (IsCaller(driver_)) return false;
    if (driver_ == Driver::kWorker && !pool_.has_waiting_tasks()) return false;
    const Clock::time_point now = Clock::now();
    if (end_ == kNever)
      end_ = now + (driver_ == Driver::kWorker ? cost::kTimeSlice : cost::kStayOnHostThread);
    return now > end_;
  }

 private:
  const Driver driver_;
  const Pool& pool_;
  int steps_to_look_ = kSmallStepsPerLook;
  Clock::time_point end_ = kNever;
};

void DeviceRun::Load(RunContext& context, DeviceMemory memory) {
  context_ = &context;
  memory_ = std::move(memory);
  const auto number = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  table_.reserve(Address::kFirstParameter + memory_.inputs.size() + memory_.outputs.size());
  index_in_program_ = context.executable->IndexInProgram(memory_.index);
  table_ = {0, number(memory_.arena.data()), number(&index_in_program_)};
  const std::vector<Parameter>& parameters = context.executable->plan().parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::byte* data = memory_.inputs[i].data();
    const std::optional<int>& heir = parameters[i].donated_to;
    table_.push_back(number(data == nullptr && heir ? memory_.outputs[*heir]->data() : data));
  }
  for (const auto& output : memory_.outputs) table_.push_back(number(output->data()));
  buffers_.resize(context.executable->most_addresses());
}

DeviceRun::Pause DeviceRun::Advance(Driver driver) {
  const absl::Cleanup drain = [this] {
    if (window_) window_->Drain();
  };
  const Pause pause = RunSteps(driver);
  const bool waits = pause == Pause::kNeedsExchange ||
                     (pause == Pause::kAtCollective && instruction().steps_beside == 0);
  if (!waits) tracer_.Leave();
  return pause;
}

void DeviceRun::Trace(const Instruction& instruction) {
  if (instruction.kind == Kind::kJump || instruction.kind == Kind::kBranch ||
      instruction.kind == Kind::kEnd || instruction.steps_beside > 0 ||
      (instruction.kind == Kind::kCopy &&
       Resolve(instruction.addresses[0]) == Resolve(instruction.addresses[1]))) {
    return;
  }
  tracer_.Enter({*context_->executable, device(), context_->run_id}, next_, progress_ != 0);
}

DeviceRun::Pause DeviceRun::RunSteps(Driver driver) {
  const Instruction* const instructions = context_->executable->instructions().data();
  const KernelCall call = Call();
  Turn turn(driver, *context_->pool);
  while (Allocation* memory = NextUnbacked()) {
    if (context_->failure.failed()) return Pause::kFailed;
    if (driver == Driver::kHostThread || turn.IsOver()) return Pause::kNeedsWorker;
    BackPart(*memory);
    turn.CountLargeStep();
  }
  while (!context_->failure.failed()) {
    if (turn.IsOver()) return Pause::kNeedsWorker;
    turn.CountSmallStep();
    if (next_ == join_at_) {
      join_at_ = -1;
      if (Tracer::IsWanted())
        tracer_.Enter({*context_->executable, device(), context_->run_id}, passed_, false);
      return Pause::kNeedsExchange;
    }
    const Instruction& instruction = instructions[next_];
    if (instruction.kind == Kind::kHostKernel && driver != Driver::kHostThread) {
      return Pause::kNeedsHostThread;
    }
    if (Tracer::IsWanted()) Trace(instruction);
    if (instruction.is_passed || (window_ && window_->is_open())) {
      if (driver == Driver::kHostThread) return Pause::kNeedsWorker;
      RunInWindow(instruction, driver);
      if (instruction.kind == Kind::kKernel) turn.CountLargeStep();
      continue;
    }
    switch (instruction.kind) {
      case Kind::kSmallKernel:
        Bind(instruction);
        if (const absl::Status status = instruction.kernel->Run(call, 0); !status.ok()) {
          Report(instruction, status);
        }
        ++next_;
        break;
      case Kind::kJump:
        next_ = static_cast<int32_t>(instruction.number);
        break;
      case Kind::kBranch:
        next_ = BranchTarget(instruction);
        break;
      case Kind::kCopy:
        if (instruction.number <= kCopyChunkBytes) {
          const std::byte* source = Resolve(instruction.addresses[0]);
          std::byte* target = Resolve(instruction.addresses[1]);
          if (source != target) std::memcpy(target, source, instruction.number);
          ++next_;
          break;
        }
        [[fallthrough]];
      case Kind::kKernel:
      case Kind::kNativeLoop:
        if (driver == Driver::kHostThread) return Pause::kNeedsWorker;
        if (RunPart(instruction, driver)) {
          progress_ = 0;
          ++next_;
        }
        turn.CountLargeStep();
        break;
      case Kind::kHostKernel:
        RunHostKernel(instruction);
        ++next_;
        turn.Renew();
        break;
      case Kind::kCollective:
        Bind(instruction);
        return Pause::kAtCollective;
      case Kind::kEnd:
        return Pause::kFinished;
    }
  }
  return Pause::kFailed;
}

Allocation* DeviceRun::NextUnbacked() {
  std::vector<Allocation*>& outputs = memory_.unbacked_outputs;
  while (!outputs.empty() && outputs.back()->unbacked().empty()) outputs.pop_back();
  if (!outputs.empty()) return outputs.back();
  return memory_.arena.unbacked().empty() ? nullptr : &memory_.arena;
}

// Left to the kernels, one chunk that strides across new memory would wait for all of its huge
// pages, and no cancellation could stop it.
void DeviceRun::BackPart(Allocation& memory) {
  const std::span<std::byte> bytes = memory.unbacked();
  const bool is_complete = RunPieces(std::ssize(bytes), [&](int64_t at, int64_t length) {
    if (!context_->failure.failed()) TouchPages(bytes.subspan(at, length));
  });
  if (!is_complete || context_->failure.failed()) return;
  memory.MarkBacked();
  progress_ = 0;
}

void DeviceRun::RunInWindow(const Instruction& instruction, Driver driver) {
  if (!window_) {
    window_ = std::make_unique<Window>(static_cast<const Runner&>(*this), *context_->pool,
                                       context_->executable->most_addresses());
  }
  window_->Finish(instruction, HelpersFor(instruction, driver));
  ++next_;
}

void DeviceRun::RunChunk(const Instruction& instruction, void* const* buffers,
                         int64_t chunk) const {
  if (context_->failure.failed()) return;
  if (instruction.kind == Kind::kCopy) {
    std::memcpy(buffers[1], buffers[0], instruction.number);
    return;
  }
  Report(instruction, lifecycle::Contain([&] {
           KernelCall call = Call();
           call.buffers = buffers;
           const Kernel::Traits& traits = instruction.kernel->traits();
           call.scratch = ScratchOf(traits.scratch_bytes);
           if (traits.fetched_buffer) call.next_read = ReadAfter(instruction, chunk);
           return instruction.kernel->Run(call, chunk);
         }));
}

// A thread goes on in its lane, and then in the same place of the next kernel.
FirstRead DeviceRun::ReadAfter(const Instruction& instruction, int64_t chunk) const {
  const auto lanes_of = [&](const Instruction& step) {
    const int64_t chunks = step.kernel->traits().chunks;
    return Lanes{chunks, std::min<int64_t>(chunks, context_->pool->threads())};
  };
  const Lanes lanes = lanes_of(instruction);
  const int64_t lane = lanes.Of(chunk);
  const Instruction* reader = &instruction;
  int64_t next = chunk + 1;
  if (next == lanes.Start(lane + 1)) {
    if (instruction.to_next_fetcher == 0) return {};
    reader += instruction.to_next_fetcher;
    const Lanes later = lanes_of(*reader);
    next = later.Start(lane * later.count / lanes.count);
  }
  const Kernel& kernel = *reader->kernel;
  return kernel.FirstReadOf(Resolve(reader->addresses[kernel.traits().fetched_buffer.value_or(0)]),
                            next);
}

void DeviceRun::Bind(const Instruction& instruction, void** buffers) const {
  for (int32_t i = 0; i < instruction.address_count; ++i) {
    buffers[i] = Resolve(instruction.addresses[i]);
  }
}

KernelCall DeviceRun::Call() const {
  return {.buffers = buffers_.data(),
          .cancelled = &context_->failure.flag(),
          .user_data = context_->user_data,
          .user_data_loans = &context_->user_data_loans,
          .background = context_->pool->threads() > 1 ? context_->pool : nullptr,
          .device_ordinal = memory_.device,
          .run_id = context_->run_id,
          .device_index = static_cast<int32_t>(index_in_program_),
          .replicas = context_->executable->plan().replicas,
          .partitions = context_->executable->plan().partitions};
}

void DeviceRun::Report(const Instruction& instruction, const absl::Status& status) const {
  if (status.ok()) return;
  const Step& step = *instruction.step;
  context_->failure.Record(
      Annotate(status, Cat(step.name, ir::At(step.location), " failed on device ", device())));
}

int32_t DeviceRun::BranchTarget(const Instruction& instruction) const {
  const auto& branch = *std::get_if<BranchStep>(&instruction.step->action);
  const std::byte* selector = Resolve(instruction.addresses[0]);
  uint32_t choice = 0;  // A negative selector becomes a large one.
  if (branch.selector_is_bool) {
    choice = *selector != std::byte{0} ? 1 : 0;
  } else {
    std::memcpy(&choice, selector, sizeof(choice));
  }
  return context_->executable->first_step() +
         branch.targets[std::min<size_t>(choice, branch.targets.size() - 1)];
}

bool DeviceRun::RunPart(const Instruction& instruction, Driver driver) {
  if (progress_ == 0) Bind(instruction);
  if (instruction.kind == Kind::kKernel) return RunChunks(instruction, driver);
  if (instruction.kind == Kind::kCopy) return RunCopy(instruction);
  static_assert(NativeLoop::kStart == 0);
  const NativeLoopStep& step = *std::get_if<NativeLoopStep>(&instruction.step->action);
  const auto point = static_cast<int32_t>(progress_);
  progress_ = step.parts.count == 1 ? step.loop->Resume(Call(), point, 0)
                                    : ResumeParts(instruction, step, point);
  return progress_ == NativeLoop::kFinished;
}

int32_t DeviceRun::ResumeParts(const Instruction& instruction, const NativeLoopStep& step,
                               int32_t point) {
  const LoopParts& parts = step.parts;
  // The first part may have moved them on by the time that the last one starts.
  std::vector<std::byte> counters;
  for (const LoopParts::Own& own : parts.counters) {
    counters.resize(own.offset + own.bytes);
    std::memcpy(&counters[own.offset], buffers_[own.buffer], own.bytes);
  }
  int32_t next = NativeLoop::kFinished;
  const auto resume = [&](int32_t part) {
    std::byte* scratch = ScratchOf(parts.scratch_bytes);
    std::ranges::copy(counters, scratch);
    absl::InlinedVector<void*, 64> buffers(buffers_.data(),
                                           buffers_.data() + instruction.address_count);
    for (const auto* list : {&parts.counters, &parts.temporaries}) {
      for (const LoopParts::Own& own : *list) buffers[own.buffer] = scratch + own.offset;
    }
    KernelCall call = Call();
    call.buffers = buffers.data();
    const int32_t reached = step.loop->Resume(call, point, part);
    if (part > 0) return absl::OkStatus();
    next = reached;
    for (const LoopParts::Own& own : parts.counters)
      std::memcpy(buffers_[own.buffer], scratch + own.offset, own.bytes);
    return absl::OkStatus();
  };
  context_->pool->ForEach(parts.count, Pool::Helpers::kWakeThem, [&](int64_t part) {
    Report(instruction, lifecycle::Contain([&] { return resume(static_cast<int32_t>(part)); }));
  });
  return next;
}

bool DeviceRun::RunChunks(const Instruction& instruction, Driver driver) {
  const Kernel::Traits& traits = instruction.kernel->traits();
  Pool& pool = *context_->pool;
  const bool traces_chunks = Tracer::IsWanted() && pool.threads() == 1 && SimulatedCores();
  const ChunkBatch batch = traits.ordered ? ChunkBatch::OneAtATime(traits.chunks, progress_)
                                          : ChunkBatch(traits.chunks, progress_, pool.threads());
  const auto run = [&](int64_t i) {
    const int64_t chunk = batch[i];
    if (traces_chunks && chunk > 0)
      tracer_.Enter({*context_->executable, device(), context_->run_id}, next_, false);
    RunChunk(instruction, buffers_.data(), chunk);
  };
  pool.ForEach(batch.count(), HelpersFor(instruction, driver), run);
  progress_ += batch.count();
  return progress_ >= traits.chunks;
}

bool DeviceRun::RunCopy(const Instruction& instruction) {
  const auto* source = static_cast<const std::byte*>(buffers_[0]);
  auto* target = static_cast<std::byte*>(buffers_[1]);
  return source == target || RunPieces(instruction.number, [&](int64_t at, int64_t length) {
           std::memcpy(target + at, source + at, length);
         });
}

bool DeviceRun::RunPieces(int64_t bytes, absl::FunctionRef<void(int64_t, int64_t)> body) {
  Pool& pool = *context_->pool;
  const int64_t chunks = CeilDiv(bytes, kCopyChunkBytes);
  const ChunkBatch batch(chunks, progress_, pool.threads());
  pool.ForEach(batch.count(), Pool::Helpers::kWakeThem, [&](int64_t i) {
    const int64_t at = batch[i] * kCopyChunkBytes;
    body(at, std::min(kCopyChunkBytes, bytes - at));
  });
  progress_ += batch.count();
  return progress_ == chunks;
}

void DeviceRun::RunHostKernel(const Instruction& instruction) {
  Bind(instruction);
  // What this call launches must not queue behind what an earlier call on this thread launched.
  StartNewStream();
  const lifecycle::DefaultFloatMode restored_afterwards;
  KernelCall call = Call();
  call.scratch = ScratchOf(instruction.kernel->traits().scratch_bytes);
  Report(instruction, lifecycle::Contain([&] { return instruction.kernel->Run(call, 0); }));
}

}  // namespace keel::runtime
