#include "base/cores.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "base/cost_model.h"
#include "base/os/machine.h"

namespace keel {
namespace {

// Counting reads a dozen files, which takes longer than compiling a small program.
std::atomic<int> first_count = 0;

}  // namespace

std::optional<int> SimulatedCores() {
  static const int cores = [] {
    const char* text = std::getenv("KEEL_SIMULATED_CORES");
    int count = 0;
    return text != nullptr && absl::SimpleAtoi(text, &count) ? count : 0;
  }();
  return cores > 0 ? std::optional(cores) : std::nullopt;
}

int CountCpus() {
  const int cpus = UsableCpus();
  int none = 0;
  first_count.compare_exchange_strong(none, cpus);
  return cpus;
}

int PlannedCores() {
  if (first_count == 0) CountCpus();
  return SimulatedCores().value_or(first_count);
}

int ChunksToShare(double nanoseconds) {
  if (PlannedCores() <= 2 || nanoseconds < 2 * cost::kShare) return 1;
  // A further core pays while it takes more off each chunk than it adds.
  return static_cast<int>(
      std::min<double>(std::sqrt(nanoseconds / cost::kFurtherHelper), PlannedCores()));
}

}  // namespace keel
