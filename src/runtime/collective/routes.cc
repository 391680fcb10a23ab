#include "runtime/collective/routes.h"

#include <algorithm>

namespace keel::runtime {
namespace {

using Sources = decltype(Segment::sources);
using Targets = decltype(Segment::targets);

// Adds one part of the collective to the phases. A rank is a position among the group's members.
class PartRouter {
 public:
  PartRouter(const CollectiveStep& collective, size_t part, const Crossing& crossing,
             BuffersOf buffers_of, std::vector<Phase>& phases)
      : collective_(collective),
        part_(part),
        crossing_(crossing),
        buffers_of_(buffers_of),
        phases_(phases),
        here_(RanksIn(crossing.own_process)),
        width_(ir::ByteWidth(collective.parts[part].element)),
        block_(collective.parts[part].elements * width_) {}

  void Add() {
    switch (collective_.collective) {
      case Collective::kAllReduce:
        return phases_.size() == 1 ? AllReduceWhole() : AllReduceInSlices();
      case Collective::kReduceScatter:
        return ReduceScatter();
      case Collective::kAllGather:
        return AllGather();
      case Collective::kAllToAll:
        return AllToAll();
      case Collective::kBroadcast:
      case Collective::kPermute:
        return Forward();
    }
  }

 private:
  std::vector<int64_t> RanksIn(int process) const {
    std::vector<int64_t> ranks;
    for (int64_t rank = 0; rank < std::ssize(crossing_.members); ++rank) {
      if (crossing_.members[rank].seat.process == process) ranks.push_back(rank);
    }
    return ranks;
  }

  std::byte* Address(int64_t rank, size_t side, int64_t offset) const {
    return static_cast<std::byte*>(
               buffers_of_(crossing_.members[rank].seat.place)[(2 * part_) + side]) +
           offset;
  }
  const std::byte* Input(int64_t rank, int64_t offset = 0) const {
    return Address(rank, 0, offset);
  }
  std::byte* Output(int64_t rank, int64_t offset = 0) const { return Address(rank, 1, offset); }

  Sources Inputs(int64_t offset) const {
    Sources sources;
    for (const int64_t rank : here_) sources.push_back(Input(rank, offset));
    return sources;
  }
  Targets Outputs(int64_t offset) const {
    Targets targets;
    for (const int64_t rank : here_) targets.push_back(Output(rank, offset));
    return targets;
  }

  Segment Sum(Sources sources, Targets targets, int64_t bytes) const {
    return {std::move(sources), std::move(targets), bytes,
            ArithmeticOf(collective_.reduction, collective_.parts[part_].element).accumulate};
  }

  // Adds what each peer sends to this process's own sum.
  void Collect(int64_t offset, const Targets& targets, int64_t bytes) {
    std::vector<Route>& routes = phases_[0].routes;
    for (Route& route : routes) {
      route.in.push_back(Sum(&route == &routes.front() ? Inputs(offset) : Sources{targets[0]},
                             &route == &routes.back() ? targets : Targets{targets[0]}, bytes));
    }
  }

  // For two processes. Each adds the other's sum to its own, and that commutes.
  void AllReduceWhole() {
    phases_[0].routes[0].out.push_back(Sum(Inputs(0), {}, block_));
    Collect(0, Outputs(0), block_);
  }

  // Each process adds up one slice, and then hands it to the others.
  void AllReduceInSlices() {
    const auto slice_of = [&](int process) {
      const int64_t count = std::ssize(crossing_.processes);
      const int64_t at =
          std::ranges::find(crossing_.processes, process) - crossing_.processes.begin();
      const int64_t begin = block_ / width_ * at / count * width_;
      return std::pair(begin, (block_ / width_ * (at + 1) / count * width_) - begin);
    };
    const auto [own, own_bytes] = slice_of(crossing_.own_process);
    Collect(own, Outputs(own), own_bytes);
    for (size_t i = 0; i < phases_[0].routes.size(); ++i) {
      const auto [theirs, bytes] = slice_of(phases_[0].routes[i].peer);
      phases_[0].routes[i].out.push_back(Sum(Inputs(theirs), {}, bytes));
      phases_[1].routes[i].out.push_back({{Output(here_[0], own)}, {}, own_bytes});
      phases_[1].routes[i].in.push_back({{}, Outputs(theirs), bytes});
    }
  }

