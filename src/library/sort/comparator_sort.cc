// A merge sort that calls the program's comparator. Every merge moves each position exactly once
// whatever the comparator answers, so one that is no order still gives a permutation.
#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/cost_model.h"
#include "library/phase.h"
#include "library/sort/sort.h"

namespace keel::library {
namespace {

constexpr int64_t kBlockLength = 1024;

struct ComparatorSortShape {
  int64_t rows;
  int64_t length;
  std::vector<int> element_bytes;
  Phase less;
};

// Compares positions in a row. After a failure or cancellation it is stopped.
class Comparator {
 public:
  Comparator(const ComparatorSortShape& shape, const KernelCall& call)
      : shape_(shape),
        operands_(call.buffers),
        call_(call),
        arguments_((2 * shape.element_bytes.size()) + 1) {
    arguments_.back() = &answer_;
    call_.buffers = arguments_.data();
  }
  Comparator(const Comparator&) = delete;
  Comparator& operator=(const Comparator&) = delete;

  bool Less(int64_t row, int32_t left, int32_t right) {
    for (size_t i = 0; i < shape_.element_bytes.size(); ++i) {
      const int64_t bytes = shape_.element_bytes[i];
      std::byte* elements = static_cast<std::byte*>(operands_[i]) + (row * shape_.length * bytes);
      arguments_[2 * i] = elements + (left * bytes);
      arguments_[(2 * i) + 1] = elements + (right * bytes);
    }
    status_.Update(shape_.less->Run(call_, 0));
    return answer_ != 0;
  }

  bool stopped() const { return !status_.ok() || IsCancelled(call_); }
  const absl::Status& status() const { return status_; }

 private:
  const ComparatorSortShape& shape_;
  void* const* operands_;
  KernelCall call_;
  absl::InlinedVector<void*, 9> arguments_;
  uint8_t answer_ = 0;
  absl::Status status_;
};

// Merges the sorted runs before and after `middle` in place.
void MergeRuns(Comparator& comparator, int64_t row, Range range, int64_t middle, int32_t* positions,
               int32_t* spare) {
  std::copy(positions + range.begin, positions + middle, spare + range.begin);
  int64_t left = range.begin;
  int64_t right = middle;
  int64_t out = range.begin;
  while (left < middle && right < range.end && !comparator.stopped()) {
    const bool right_is_first = comparator.Less(row, positions[right], spare[left]);
    positions[out++] = right_is_first ? positions[right++] : spare[left++];
  }
  std::copy(spare + left, spare + middle, positions + out);
}

// Turns sorted runs of length `from` into ones of length `to`.
class MergeKernel final : public runtime::Kernel {
 public:
  static Phase Make(const ComparatorSortShape& shape, int64_t from, int64_t to) {
    const Cut runs = {shape.length, to};
    int64_t levels = 1;
    while ((from << levels) < std::min(to, shape.length)) ++levels;
    const double run_nanoseconds =
        cost::kCallComparator * static_cast<double>(levels * std::min(to, shape.length));
    const Cut chunks = Cut::AmongCores(shape.rows * runs.count(), run_nanoseconds);
    const Traits traits = {
        .chunks = chunks.count(),
        .scratch_bytes = shape.less->traits().scratch_bytes,
        .nanoseconds = ToNanoseconds(run_nanoseconds * static_cast<double>(chunks.total))};
    return std::make_shared<MergeKernel>(traits, shape, from, runs, chunks);
  }

  MergeKernel(const Traits& traits, ComparatorSortShape shape, int64_t from, Cut runs, Cut chunks)
      : Kernel(traits), shape_(std::move(shape)), from_(from), runs_(runs), chunks_(chunks) {}

  absl::Status Run(const KernelCall& call, int64_t chunk) const override {
    Comparator comparator(shape_, call);
    const int64_t operands = std::ssize(shape_.element_bytes);
    for (int64_t item = chunks_[chunk].begin; item < chunks_[chunk].end; ++item) {
      int64_t row = item;
      const Range run = runs_.Take(row);
      int32_t* positions = Buffer<int32_t>(call, operands) + (row * shape_.length);
      int32_t* spare = Buffer<int32_t>(call, operands + 1) + (row * shape_.length);
      if (from_ == 1) std::iota(positions + run.begin, positions + run.end, run.begin);
      for (int64_t width = from_; width < run.size(); width *= 2) {
        for (int64_t start = run.begin; start + width < run.end; start += 2 * width) {
          MergeRuns(comparator, row, run.From(start, 2 * width), start + width, positions, spare);
        }
      }
    }
    return comparator.status();
  }

 private:
  ComparatorSortShape shape_;
  int64_t from_;
  Cut runs_;    // Of a row.
  Cut chunks_;  // Of all rows' runs.
};

}  // namespace

Routine SortedOrder(int64_t rows, int64_t length, const std::vector<int>& element_bytes,
                    std::shared_ptr<const runtime::Kernel> less) {
  const ComparatorSortShape shape = {rows, length, element_bytes, std::move(less)};
  Routine routine = {.phases = {MergeKernel::Make(shape, 1, kBlockLength)},
                     .workspace_bytes = SaturatingMul(rows * length, sizeof(int32_t))};
  for (int64_t run = kBlockLength; run < length; run *= 2)
    routine.phases.push_back(MergeKernel::Make(shape, run, 2 * run));
  return routine;
}

}  // namespace keel::library
