// A plan made ready to run on some devices of an engine: checked, with its slots turned into
// entries of one table of addresses. Immutable, but for the gangs that are still assembling.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/units.h"
#include "runtime/collective/meeting.h"
#include "runtime/memory/buffer.h"
#include "runtime/plan/plan.h"

namespace keel::runtime {

class Launch;
struct Legend;

// An offset from an entry of a run's table, which holds the fixed entries below, then the
// parameters, then the outputs.
struct Address {
  enum Entry : uint8_t { kAbsolute, kArena, kDeviceIndex, kFirstParameter };
  int32_t entry = kAbsolute;
  uintptr_t offset = 0;
};

inline constexpr int64_t kCopyChunkBytes = 256 * kKiB;

struct Instruction {
  enum class Kind : uint8_t {
    kSmallKernel,  // One chunk, no scratch, soon over.
    kKernel,
    kHostKernel,
    kNativeLoop,
    kCopy,
    kJump,
    kBranch,
    kCollective,
    kEnd,
  };
  Kind kind = Kind::kEnd;
  bool may_overlap = false;  // It is soon over, and needs nothing but a thread.
  bool is_passed = false;    // Some later one may start before it has ended.
  int32_t address_count = 0;
  int32_t steps_beside = 0;     // Of a collective whose groups here all span processes.
  int32_t to_next_fetcher = 0;  // How many steps on is the one whose first reads it fetches, or 0.
  const Address* addresses = nullptr;
  int64_t number = 0;  // A copy's bytes, a jump's target, or the index of a collective's meeting.
  const Kernel* kernel = nullptr;
  const Step* step = nullptr;  // Null for the copy of a donated parameter.
};

// The launches of an executable that its devices join one call at a time.
struct Gangs {
  struct Gang {
    std::shared_ptr<Launch> launch;
    std::vector<bool> called;  // By place.
  };
  std::mutex mutex;  // Guards `open`.
  std::deque<Gang> open;
};

class Executable {
 public:
  enum class Purpose : uint8_t { kProgram, kTransfer };

  // `devices` has the id at each device index; `output_kinds` may be empty for the default.
  static absl::StatusOr<std::shared_ptr<Executable>> Make(Engine& engine,
                                                          std::shared_ptr<const Plan> plan,
                                                          const std::vector<int>& devices,
                                                          std::vector<MemoryKind> output_kinds = {},
                                                          Purpose purpose = Purpose::kProgram);

  Engine& engine() const { return engine_; }
  const Plan& plan() const { return *plan_; }
  // The ids of those in this process, by place.
  const std::vector<int>& devices() const { return devices_; }
  uint32_t IndexInProgram(size_t place) const { return indexes_[place]; }
  // The other processes, if a collective spans several.
  const std::vector<int>& peers() const { return peers_; }
  bool is_transfer() const { return purpose_ == Purpose::kTransfer; }

  const std::vector<Instruction>& instructions() const { return instructions_; }
  // Where the plan's first step is. Before it come the copies of donated parameters.
  int32_t first_step() const { return first_step_; }
  const Meeting& meeting(const Instruction& collective) const {
    return meetings_[collective.number];
  }
  const std::vector<Meeting>& meetings() const { return meetings_; }
  // The most that a kernel asks of each thread.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  int32_t most_addresses() const { return most_addresses_; }

  struct Output {
    int64_t bytes = 0;
    MemoryKind kind = MemoryKind::kDevice;
    std::optional<int> donor;
    // One collective writes the same to it on all devices, and no other step touches it. The
    // devices can then have one copy.
    bool is_common = false;
  };
  const std::vector<Output>& outputs() const { return outputs_; }
  bool has_donations() const { return first_step_ > 0; }
  bool has_collectives() const { return !meetings_.empty(); }
  bool calls_host() const { return calls_host_; }
  bool has_foreign_code_on_pool() const { return has_foreign_code_on_pool_; }

  Gangs& gangs() { return *gangs_; }
  // Made when a profiler first asks.
  const std::shared_ptr<const Legend>& legend() const;

 private:
  Executable(Engine& engine, std::shared_ptr<const Plan> plan, Purpose purpose);

  void SeatDevices(const std::vector<int>& devices);
  void FindPeers();
  void FindOverlaps();
  void FindFetchers();
  void FindCommonOutputs();
  absl::Status AddOutputs(const std::vector<MemoryKind>& kinds);
  absl::Status AddInstruction(Instruction instruction, std::span<const Slot> slots);
  absl::Status AddStep(const Step& step);
  absl::Status AddCollective(const Step& step, const CollectiveStep& collective);
  absl::StatusOr<Address> Resolve(const Slot& slot) const;

  Engine& engine_;
  const std::shared_ptr<const Plan> plan_;
  const Purpose purpose_;
  std::vector<Seat> seats_;
  std::vector<int> devices_;
  std::vector<uint32_t> indexes_;
  std::vector<int> peers_;
  std::vector<Output> outputs_;
  std::vector<Instruction> instructions_;
  std::vector<Address> addresses_;
  std::vector<Meeting> meetings_;
  int64_t scratch_bytes_ = 0;
  int32_t first_step_ = 0;
  int32_t most_addresses_ = 0;
  bool calls_host_ = false;
  bool has_foreign_code_on_pool_ = false;
  std::unique_ptr<Gangs> gangs_;  // Only with collectives.
  mutable std::once_flag legend_made_;
  mutable std::shared_ptr<const Legend> legend_;
};

}  // namespace keel::runtime
