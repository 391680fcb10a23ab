#include "runtime/memory/allocator.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "base/units.h"
#include "runtime/plan/kernel.h"

namespace keel::runtime {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

std::atomic<int64_t> machine_in_use = 0;

// There is one writer at a time.
void Raise(std::atomic<int64_t>& record, int64_t value) {
  if (value > record.load(kRelaxed)) record.store(value, kRelaxed);
}

int64_t OnMachine(const Allocator::Need& need) {
  return SaturatingAdd(need.bytes, need.machine_bytes);
}

}  // namespace

Allocation::~Allocation() {
  if (owner_ != nullptr) owner_->Free(*this);
}

std::byte* Allocation::data() const {
  alignas(kAlignment) static std::byte nothing;
  return block_.data != nullptr ? block_.data : &nothing;
}

Allocation Allocation::TakeMemory() {
  Allocation memory;
  memory.owner_ = owner_;
  memory.block_ = std::exchange(block_, {});
  return memory;
}

Allocator::Allocator(int devices, std::optional<int64_t> device_bytes, int64_t machine_bytes,
                     lifecycle::Alarm& alarm)
    : machine_bytes_(machine_bytes),
      device_bytes_(std::min(device_bytes.value_or(machine_bytes), machine_bytes)),
      ledgers_(devices),
      cache_(machine_bytes, alarm) {}

Allocator::~Allocator() { machine_in_use -= scratch_bytes_; }

void Allocator::CountScratch(int64_t bytes) {
  if (bytes > scratch_bytes_) machine_in_use += bytes - std::exchange(scratch_bytes_, bytes);
}

std::optional<Allocator::Shortage> Allocator::Check(std::span<const Need> needs) const {
  int64_t total = 0;
  for (const Need& need : needs) total = SaturatingAdd(total, OnMachine(need));
  const int64_t on_machine = machine_in_use.load();
  int64_t so_far = on_machine;
  for (const Need& need : needs) {
    if (OnMachine(need) == 0) continue;
    const int64_t in_use = ledgers_[need.device].in_use.load();
    so_far = SaturatingAdd(so_far, OnMachine(need));
    const bool over_device = SaturatingAdd(in_use, need.bytes) > device_bytes_;
    if (!over_device && so_far <= machine_bytes_) continue;

    Shortage shortage{.may_pass = FitsWhenIdle(needs)};
    shortage.message =
        Cat("Out of memory on device ", need.device, ": asked for ", FormatBytes(need.bytes),
            ", with ", FormatBytes(in_use), " in use and ", FormatBytes(device_bytes_), " allowed");
    shortage.remedy = "Free some arrays, make the tensors smaller, or raise KEEL_DEVICE_MEMORY.";
    if (!over_device || device_bytes_ == machine_bytes_) {
      absl::StrAppend(&shortage.message, ". The devices together asked for ", FormatBytes(total),
                      " and use ", FormatBytes(on_machine), " of the machine's ",
                      FormatBytes(machine_bytes_));
      shortage.remedy = "Free some arrays or make the tensors smaller.";
    }
    return shortage;
  }
  return std::nullopt;
}

bool Allocator::FitsWhenIdle(std::span<const Need> needs) const {
  int64_t on_machine = machine_in_use.load();
  for (const Ledger& ledger : ledgers_)
    on_machine -= ledger.in_use + ledger.off_device - ledger.held;
  for (const Need& need : needs) {
    if (SaturatingAdd(ledgers_[need.device].held, need.bytes_when_idle) > device_bytes_) {
      return false;
    }
    on_machine = SaturatingAdd(on_machine, SaturatingAdd(need.bytes_when_idle, need.machine_bytes));
  }
  return on_machine <= machine_bytes_;
}

absl::StatusOr<Allocation> Allocator::Allocate(int device, int64_t bytes, bool on_device) {
  if (bytes == 0) return Allocation();
  const Block block = cache_.Take(bytes);
  if (block.data == nullptr) {
    return ResourceExhausted("Out of memory on device ", device, ": the system refused ",
                             FormatBytes(bytes), ", with ", FormatBytes(ledgers_[device].in_use),
                             " in use and ", FormatBytes(device_bytes_),
                             " allowed. Check the process's limits (ulimit -v).");
  }
  Allocation allocation = Charge(device, bytes, on_device);
  allocation.block_ = block;
  return allocation;
}

Allocation Allocator::Charge(int device, int64_t bytes, bool on_device) {
  Ledger& ledger = ledgers_[device];
  machine_in_use += bytes;
  if (on_device) {
    Raise(ledger.peak, ledger.in_use += bytes);
  } else {
    ledger.off_device += bytes;
  }
  Raise(ledger.largest, bytes);
  Raise(ledger.allocations, ledger.allocations.load(kRelaxed) + 1);
  Allocation allocation;
  allocation.owner_ = this;
  allocation.device_ = device;
  allocation.bytes_ = bytes;
  allocation.on_device_ = on_device;
  return allocation;
}

MemoryStats Allocator::Stats(int device) const {
  const Ledger& ledger = ledgers_[device];
  const int64_t in_use = ledger.in_use;
  return {device_bytes_, in_use, std::max(in_use, ledger.peak.load()), ledger.allocations,
          ledger.largest};
}

void Allocator::ClearStats(int device) {
  Ledger& ledger = ledgers_[device];
  ledger.peak = ledger.in_use.load();
  ledger.allocations = 0;
  ledger.largest = 0;
}

void Allocator::Free(const Allocation& allocation) {
  // In a forked child the cache may have been in the middle of a change.
  if (!birth_.inherited()) cache_.Give(allocation.block_);
  Ledger& ledger = ledgers_[allocation.device_];
  (allocation.on_device_ ? ledger.in_use : ledger.off_device) -= allocation.bytes_;
  machine_in_use -= allocation.bytes_;
}

}  // namespace keel::runtime
