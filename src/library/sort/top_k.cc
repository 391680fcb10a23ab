// Selection by a rising threshold: vectors skip the keys below it, and the few others are sorted.
#include <algorithm>
#include <limits>
#include <utility>

#include "base/cost_model.h"
#include "library/simd/kernels.h"
#include "library/sort/block_sort.h"
#include "library/sort/key_sort.h"
#include "library/sort/sort.h"

namespace keel::library {
namespace {

// With a larger k, or a shorter row for its k, most of a sort is needed anyway.
constexpr int64_t kMaxSelected = 8192;
constexpr int64_t kMinLengthPerSelected = 4;
constexpr int64_t kMinSegment = int64_t{1} << 18;
constexpr int64_t kKeysPerPoll = int64_t{1} << 20;

// Keeps the k largest of the keys that it is shown, and of equal ones the first.
template <typename T>
class Selection {
 public:
  static int64_t Capacity(int64_t k) { return RoundUp(2 * k, 64); }
  static int64_t ScratchBytes(int64_t k) {
    return SortScratchBytes(Capacity(k)) +
           (Capacity(k) * int64_t{sizeof(T) + (2 * sizeof(int32_t))});
  }

  Selection(int64_t k, const KernelCall& call)
      : k_(k),
        capacity_(Capacity(k)),
        call_(call),
        order_(reinterpret_cast<int32_t*>(call.scratch + SortScratchBytes(capacity_))),
        positions_(order_ + capacity_),
        keys_(reinterpret_cast<T*>(positions_ + capacity_)) {}

  // Returns the k positions, largest first, or null if cancelled. keys() then has their keys.
  const int32_t* Select(const T* keys, Range range) {
    const auto find_at_least = simd::ActiveKeyKernels<T>().find_at_least;
    T bound = FirstBound(keys + range.begin, range.size());
    int64_t count = 0;
    for (int64_t at = range.begin; at < range.end;) {
      if (IsCancelled(call_)) return nullptr;
      const int64_t end = range.From(at, kKeysPerPoll).end;
      at += find_at_least(keys + at, end - at, bound);
      if (at == end) continue;
      keys_[count] = keys[at];
      positions_[count++] = static_cast<int32_t>(at++);
      if (count < capacity_) continue;
      KeepLargest(std::exchange(count, k_));
      if (keys_[k_ - 1] == std::numeric_limits<T>::max()) break;
      bound = keys_[k_ - 1] + 1;
    }
    KeepLargest(count);
    return positions_;
  }

  const T* keys() const { return keys_; }

 private:
  // The k-th largest among the maxima of disjoint sets of keys: at least k keys reach it.
  T FirstBound(const T* keys, int64_t count) {
    const int64_t rows = std::min(count, kKeysPerPoll) / capacity_;
    if (rows < 2) return 0;
    simd::ActiveKeyKernels<T>().column_maxima(keys, rows, capacity_, keys_);
    Order(capacity_);
    return keys_[order_[k_ - 1]];
  }

  void Order(int64_t count) {
    static constexpr int kBytes[] = {sizeof(T)};
    const void* array = keys_;
    SortBlock({&array, kBytes, true}, {0, count}, k_, order_, call_);
  }

  void KeepLargest(int64_t count) {
    Order(count);
    Reorder(keys_);
    Reorder(positions_);
  }

  template <typename Value>
  void Reorder(Value* values) {
    auto* ordered = reinterpret_cast<Value*>(call_.scratch);
    for (int64_t i = 0; i < k_; ++i) ordered[i] = values[order_[i]];
    std::copy_n(ordered, k_, values);
  }

  int64_t k_;
  int64_t capacity_;
  const KernelCall& call_;
  int32_t* order_;
  int32_t* positions_;
  T* keys_;
};

// Runs `select(call, selection, item)` on `items` ranges of about `length` keys.
template <typename T, typename Function>
Phase SelectEach(int64_t items, int64_t length, int64_t k, Function select) {
  const double nanoseconds = cost::kStartOfTopK +
                             (cost::kScanByte * static_cast<double>(length * sizeof(T))) +
                             (cost::kKeepBest * static_cast<double>(k));
  const Cut cut = Cut::AmongCores(items, nanoseconds);
  return MakePhase({.chunks = cut.count(),
                    .scratch_bytes = Selection<T>::ScratchBytes(k),
                    .nanoseconds = ToNanoseconds(nanoseconds * static_cast<double>(items))},
                   [=](const KernelCall& call, int64_t chunk) {
                     Selection<T> selection(k, call);
                     const Range range = cut[chunk];
                     for (int64_t item = range.begin; item < range.end; ++item)
                       select(call, selection, item);
                   });
}

template <typename T>
Routine SelectInRows(int64_t rows, int64_t length, int64_t k) {
  return {{SelectEach<T>(rows, length, k,
                         [=](const KernelCall& call, Selection<T>& selection, int64_t row) {
                           const int32_t* positions =
                               selection.Select(Buffer<T>(call, 0) + (row * length), {0, length});
                           if (positions != nullptr)
                             std::copy_n(positions, k, Buffer<int32_t>(call, 1) + (row * k));
                         })}};
}

// First in each segment of a row, then among the winners, whose keys and positions are in the
// workspace.
template <typename T>
Routine SelectInSegments(int64_t rows, int64_t length, int64_t k, int64_t segments) {
  const int64_t winners = segments * k;
  const int64_t key_bytes = RoundUp(rows * winners * int64_t{sizeof(T)}, runtime::kAlignment);
  const auto winner_positions = [=](const KernelCall& call) {
    return reinterpret_cast<int32_t*>(Buffer<std::byte>(call, 2) + key_bytes);
  };
  const auto heat = [=](const KernelCall& call, Selection<T>& selection, int64_t item) {
    const int64_t segment = item % segments;
    const Range range = {segment * length / segments, (segment + 1) * length / segments};
    const int32_t* positions =
        selection.Select(Buffer<T>(call, 0) + (item / segments * length), range);
    if (positions == nullptr) return;
    std::copy_n(selection.keys(), k, Buffer<T>(call, 2) + (item * k));
    std::copy_n(positions, k, winner_positions(call) + (item * k));
  };
  const auto decide = [=](const KernelCall& call, Selection<T>& selection, int64_t row) {
    const int32_t* places = selection.Select(Buffer<T>(call, 2) + (row * winners), {0, winners});
    if (places == nullptr) return;
    for (int64_t i = 0; i < k; ++i)
      Buffer<int32_t>(call, 1)[(row * k) + i] = winner_positions(call)[(row * winners) + places[i]];
  };
  return {.phases = {SelectEach<T>(rows * segments, length / segments, k, heat),
                     SelectEach<T>(rows, winners, k, decide)},
          .workspace_bytes = key_bytes + (rows * winners * int64_t{sizeof(int32_t)})};
}

}  // namespace

Routine TopPositions(int64_t rows, int64_t length, int64_t k, int key_bytes) {
  if (k > kMaxSelected || length < std::max<int64_t>(64, k * kMinLengthPerSelected)) {
    return SortByKeys({rows, length, {key_bytes}, true, k});
  }
  const int64_t segments = length / kMinSegment;
  return WithKeyType(key_bytes, [&]<typename T>(T) {
    return segments > 1 ? SelectInSegments<T>(rows, length, k, segments)
                        : SelectInRows<T>(rows, length, k);
  });
}

}  // namespace keel::library
