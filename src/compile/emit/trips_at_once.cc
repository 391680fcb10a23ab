#include "compile/emit/trips_at_once.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <tuple>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "base/cores.h"
#include "base/cost_model.h"
#include "base/status.h"
#include "compile/emit/duration.h"
#include "compile/emit/extents.h"
#include "compile/emit/trip_kernel.h"

namespace keel::compile {
namespace {

constexpr size_t kMostStepsInName = 3;
// Bounds the time to compile, which grows with the square.
constexpr size_t kMostStepsInTrip = 512;

// "while(dot_general, add+tanh)": the steps that take longest, in their order.
std::string NameOfTrips(const Task& loop, std::span<const runtime::Step> body) {
  const auto nanoseconds = [](const runtime::Step* step) {
    const auto* work = std::get_if<runtime::KernelStep>(&step->action);
    return work != nullptr ? work->kernel->traits().nanoseconds : 0;
  };
  std::vector<const runtime::Step*> longest;
  for (const runtime::Step& step : body) longest.push_back(&step);
  std::ranges::sort(longest, {},
                    [&](const auto* step) { return std::pair(-nanoseconds(step), step); });
  longest.resize(std::min(longest.size(), kMostStepsInName));
  std::ranges::sort(longest);
  std::vector<std::string> names;
  std::ranges::transform(longest, std::back_inserter(names), &runtime::Step::name);
  return Cat(loop.name, "(", absl::StrJoin(names, ", "), ")");
}

// Each core reads all that the trips have in common, where otherwise it keeps its share of it.
bool IsWorthACore(const Duration& trip, int64_t trips, int64_t common_bytes) {
  // A long trip has enough for all cores in each of its steps.
  const int64_t longest = trips < PlannedCores() ? cost::kLongestChunk : cost::kLongestTile;
  const double reading = static_cast<double>(common_bytes) * cost::kPackFarByte;
  return trip.is_bounded && trip.nanoseconds <= longest &&
         (common_bytes <= cost::kCacheBytes ||
          2 * reading <= static_cast<double>(trip.nanoseconds));
}

// None for a step that is neither a kernel nor a copy.
std::optional<std::vector<runtime::Slot>> SlotsOfStep(const runtime::Step& step) {
  if (const auto* work = std::get_if<runtime::KernelStep>(&step.action)) return work->buffers;
  const auto* copy = std::get_if<runtime::CopyStep>(&step.action);
  return copy != nullptr ? std::optional(std::vector{copy->source, copy->target}) : std::nullopt;
}

bool Holds(const Extent& extent, const runtime::Slot& slot) {
  return extent.Overlaps({slot, slot.offset + 1});
}

// Adds the memory of a trip's temporaries and counters. Returns false if the tasks write anything
// else but their parts of the arrays.
bool FindPrivate(const Tasks& tasks, const Task& loop, const Flow& flow, const MemoryPlan& memory,
                 Extents& found) {
  const auto leader_of = [&](TensorId tensor) { return memory.Leader(tensor); };
  for (const Task& task : tasks) {
    for (const Tasks& region : task.regions) {
      if (!FindPrivate(region, loop, flow, memory, found)) return false;
    }
    const bool is_copy = task.kind == Task::Kind::kCopy;
    if (task.kind == Task::Kind::kMark || (is_copy && !memory.Moves(task))) continue;
    for (const Touch& touch : task.touches) {
      const TensorId leader = leader_of(touch.tensor);
      const size_t member =
          std::ranges::find(loop.carried, leader, leader_of) - loop.carried.begin();
      const bool is_state = member < loop.carried.size();
      const bool is_array = is_state && !loop.independent->IsCounter(member);
      if (is_array && is_copy) return false;
      if (is_array || !touch.writes) continue;
      if (!is_state && memory.IsAliveAt(leader, loop)) return false;
      const runtime::Slot start = memory.SlotOf({leader});
      found.push_back({start, start.offset + flow.tensors[touch.tensor].bytes});
    }
  }
  return true;
}

// Lays extents of the plan end to end. Those that share memory there do so here too.
class Compacted {
 public:
  explicit Compacted(Extents extents) {
    std::ranges::sort(extents, {}, [](const Extent& it) {
      return std::tuple(it.start.space, it.start.index, it.start.offset);
    });
    for (const Extent& next : extents) {
      if (runs_.empty() || !runs_.back().first.Overlaps(next))
        runs_.emplace_back(next, RoundUp(bytes_, runtime::kAlignment));
      auto& [run, offset] = runs_.back();
      run.end = std::max(run.end, next.end);
      bytes_ = offset + run.bytes();
    }
  }

