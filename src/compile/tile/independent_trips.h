// Finds the loops whose trips need nothing of each other, as those of a map or of most strips.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace keel::compile {

// Each member of the state is a counter, or an array of which each trip overwrites a part of its
// own and reads nothing.
struct IndependentTrips {
  struct Counter {
    size_t member = 0;
    int64_t first = 0;
    int64_t step = 0;
  };

  // None also for a loop with effects, with fewer than two trips, or with an unknown number.
  static std::optional<IndependentTrips> Of(const ir::Op& loop);

  bool IsCounter(size_t member) const {
    return std::ranges::count(counters, member, &Counter::member) > 0;
  }

  std::vector<Counter> counters;
  int64_t common_bytes = 0;  // What every trip reads whole.
};

}  // namespace keel::compile
