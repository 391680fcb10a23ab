// What the routines have in common: kernels made from functions, and ranges of work.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "base/arithmetic.h"
#include "base/cores.h"
#include "base/cost_model.h"
#include "runtime/plan/kernel.h"

namespace keel::library {

using Phase = std::shared_ptr<const runtime::Kernel>;
using runtime::FirstRead;
using runtime::KernelCall;

// `run(call, chunk)` cannot fail. With a fetched buffer, `run` also has a `FirstReadOf`.
template <typename Function>
Phase MakePhase(const runtime::Kernel::Traits& traits, Function run) {
  class FunctionKernel final : public runtime::Kernel {
   public:
    FunctionKernel(const Traits& traits, Function run) : Kernel(traits), run_(std::move(run)) {}
    absl::Status Run(const KernelCall& call, int64_t chunk) const override {
      run_(call, chunk);
      return absl::OkStatus();
    }
    FirstRead FirstReadOf(const void* buffer, int64_t chunk) const override {
      if constexpr (requires { &Function::FirstReadOf; }) return run_.FirstReadOf(buffer, chunk);
      return {};
    }

   private:
    Function run_;
  };
  return std::make_shared<FunctionKernel>(traits, std::move(run));
}

inline bool IsCancelled(const KernelCall& call) {
  return call.cancelled->load(std::memory_order_relaxed);
}

template <typename T>
T* Buffer(const KernelCall& call, int64_t index) {
  return static_cast<T*>(call.buffers[index]);
}

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  // At most `limit` from `first` on.
  Range From(int64_t first, int64_t limit) const {
    return {first, first + std::min(limit, end - first)};
  }
};

// [0, total) in pieces of `step`, of which the last may be shorter.
struct Cut {
  int64_t total = 1;
  int64_t step = 1;

  // As few pieces as possible of at most `limit`, and of about one size.
  static Cut Evenly(int64_t total, int64_t limit) {
    return {total, CeilDiv(total, CeilDiv(total, std::max<int64_t>(limit, 1)))};
  }
  // Pieces that make good chunks, if each of the `total` items takes that long.
  static Cut IntoChunks(int64_t total, double item_nanoseconds) {
    return Evenly(total, static_cast<int64_t>(2 * cost::kRoutineChunk / item_nanoseconds));
  }

  // As that, but finer where there are many cores. Only for pieces that no sum is cut into.
  static Cut AmongCores(int64_t total, double item_nanoseconds) {
    const int64_t pieces = ChunksToShare(item_nanoseconds * static_cast<double>(total));
    return Evenly(total,
                  std::min(IntoChunks(total, item_nanoseconds).step, CeilDiv(total, pieces)));
  }

  Cut InUnits(int64_t unit) const { return {total, std::min(total, RoundUp(step, unit))}; }

  int64_t count() const { return CeilDiv(total, step); }
  Range operator[](int64_t piece) const { return Range{0, total}.From(piece * step, step); }
  // The piece that the last digit of a mixed-radix number names. Removes that digit.
  Range Take(int64_t& index) const {
    if (step >= total) return {0, total};
    const int64_t pieces = count();
    return (*this)[std::exchange(index, index / pieces) % pieces];
  }
};

inline int64_t ToNanoseconds(double estimate) {
  return static_cast<int64_t>(std::min(estimate, 1e18));
}

}  // namespace keel::library