  int64_t bytes() const { return bytes_; }

  std::optional<int64_t> OffsetOf(const runtime::Slot& slot) const {
    for (const auto& [run, offset] : runs_) {
      if (Holds(run, slot)) return offset + slot.offset - run.start.offset;
    }
    return std::nullopt;
  }

 private:
  std::vector<std::pair<Extent, int64_t>> runs_;
  int64_t bytes_ = 0;
};

// The kernel's buffers, as its steps ask for them.
class Places {
 public:
  explicit Places(Extents temporaries) : temporaries_(std::move(temporaries)) {}

  int64_t temporary_bytes() const { return temporaries_.bytes(); }
  const std::vector<runtime::Slot>& shared() const { return shared_; }

  int64_t Share(const runtime::Slot& slot) {
    shared_.push_back(slot);
    return std::ssize(shared_) - 1;
  }

  Trips::Place Of(const runtime::Slot& slot) {
    const std::optional<int64_t> offset = temporaries_.OffsetOf(slot);
    return {offset.has_value(), offset ? *offset : Share(slot)};
  }

 private:
  const Compacted temporaries_;
  std::vector<runtime::Slot> shared_;
};

}  // namespace

std::optional<runtime::Step> TripsAtOnce(const Task& loop, std::span<const runtime::Step> body,
                                         const Flow& flow, const MemoryPlan& memory,
                                         int64_t spare_bytes) {
  if (!loop.independent || !loop.trip_count || body.size() > kMostStepsInTrip) return std::nullopt;
  const Duration trip = DurationOf(loop.regions[1], flow, memory);
  Extents temporaries;
  if (!IsWorthACore(trip, *loop.trip_count, loop.independent->common_bytes) ||
      !FindPrivate(loop.regions[1], loop, flow, memory, temporaries))
    return std::nullopt;
  std::vector<std::vector<runtime::Slot>> slots;
  for (const runtime::Step& step : body) {
    std::optional<std::vector<runtime::Slot>> own = SlotsOfStep(step);
    if (!own) return std::nullopt;
    slots.push_back(*std::move(own));
  }
  // An inner loop of this kind has taken its own.
  std::erase_if(temporaries, [&](const Extent& extent) {
    return std::ranges::none_of(slots, [&](const auto& of_step) {
      return std::ranges::any_of(of_step, std::bind_front(Holds, extent));
    });
  });

  Places places(std::move(temporaries));
  Trips trips = {*loop.trip_count, trip.nanoseconds, places.temporary_bytes()};
  for (size_t i = 0; i < body.size(); ++i) {
    Trips::Step& step = trips.steps.emplace_back();
    for (const runtime::Slot& slot : slots[i]) step.places.push_back(places.Of(slot));
    if (const auto* work = std::get_if<runtime::KernelStep>(&body[i].action))
      step.kernel = work->kernel;
    if (const auto* copy = std::get_if<runtime::CopyStep>(&body[i].action))
      step.copied_bytes = copy->bytes;
  }
  for (const IndependentTrips::Counter& counter : loop.independent->counters) {
    const TensorId tensor = loop.carried[counter.member];
    const runtime::Slot slot = memory.SlotOf({tensor});
    const Trips::Place own = places.Of(slot);
    KEEL_CHECK(own.is_temporary);
    trips.counters.push_back(
        {own.at, places.Share(slot), flow.tensors[tensor].bytes, counter.first, counter.step});
  }
  std::shared_ptr<const runtime::Kernel> kernel = KernelOf(std::move(trips));
  if (kernel->traits().scratch_bytes > runtime::kMaxScratchBytes ||
      places.temporary_bytes() > spare_bytes / PlannedCores())
    return std::nullopt;
  return runtime::Step{runtime::KernelStep{std::move(kernel), places.shared()},
                       NameOfTrips(loop, body), loop.location};
}

}  // namespace keel::compile
