#include "runtime/plan/executable.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/cost_model.h"
#include "base/status.h"
#include "runtime/engine.h"
#include "runtime/sched/trace.h"

namespace keel::runtime {
namespace {

using Kind = Instruction::Kind;

// More steps in between would have pushed what was fetched out of the cache again.
constexpr int kFurthestFetch = 4;

// Less is copied sooner than it is shared.
constexpr int64_t kLeastCommonBytes = 16 * kKiB;

Kind KindOf(const Kernel::Traits& traits) {
  if (traits.blocking) return Kind::kHostKernel;
  const bool small =
      traits.chunks == 1 && traits.scratch_bytes == 0 && traits.nanoseconds <= cost::kSmallKernel;
  return small ? Kind::kSmallKernel : Kind::kKernel;
}

// Whatever has been started must end before the run can give way.
bool MayOverlap(const Instruction& instruction, int threads) {
  if (instruction.step == nullptr) return false;
  if (instruction.kind == Kind::kCopy) return instruction.number <= kCopyChunkBytes;
  if (instruction.kernel == nullptr) return false;
  const Kernel::Traits& traits = instruction.kernel->traits();
  const int64_t sharers = traits.ordered ? 1 : std::min<int64_t>(threads, traits.chunks);
  return !traits.foreign && !traits.blocking &&
         traits.nanoseconds <= sharers * cost::kTimeSlice.count();
}

}  // namespace

Executable::Executable(Engine& engine, std::shared_ptr<const Plan> plan, Purpose purpose)
    : engine_(engine), plan_(std::move(plan)), purpose_(purpose) {}

absl::StatusOr<std::shared_ptr<Executable>> Executable::Make(Engine& engine,
                                                             std::shared_ptr<const Plan> plan,
                                                             const std::vector<int>& devices,
                                                             std::vector<MemoryKind> output_kinds,
                                                             Purpose purpose) {
  std::shared_ptr<Executable> made(new Executable(engine, std::move(plan), purpose));
  made->SeatDevices(devices);
  output_kinds.resize(made->plan().outputs.size());
  KEEL_RETURN_IF_ERROR(made->AddOutputs(output_kinds));
  made->first_step_ = static_cast<int32_t>(made->instructions_.size());
  for (const Step& step : made->plan().steps) KEEL_RETURN_IF_ERROR(made->AddStep(step));
  made->instructions_.push_back({.kind = Kind::kEnd});

  const Address* next = made->addresses_.data();
  for (Instruction& instruction : made->instructions_) {
    instruction.addresses = std::exchange(next, next + instruction.address_count);
  }
  if (made->has_collectives()) made->gangs_ = std::make_unique<Gangs>();
  made->FindPeers();
  made->FindOverlaps();
  made->FindFetchers();
  made->FindCommonOutputs();
  return made;
}

void Executable::SeatDevices(const std::vector<int>& devices) {
  const Network* network = engine_.network();
  for (const int id : devices) {
    Seat& seat = seats_.emplace_back(Seat{network != nullptr ? network->owners()[id] : 0});
    if (network != nullptr && seat.process != network->process()) continue;
    seat.place = static_cast<int32_t>(devices_.size());
    devices_.push_back(id);
    indexes_.push_back(seats_.size() - 1);
  }
}

// Every process must come to the same answer, also one whose own groups all stay at home.
void Executable::FindPeers() {
  const auto spans_processes = [&](const std::vector<int32_t>& group) {
    return std::ranges::any_of(
        group, [&](int32_t index) { return seats_[index].process != seats_[group[0]].process; });
  };
  if (devices_.empty() || std::ranges::none_of(meetings_, [&](const Meeting& meeting) {
        return std::ranges::any_of(meeting.collective->groups, spans_processes);
      })) {
    return;
  }
  std::set<int> peers;
  for (const Seat& seat : seats_) {
    if (seat.place == kNobody) peers.insert(seat.process);
  }
  peers_.assign(peers.begin(), peers.end());
}

void Executable::FindOverlaps() {
  const int threads = engine_.pool().threads();
  if (threads == 1) return;
  size_t after_exchange = instructions_.size();
  for (size_t i = 0; i < instructions_.size(); ++i) {
    Instruction& later = instructions_[i];
    if (later.steps_beside > 0) after_exchange = i + 1 + later.steps_beside;
    later.may_overlap = i != after_exchange && MayOverlap(later, threads);
    if (!later.may_overlap) continue;
    for (size_t back = 1; back <= i && back <= kStepsInWindow; ++back) {
      Instruction& earlier = instructions_[i - back];
      if (!earlier.may_overlap || later.step->may_pass >> (back - 1) == 0) break;
      earlier.is_passed |=
          earlier.kind == Kind::kKernel && (later.step->may_pass >> (back - 1) & 1) != 0;
    }
  }
}

// Only parameters and constants are fetched for a later step: the rest may not be written yet.
void Executable::FindFetchers() {
  const auto first_output = Address::kFirstParameter + std::ssize(plan_->parameters);
  Instruction* last = nullptr;
  for (Instruction& instruction : instructions_) {
    if (instruction.kernel == nullptr) last = nullptr;
    if (instruction.kernel == nullptr) continue;
    const std::optional<int> buffer = instruction.kernel->traits().fetched_buffer;
    if (!buffer) continue;
    const int32_t entry = instruction.addresses[*buffer].entry;
    if (last != nullptr && &instruction - last <= kFurthestFetch && entry != Address::kArena &&
        entry < first_output)
      last->to_next_fetcher = static_cast<int32_t>(&instruction - last);
    last = &instruction;
  }
}

void Executable::FindCommonOutputs() {
  if (devices_.size() < 2 || devices_.size() != seats_.size()) return;
  const auto first = Address::kFirstParameter + std::ssize(plan_->parameters);
  std::vector<int> touches(outputs_.size());
  for (const Address& address : addresses_) {
    if (address.entry >= first) ++touches[address.entry - first];
  }
  for (const Meeting& meeting : meetings_) {
    const CollectiveStep& step = *meeting.collective;
    if (step.groups.size() != 1 ||
        (step.collective != Collective::kAllReduce && step.collective != Collective::kAllGather))
      continue;
    for (const CollectiveStep::Part& part : step.parts) {
      if (part.output.space != Slot::Space::kOutput) continue;
      Output& output = outputs_[part.output.index];
      output.is_common = touches[part.output.index] == 1 && output.bytes >= kLeastCommonBytes;
    }
  }
}

const std::shared_ptr<const Legend>& Executable::legend() const {
  std::call_once(legend_made_, [this] { legend_ = std::make_shared<Legend>(LegendOf(*this)); });
  return legend_;
}

absl::Status Executable::AddOutputs(const std::vector<MemoryKind>& kinds) {
  for (size_t i = 0; i < kinds.size(); ++i) {
    outputs_.push_back({plan_->outputs[i].bytes(), kinds[i]});
  }
  for (int32_t i = 0; i < std::ssize(plan_->parameters); ++i) {
    const Parameter& parameter = plan_->parameters[i];
    if (!parameter.donated_to) continue;
    const int32_t to = *parameter.donated_to;
    if (to < 0 || to >= std::ssize(outputs_) || outputs_[to].donor ||
        outputs_[to].bytes != parameter.type.bytes()) {
      return Internal("parameter ", i, " of ", plan_->name, " cannot be donated to output ", to);
    }
    outputs_[to].donor = i;
    // When the memory is handed over, both have one address and the copy does nothing.
    const std::array slots = {Slot{Slot::Space::kParameter, i}, Slot{Slot::Space::kOutput, to}};
    KEEL_RETURN_IF_ERROR(
        AddInstruction({.kind = Kind::kCopy, .number = outputs_[to].bytes}, slots));
  }
  return absl::OkStatus();
}

absl::Status Executable::AddInstruction(Instruction instruction, std::span<const Slot> slots) {
  for (const Slot& slot : slots) {
    KEEL_ASSIGN(const Address address, Resolve(slot));
    addresses_.push_back(address);
  }
  instruction.address_count = static_cast<int32_t>(slots.size());
  most_addresses_ = std::max(most_addresses_, instruction.address_count);
  instructions_.push_back(instruction);
  return absl::OkStatus();
}

absl::Status Executable::AddStep(const Step& step) {
  const auto is_step = [&](int32_t target) {
    return target >= 0 && target <= std::ssize(plan_->steps);
  };
  if (const auto* call = std::get_if<KernelStep>(&step.action)) {
    const Kernel::Traits& traits = call->kernel->traits();
    KEEL_CHECK(traits.scratch_bytes <= kMaxScratchBytes);
    scratch_bytes_ = std::max(scratch_bytes_, traits.scratch_bytes);
    calls_host_ |= traits.blocking;
    has_foreign_code_on_pool_ |= traits.foreign && !traits.blocking;
    return AddInstruction({.kind = KindOf(traits), .kernel = call->kernel.get(), .step = &step},
                          call->buffers);
  }
  if (const auto* loop = std::get_if<NativeLoopStep>(&step.action)) {
    KEEL_CHECK(loop->parts.scratch_bytes <= kMaxScratchBytes);
    scratch_bytes_ = std::max(scratch_bytes_, loop->parts.scratch_bytes);
    return AddInstruction({.kind = Kind::kNativeLoop, .step = &step}, loop->buffers);
  }
  if (const auto* copy = std::get_if<CopyStep>(&step.action)) {
    return AddInstruction({.kind = Kind::kCopy, .number = copy->bytes, .step = &step},
                          std::array{copy->source, copy->target});
  }
  if (const auto* jump = std::get_if<JumpStep>(&step.action)) {
    KEEL_CHECK(is_step(jump->target));
    return AddInstruction(
        {.kind = Kind::kJump, .number = first_step_ + jump->target, .step = &step}, {});
  }
  if (const auto* branch = std::get_if<BranchStep>(&step.action)) {
    KEEL_CHECK(!branch->targets.empty() && std::ranges::all_of(branch->targets, is_step));
    return AddInstruction({.kind = Kind::kBranch, .step = &step}, std::array{branch->selector});
  }
  return AddCollective(step, std::get<CollectiveStep>(step.action));
}

absl::Status Executable::AddCollective(const Step& step, const CollectiveStep& collective) {
  KEEL_ASSIGN(Meeting meeting, MeetingFor(step, collective, seats_));
  const bool crosses = std::ranges::all_of(
      meeting.group_of, [&](int32_t group) { return meeting.CrossingOf(group) != nullptr; });
  meetings_.push_back(std::move(meeting));
  std::vector<Slot> slots;
  for (const CollectiveStep::Part& part : collective.parts) {
    slots.insert(slots.end(), {part.input, part.output});
  }
  return AddInstruction({.kind = Kind::kCollective,
                         .steps_beside = crosses ? collective.steps_beside : 0,
                         .number = std::ssize(meetings_) - 1,
                         .step = &step},
                        slots);
}

absl::StatusOr<Address> Executable::Resolve(const Slot& slot) const {
  const auto offset = static_cast<uintptr_t>(slot.offset);
  const auto within = [&](const auto& list) {
    return slot.index >= 0 && slot.index < std::ssize(list);
  };
  const auto parameters = static_cast<int32_t>(plan_->parameters.size());
  switch (slot.space) {
    case Slot::Space::kArena:
      if (slot.offset > plan_->arena_bytes) break;
      return Address{Address::kArena, offset};
    case Slot::Space::kDeviceIndex:
      return Address{Address::kDeviceIndex, offset};
    case Slot::Space::kParameter:
      if (!within(plan_->parameters)) break;
      return Address{Address::kFirstParameter + slot.index, offset};
    case Slot::Space::kOutput:
      if (!within(plan_->outputs)) break;
      return Address{Address::kFirstParameter + parameters + slot.index, offset};
    case Slot::Space::kConstant:
      if (!within(plan_->constants)) break;
      const char* bytes = plan_->constants[slot.index].bytes().data();
      return Address{Address::kAbsolute, reinterpret_cast<uintptr_t>(bytes) + offset};
  }
  return Internal("the plan of ", plan_->name, " has a slot outside its memory");
}

}  // namespace keel::runtime