  void ReduceScatter() {
    for (Route& route : phases_[0].routes) {
      for (const int64_t rank : RanksIn(route.peer)) {
        route.out.push_back(Sum(Inputs(rank * block_), {}, block_));
      }
    }
    for (const int64_t rank : here_) Collect(rank * block_, {Output(rank)}, block_);
  }

  void AllGather() {
    for (const int64_t rank : here_) {
      phases_[0].at_home.push_back({{Input(rank)}, Outputs(rank * block_), block_});
    }
    for (Route& route : phases_[0].routes) {
      for (const int64_t rank : here_) route.out.push_back({{Input(rank)}, {}, block_});
      for (const int64_t rank : RanksIn(route.peer)) {
        route.in.push_back({{}, Outputs(rank * block_), block_});
      }
    }
  }

  void AllToAll() {
    for (const int64_t from : here_) {
      for (const int64_t to : here_) {
        phases_[0].at_home.push_back(
            {{Input(from, to * block_)}, {Output(to, from * block_)}, block_});
      }
    }
    for (Route& route : phases_[0].routes) {
      const std::vector<int64_t> there = RanksIn(route.peer);
      for (const int64_t from : here_) {
        for (const int64_t to : there)
          route.out.push_back({{Input(from, to * block_)}, {}, block_});
      }
      for (const int64_t from : there) {
        for (const int64_t to : here_)
          route.in.push_back({{}, {Output(to, from * block_)}, block_});
      }
    }
  }

  void Forward() {
    const auto fed_by = [&](int64_t source) {
      Targets targets;
      for (const int64_t rank : here_) {
        if (crossing_.members[rank].source == source) targets.push_back(Output(rank));
      }
      return targets;
    };
    const auto add = [&](std::vector<Segment>& list, Sources sources, Targets targets) {
      if (!targets.empty()) list.push_back({std::move(sources), std::move(targets), block_});
    };
    if (!collective_.leaves_others_alone) add(phases_[0].at_home, {}, fed_by(kNobody));
    for (const int64_t rank : here_) add(phases_[0].at_home, {Input(rank)}, fed_by(rank));
    for (Route& route : phases_[0].routes) {
      const std::vector<int64_t> there = RanksIn(route.peer);
      for (const int64_t rank : here_) {
        const auto source = [&](int64_t other) { return crossing_.members[other].source; };
        if (std::ranges::count(there, rank, source) > 0) {
          route.out.push_back({{Input(rank)}, {}, block_});
        }
      }
      for (const int64_t rank : there) add(route.in, {}, fed_by(rank));
    }
  }

  const CollectiveStep& collective_;
  const size_t part_;
  const Crossing& crossing_;
  const BuffersOf buffers_of_;
  std::vector<Phase>& phases_;
  const std::vector<int64_t> here_;
  const int64_t width_;
  const int64_t block_;  // In bytes.
};

}  // namespace

std::vector<Phase> PlanRoutes(const CollectiveStep& collective, const Crossing& crossing,
                              BuffersOf buffers_of) {
  const bool in_slices =
      collective.collective == Collective::kAllReduce && crossing.processes.size() > 2;
  std::vector<Phase> phases(in_slices ? 2 : 1);
  for (Phase& phase : phases) {
    for (const int process : crossing.processes) {
      if (process != crossing.own_process) phase.routes.push_back({process});
    }
  }
  for (size_t part = 0; part < collective.parts.size(); ++part) {
    PartRouter(collective, part, crossing, buffers_of, phases).Add();
  }
  return phases;
}

}  // namespace keel::runtime
