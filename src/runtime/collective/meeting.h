// Who meets whom at a collective.
//
// A device's place is its position among the executable's devices in this process. In a job of one
// process, that is its index in the program.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/plan/plan.h"

namespace keel::runtime {

inline constexpr int32_t kNobody = -1;

// Where one of the program's devices is.
struct Seat {
  int process = 0;
  int32_t place = kNobody;  // kNobody in another process.
};

// A group that has members in other processes.
struct Crossing {
  struct Member {
    int32_t index = 0;  // In the program.
    Seat seat;
    int32_t source = kNobody;  // For a permute or a broadcast: a position among the members.
  };
  std::vector<Member> members;  // In the group's order.
  std::vector<int> processes;   // Ascending, with this one.
  int own_process = 0;
};

// Every device is in one group, if only on its own. All numbers here are places.
struct Meeting {
  const Step* step = nullptr;
  const CollectiveStep* collective = nullptr;
  std::vector<std::vector<int32_t>> groups;  // The members in this process: maybe none.
  std::vector<int32_t> group_of;
  std::vector<int32_t> source_of;   // For a permute or a broadcast within this process.
  std::vector<Crossing> crossings;  // By group, or none.

  // Null for a group that lies wholly in one process.
  const Crossing* CrossingOf(int32_t group) const {
    return crossings.empty() || crossings[group].members.empty() ? nullptr : &crossings[group];
  }
};

// `seats` has an entry for each of the program's devices.
absl::StatusOr<Meeting> MeetingFor(const Step& step, const CollectiveStep& collective,
                                   std::span<const Seat> seats);

}  // namespace keel::runtime
