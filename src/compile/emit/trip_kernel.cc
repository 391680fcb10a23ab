#include "compile/emit/trip_kernel.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "base/status.h"
#include "lifecycle/contain.h"
#include "lifecycle/first_failure.h"

namespace keel::compile {
namespace {

using runtime::KernelCall;

// The steps' own scratch comes first, where a helper has it too.
int64_t StartOfTemporaries(const Trips& trips) {
  int64_t bytes = 0;
  for (const Trips::Step& step : trips.steps) {
    if (step.kernel) bytes = std::max(bytes, step.kernel->traits().scratch_bytes);
  }
  return RoundUp(bytes, runtime::kAlignment);
}

int64_t TripsInChunk(const Trips& trips) {
  return CeilDiv(cost::kChunk, std::max<int64_t>(trips.nanoseconds_each, 1));
}

absl::Status RunWithHelpers(const runtime::Kernel& kernel, const KernelCall& call, int64_t first) {
  lifecycle::FirstFailure failure;
  const int64_t count = kernel.traits().chunks - first;
  call.background->Share(count, [&](int64_t i) {
    if (*call.cancelled) return;
    const absl::Status status = lifecycle::Contain([&] {
      KernelCall own = call;
      own.scratch = runtime::ThreadScratch();
      return kernel.Run(own, first + i);
    });
    if (!status.ok()) failure.Record(status);
  });
  return failure.status();
}

// What is left is offered as soon as the other threads find nothing else.
absl::Status RunAllChunks(const runtime::Kernel& kernel, const KernelCall& call) {
  const runtime::Kernel::Traits& traits = kernel.traits();
  const bool may_share = !traits.ordered && call.background != nullptr;
  for (int64_t chunk = 0; chunk < traits.chunks && !*call.cancelled; ++chunk) {
    if (may_share && chunk + 1 < traits.chunks && !call.background->HasWorkToShare())
      return RunWithHelpers(kernel, call, chunk);
    KEEL_RETURN_IF_ERROR(kernel.Run(call, chunk));
  }
  return absl::OkStatus();
}

class TripKernel final : public runtime::Kernel {
 public:
  explicit TripKernel(Trips trips)
      : Kernel({.chunks = CeilDiv(trips.count, TripsInChunk(trips)),
                .scratch_bytes = StartOfTemporaries(trips) + trips.temporary_bytes,
                .nanoseconds = SaturatingMul(trips.count, trips.nanoseconds_each)}),
        trips_(std::move(trips)) {}

  absl::Status Run(const KernelCall& call, int64_t chunk) const override {
    std::byte* const temporaries = call.scratch + start_of_temporaries_;
    const int64_t first = chunk * trips_in_chunk_;
    for (const Trips::Counter& counter : trips_.counters) {
      Store(counter, first, temporaries + counter.offset);
      if (chunk == 0) Store(counter, trips_.count, call.buffers[counter.buffer]);
    }
    for (int64_t trip = first; trip < std::min(first + trips_in_chunk_, trips_.count); ++trip) {
      for (const Trips::Step& step : trips_.steps) {
        // A step that was cut short may have left indexes that nothing must use.
        if (*call.cancelled) return absl::OkStatus();
        KEEL_RETURN_IF_ERROR(RunStep(step, call, temporaries));
      }
    }
    return absl::OkStatus();
  }

 private:
  // After the last trip it may wrap.
  static void Store(const Trips::Counter& counter, uint64_t trip, void* target) {
    const uint64_t bits = counter.first + (trip * counter.step);
    std::memcpy(target, &bits, counter.bytes);
  }

  static absl::Status RunStep(const Trips::Step& step, KernelCall call, std::byte* temporaries) {
    absl::InlinedVector<void*, 16> buffers;
    for (const Trips::Place& place : step.places)
      buffers.push_back(place.is_temporary ? temporaries + place.at : call.buffers[place.at]);
    call.buffers = buffers.data();
    if (step.kernel) return RunAllChunks(*step.kernel, call);
    std::memcpy(buffers[1], buffers[0], step.copied_bytes);
    return absl::OkStatus();
  }

  const Trips trips_;
  const int64_t start_of_temporaries_ = StartOfTemporaries(trips_);
  const int64_t trips_in_chunk_ = TripsInChunk(trips_);
};

}  // namespace

std::shared_ptr<const runtime::Kernel> KernelOf(Trips trips) {
  return std::make_shared<TripKernel>(std::move(trips));
}

}  // namespace keel::compile
