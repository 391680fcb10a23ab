// The kernel whose chunks are whole trips of a loop. Once no trip is left to start, the threads
// that are free help with the steps of those that still run.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/plan/kernel.h"

namespace keel::compile {

struct Trips {
  struct Place {
    bool is_temporary = false;
    int64_t at = 0;  // An offset among the trip's temporaries, or else one of the kernel's buffers.
  };
  struct Step {
    std::shared_ptr<const runtime::Kernel> kernel;  // Null for a copy.
    std::vector<Place> places;
    int64_t copied_bytes = 0;
  };
  struct Counter {
    int64_t offset = 0;  // Among the temporaries.
    int64_t buffer = 0;  // For its value after the loop.
    int64_t bytes = 0;
    int64_t first = 0;
    int64_t step = 0;
  };

  int64_t count = 0;
  int64_t nanoseconds_each = 0;
  int64_t temporary_bytes = 0;
  std::vector<Step> steps;
  std::vector<Counter> counters;
};

std::shared_ptr<const runtime::Kernel> KernelOf(Trips trips);

}  // namespace keel::compile
