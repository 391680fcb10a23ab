// The memory budgets: one for each device, and one for the machine that all clients in the process
// share. Budgets count the bytes asked for, so a user can add them up.
//
// CountScratch, Check, Allocate and Charge must be serialised by the caller, so that room that was
// found is still there. Memory may be freed on any thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cost_model.h"
#include "lifecycle/fork.h"
#include "runtime/memory/block_cache.h"

namespace keel::runtime {

class Allocator;

// Bytes charged to a device, with or without memory behind them.
class Allocation {
 public:
  Allocation() = default;
  Allocation(Allocation&& other) noexcept { Swap(other); }
  Allocation& operator=(Allocation other) noexcept {
    Swap(other);
    return *this;
  }
  ~Allocation();

  // Never null, even for no bytes.
  std::byte* data() const;
  // Gives its place in the device's budget to as many bytes that only the machine's counts so far.
  void PassDeviceChargeTo(Allocation& heir) { std::swap(on_device_, heir.on_device_); }
  // Takes the memory away, and leaves the charge.
  Allocation TakeMemory();

  // The end of a large block, where the system may have yet to make the pages. Usually empty.
  std::span<std::byte> unbacked() const {
    if (bytes_ - block_.backed_bytes < cost::kWorthBackingBytes) return {};
    return {block_.data + block_.backed_bytes, block_.data + bytes_};
  }
  void MarkBacked() { block_.backed_bytes = bytes_; }

 private:
  friend class Allocator;
  void Swap(Allocation& other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(device_, other.device_);
    std::swap(bytes_, other.bytes_);
    std::swap(on_device_, other.on_device_);
    std::swap(block_, other.block_);
  }

  Allocator* owner_ = nullptr;
  int device_ = 0;
  int64_t bytes_ = 0;
  bool on_device_ = true;
  Block block_;
};

struct MemoryStats {
  int64_t limit_bytes = 0;
  int64_t bytes_in_use = 0;
  int64_t peak_bytes = 0;
  int64_t allocations = 0;
  int64_t largest_allocation_bytes = 0;
};

class Allocator {
 public:
  struct Need {
    int device = 0;
    int64_t bytes = 0;
    int64_t bytes_when_idle = 0;  // Less if a donated buffer is still being read.
    int64_t machine_bytes = 0;    // Further bytes, which only the machine's budget counts.
  };
  struct Shortage {
    std::string message;  // The device and the numbers.
    std::string_view remedy;
    bool may_pass = false;  // There would be room if the launches in flight had ended.
  };

  Allocator(int devices, std::optional<int64_t> device_bytes, int64_t machine_bytes,
            lifecycle::Alarm& alarm);

  ~Allocator();

  // Counts the scratch of all threads against the machine's budget. They keep the most that they
  // have used, whichever device it was for.
  void CountScratch(int64_t bytes);

  std::optional<Shortage> Check(std::span<const Need> needs) const;
  // After Check. Fails only if the system refuses.
  absl::StatusOr<Allocation> Allocate(int device, int64_t bytes, bool on_device = true);
  // After Check, for memory that belongs to someone else.
  Allocation Charge(int device, int64_t bytes, bool on_device = true);

  // Counts the bytes that the user's buffers hold, which no launch frees by ending.
  void CountHeld(int device, int64_t bytes) { ledgers_[device].held += bytes; }
  MemoryStats Stats(int device) const;
  // The peak starts again from what is in use.
  void ClearStats(int device);
  int64_t machine_bytes() const { return machine_bytes_; }
  BlockCache& cache() { return cache_; }

 private:
  friend class Allocation;
  struct alignas(64) Ledger {
    std::atomic<int64_t> in_use = 0;
    std::atomic<int64_t> off_device = 0;  // In use besides, until a launch ends.
    std::atomic<int64_t> held = 0;
    std::atomic<int64_t> peak = 0;
    std::atomic<int64_t> allocations = 0;
    std::atomic<int64_t> largest = 0;
  };

  bool FitsWhenIdle(std::span<const Need> needs) const;
  void Free(const Allocation& allocation);

  const lifecycle::Birth birth_;
  const int64_t machine_bytes_;
  const int64_t device_bytes_;
  int64_t scratch_bytes_ = 0;
  std::vector<Ledger> ledgers_;
  BlockCache cache_;
};

}  // namespace keel::runtime
