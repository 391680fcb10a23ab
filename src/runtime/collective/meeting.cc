#include "runtime/collective/meeting.h"

#include <algorithm>
#include <numeric>

#include "base/status.h"

namespace keel::runtime {
namespace {

using Groups = std::vector<std::vector<int32_t>>;

// Only devices that are linked by a chain of pairs have to meet.
Groups ConnectedGroups(const Groups& pairs, int devices) {
  std::vector<int32_t> leader(devices);
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](int32_t device) {
    while (leader[device] != device) device = leader[device] = leader[leader[device]];
    return device;
  };
  for (const auto& pair : pairs) leader[find(pair[0])] = find(pair[1]);
  Groups groups(devices);
  for (int32_t device = 0; device < devices; ++device) groups[find(device)].push_back(device);
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  return groups;
}

// As if all devices were in this process.
absl::StatusOr<Meeting> WholeMeeting(const Step& step, const CollectiveStep& op, int devices) {
  const auto malformed = [&] {
    return Internal("the groups of ", step.name, " do not fit ", devices, " devices");
  };
  const bool is_permute = op.collective == Collective::kPermute;
  Meeting meeting{&step, &op};
  meeting.group_of.assign(devices, kNobody);
  meeting.source_of.assign(devices, kNobody);
  for (const auto& group : op.groups) {
    const size_t size = is_permute ? 2 : op.groups[0].size();
    if (group.empty() || (group.size() != size && op.collective != Collective::kAllReduce &&
                          op.collective != Collective::kBroadcast))
      return malformed();
    for (const int32_t device : group) {
      if (device < 0 || device >= devices) return malformed();
      if (!is_permute) meeting.source_of[device] = group[0];
    }
    if (is_permute) meeting.source_of[group[1]] = group[0];
  }
  meeting.groups = is_permute ? ConnectedGroups(op.groups, devices) : op.groups;
  for (int32_t device = 0; device < devices && !is_permute; ++device) {
    if (meeting.source_of[device] != kNobody) continue;
    if (op.collective != Collective::kBroadcast) return malformed();
    meeting.groups.push_back({device});
  }
  for (size_t group = 0; group < meeting.groups.size(); ++group) {
    for (const int32_t device : meeting.groups[group]) {
      if (meeting.group_of[device] != kNobody) return malformed();
      meeting.group_of[device] = static_cast<int32_t>(group);
    }
  }
  return meeting;
}

Crossing CrossingFor(const std::vector<int32_t>& group, const Meeting& whole,
                     std::span<const Seat> seats) {
  Crossing crossing;
  for (const int32_t index : group) {
    const auto source = std::ranges::find(group, whole.source_of[index]);
    crossing.members.push_back(
        {index, seats[index],
         source == group.end() ? kNobody : static_cast<int32_t>(source - group.begin())});
    crossing.processes.push_back(seats[index].process);
    if (seats[index].place != kNobody) crossing.own_process = seats[index].process;
  }
  std::ranges::sort(crossing.processes);
  const auto repeated = std::ranges::unique(crossing.processes);
  crossing.processes.erase(repeated.begin(), repeated.end());
  return crossing;
}

}  // namespace

absl::StatusOr<Meeting> MeetingFor(const Step& step, const CollectiveStep& collective,
                                   std::span<const Seat> seats) {
  KEEL_ASSIGN(Meeting whole, WholeMeeting(step, collective, static_cast<int>(seats.size())));
  if (std::ranges::count(seats, kNobody, &Seat::place) == 0) return whole;

  Meeting here{&step, &collective};
  for (size_t index = 0; index < seats.size(); ++index) {
    if (seats[index].place == kNobody) continue;
    const int32_t source = whole.source_of[index];
    here.group_of.push_back(whole.group_of[index]);
    here.source_of.push_back(source == kNobody ? kNobody : seats[source].place);
  }
  for (const std::vector<int32_t>& group : whole.groups) {
    std::vector<int32_t>& places = here.groups.emplace_back();
    for (const int32_t index : group) {
      if (seats[index].place != kNobody) places.push_back(seats[index].place);
    }
    const bool crosses = !places.empty() && places.size() < group.size();
    here.crossings.push_back(crosses ? CrossingFor(group, whole, seats) : Crossing{});
  }
  return here;
}

}  // namespace keel::runtime
