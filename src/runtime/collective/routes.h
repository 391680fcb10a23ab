// A collective that spans processes, as what this process sends to each peer and does with what it
// gets. Members in one process are combined before anything is sent, and a result crosses once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/collective/collectives.h"
#include "runtime/collective/meeting.h"
#include "runtime/collective/reduction.h"

namespace keel::runtime {

// Some bytes, which are those of the sources combined in order, or zeros without any source. On
// the way out the message is the only target. On the way in it is the last source.
struct Segment {
  absl::InlinedVector<const std::byte*, 4> sources;  // The first may be the first target.
  absl::InlinedVector<std::byte*, 4> targets;
  int64_t bytes = 0;
  Accumulate accumulate = nullptr;
};

// The peer's lists have the same sizes, the other way round.
struct Route {
  int peer = 0;
  std::vector<Segment> out;
  std::vector<Segment> in;
};

// Routes that write the same targets have segments of the same sizes, and go in their order.
struct Phase {
  std::vector<Route> routes;
  std::vector<Segment> at_home;
};

std::vector<Phase> PlanRoutes(const CollectiveStep& collective, const Crossing& crossing,
                              BuffersOf buffers_of);

}  // namespace keel::runtime
