#include "runtime/collective/rendezvous.h"

#include <algorithm>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace keel::runtime {
namespace {

constexpr size_t kMostDevicesListed = 32;

std::string Describe(const Meeting& meeting) {
  return Cat(meeting.step->name, ir::At(meeting.step->location));
}

std::string List(const std::vector<int>& devices) {
  const size_t listed = std::min(devices.size(), kMostDevicesListed);
  return Cat(devices.size() == 1 ? "device " : "devices ",
             absl::StrJoin(std::span(devices).first(listed), ", "),
             listed < devices.size() ? Cat(" and ", devices.size() - listed, " more") : "");
}

}  // namespace

absl::StatusOr<bool> Rendezvous::Arrive(int32_t index, const Meeting& meeting) {
  const int32_t group = meeting.group_of[index];
  auto* open = std::find_if(open_.begin(), open_.end(), [&](const Open& other) {
    return other.meeting == &meeting && other.group == group;
  });
  if (open == open_.end()) open = &open_.emplace_back(Open{&meeting, group, 0});

  if (++open->arrived == std::ssize(open->members())) {
    for (const int32_t member : open->members()) states_[member].parked_at = nullptr;
    running_ += open->arrived - 1;
    open_.erase(open);
    return true;
  }
  states_[index].parked_at = &meeting;
  if (--running_ > 0 && !WaitsInVain(index, *open)) return false;
  const absl::Cleanup unpark = [&] { states_[index].parked_at = nullptr; };
  return Stuck(*open);
}

// Whether a member of the group has finished, or waits for this device somewhere else. A longer
// circle of waits shows when the last device stops running.
bool Rendezvous::WaitsInVain(int32_t index, const Open& mine) const {
  if (finished_ == 0 && open_.size() == 1) return false;
  return std::ranges::any_of(mine.members(), [&](int32_t member) {
    const Meeting* other = states_[member].parked_at;
    return states_[member].finished || (other != nullptr && other != mine.meeting &&
                                        other->group_of[member] == other->group_of[index]);
  });
}

absl::Status Rendezvous::Finish(int32_t index) {
  states_[index].finished = true;
  ++finished_;
  --running_;
  for (const Open& open : open_) {
    if (open.meeting->group_of[index] == open.group) return Stuck(open);
  }
  return running_ == 0 && !open_.empty() ? Stuck(open_.front()) : absl::OkStatus();
}

std::vector<int32_t> Rendezvous::TakeParked() {
  std::vector<int32_t> parked;
  for (int32_t index = 0; index < std::ssize(states_); ++index) {
    if (std::exchange(states_[index].parked_at, nullptr) != nullptr) parked.push_back(index);
  }
  open_.clear();
  return parked;
}

std::string Rendezvous::Whereabouts(int32_t index) const {
  const State& state = states_[index];
  if (state.finished) return "ended without it";
  if (state.parked_at == nullptr) return "still running";
  return Cat("waiting in another collective, ", Describe(*state.parked_at));
}

absl::Status Rendezvous::Stuck(const Open& open) const {
  std::vector<int> arrived;
  std::map<std::string, std::vector<int>> missing;
  for (const int32_t member : open.members()) {
    const bool is_here = states_[member].parked_at == open.meeting;
    (is_here ? arrived : missing[Whereabouts(member)]).push_back(devices_[member]);
  }
  const auto format = [](std::string* out, const auto& entry) {
    absl::StrAppend(out, List(entry.second), " (", entry.first, ")");
  };
  return FailedPrecondition(
      "the collective ", Describe(*open.meeting), " can never complete. Arrived: ", List(arrived),
      ". Did not arrive: ", absl::StrJoin(missing, "; ", format),
      ". Every device of a group must reach the same collectives in the same order; look for a "
      "branch or a loop count that differs between devices.");
}

}  // namespace keel::runtime
