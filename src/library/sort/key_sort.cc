#include "library/sort/key_sort.h"

#include <algorithm>

#include "base/cost_model.h"
#include "library/sort/block_sort.h"
#include "library/sort/sort.h"

namespace keel::library {
namespace {

// Divides kMaxSortBlock, so that no piece of a merge spans two pairs of runs.
constexpr int64_t kMergePiece = kMaxSortBlock / 2;
constexpr ptrdiff_t kEntriesPerPoll = 1024;

Keys KeysOf(const KeySortShape& shape, const KernelCall& call) {
  return {call.buffers, shape.key_bytes, shape.descending};
}

int64_t Estimate(const KeySortShape& shape, double element_nanoseconds) {
  return ToNanoseconds(static_cast<double>(shape.rows * shape.length) * element_nanoseconds);
}

Phase SortShortRows(const KeySortShape& shape) {
  const Cut cut =
      Cut::AmongCores(shape.rows, 20 + (cost::kSortKey * static_cast<double>(shape.length)));
  return MakePhase({.chunks = cut.count(),
                    .scratch_bytes = SortScratchBytes(shape.length),
                    .nanoseconds = Estimate(shape, cost::kSortKey)},
                   [=](const KernelCall& call, int64_t chunk) {
                     auto* positions = Buffer<int32_t>(call, std::ssize(shape.key_bytes));
                     const Range rows = cut[chunk];
                     for (int64_t row = rows.begin; row < rows.end; ++row) {
                       SortBlock(KeysOf(shape, call),
                                 {row * shape.length, (row + 1) * shape.length}, shape.wanted,
                                 positions + (row * shape.wanted), call);
                     }
                   });
}

// The first key travels with its position, so that merging seldom has to look a key up.
template <typename Key>
struct Entry {
  Key key;
  int32_t position;
};

// The workspace has two halves, which the phases write in turn.
template <typename Key>
Entry<Key>* RowOfEntries(const KeySortShape& shape, const KernelCall& call, int half, int64_t row) {
  return Buffer<Entry<Key>>(call, std::ssize(shape.key_bytes) + 1) +
         (((half * shape.rows) + row) * shape.length);
}

template <typename Key>
Phase SortBlocks(const KeySortShape& shape) {
  constexpr int64_t kSortBytes = SortScratchBytes(kMaxSortBlock);
  const Cut cut = {shape.length, kMaxSortBlock};
  return MakePhase({.chunks = shape.rows * cut.count(),
                    .scratch_bytes = kSortBytes + (kMaxSortBlock * int64_t{sizeof(int32_t)}),
                    .nanoseconds = Estimate(shape, cost::kSortKey)},
                   [=](const KernelCall& call, int64_t chunk) {
                     const Range block = cut.Take(chunk);
                     const Keys keys = KeysOf(shape, call);
                     const int64_t start = (chunk * shape.length) + block.begin;
                     auto* positions = reinterpret_cast<int32_t*>(call.scratch + kSortBytes);
                     SortBlock(keys, {start, start + block.size()}, block.size(), positions, call);
                     Entry<Key>* entries = RowOfEntries<Key>(shape, call, 0, chunk) + block.begin;
                     for (int64_t i = 0; i < block.size(); ++i) {
                       entries[i] = {static_cast<Key>(keys.At(0, start + positions[i])),
                                     static_cast<int32_t>(block.begin + positions[i])};
                     }
                   });
}

// Two sorted runs. The left one wins ties.
template <typename Key>
struct Merge {
  const KernelCall& call;
  Keys keys;
  int64_t row_start;
  std::span<const Entry<Key>> left, right;

  bool Less(const Entry<Key>& a, const Entry<Key>& b) const {
    if (a.key != b.key) return a.key < b.key;
    for (int64_t key = 1; key < std::ssize(keys.bytes); ++key) {
      const uint64_t first = keys.At(key, row_start + a.position);
      const uint64_t second = keys.At(key, row_start + b.position);
      if (first != second) return first < second;
    }
    return false;
  }

  // How many of the first `count` merged entries come from the left.
  int64_t FromLeft(int64_t count) const {
    int64_t low = std::max<int64_t>(0, count - std::ssize(right));
    int64_t high = std::min(count, std::ssize(left));
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (Less(right[count - middle - 1], left[middle])) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  void Write(Range piece, Entry<Key>* out) const {
    if (keys.bytes.size() == 1)
      return Write(piece, out, [](const auto& a, const auto& b) { return a.key < b.key; });
    Write(piece, out, [this](const auto& a, const auto& b) { return Less(a, b); });
  }

  // Works from both ends at once, since each step has to wait for the one before it.
  template <typename Order>
  void Write(Range piece, Entry<Key>* out, Order less) const {
    const int64_t skipped = FromLeft(piece.begin);
    const int64_t taken = FromLeft(piece.end);
    const Entry<Key>* a = left.data() + skipped;
    const Entry<Key>* a_end = left.data() + taken;
    const Entry<Key>* b = right.data() + (piece.begin - skipped);
    const Entry<Key>* b_end = right.data() + (piece.end - taken);
    Entry<Key>* out_end = out + piece.size();
    for (int64_t steps = 0; (steps = std::min({a_end - a, b_end - b, kEntriesPerPoll}) / 2) > 0;) {
      if (IsCancelled(call)) return;
      for (; steps > 0; --steps) {
        const bool b_is_first = less(*b, *a);
        *out++ = *(b_is_first ? b : a);
        a += !b_is_first;
        b += b_is_first;
        const bool a_is_last = less(b_end[-1], a_end[-1]);
        *--out_end = (a_is_last ? a_end : b_end)[-1];
        a_end -= a_is_last;
        b_end -= !a_is_last;
      }
    }
    std::merge(a, a_end, b, b_end, out, less);
  }
};

// Merges pairs of runs of length `run`, from one half of the workspace to the other or to the
// output.
template <typename Key>
Phase MergeRuns(const KeySortShape& shape, int64_t run, int half) {
  const bool is_last = 2 * run >= shape.length;
  const Cut cut = {is_last ? shape.wanted : shape.length, kMergePiece};
  const auto merge_piece = [=](const KernelCall& call, int64_t row) {
    const Range piece = cut.Take(row);
    const int64_t start = piece.begin / (2 * run) * (2 * run);
    const std::span<const Entry<Key>> pair(RowOfEntries<Key>(shape, call, half, row) + start,
                                           std::min(2 * run, shape.length - start));
    const size_t middle = std::min<size_t>(run, pair.size());
    const Merge<Key> merge = {call, KeysOf(shape, call), row * shape.length, pair.first(middle),
                              pair.subspan(middle)};
    auto* out = is_last ? reinterpret_cast<Entry<Key>*>(call.scratch)
                        : RowOfEntries<Key>(shape, call, 1 - half, row) + piece.begin;
    merge.Write({piece.begin - start, piece.end - start}, out);
    if (!is_last) return;
    int32_t* positions =
        Buffer<int32_t>(call, std::ssize(shape.key_bytes)) + (row * shape.wanted) + piece.begin;
    for (int64_t i = 0; i < piece.size(); ++i) positions[i] = out[i].position;
  };
  return MakePhase({.chunks = shape.rows * cut.count(),
                    .scratch_bytes = kMergePiece * int64_t{sizeof(Entry<Key>)},
                    .nanoseconds = Estimate(shape, cost::kMergeKey)},
                   merge_piece);
}

template <typename Key>
Routine SortLongRows(const KeySortShape& shape) {
  Routine routine = {.phases = {SortBlocks<Key>(shape)}};
  int half = 0;
  for (int64_t run = kMaxSortBlock; run < shape.length; run *= 2, half = 1 - half) {
    routine.phases.push_back(MergeRuns<Key>(shape, run, half));
  }
  const int64_t halves = shape.length > 2 * kMaxSortBlock ? 2 : 1;
  routine.workspace_bytes =
      SaturatingMul(shape.rows * shape.length, halves * int64_t{sizeof(Entry<Key>)});
  return routine;
}

}  // namespace

Routine SortByKeys(const KeySortShape& shape) {
  if (shape.length <= kMaxSortBlock) return {{SortShortRows(shape)}};
  return shape.key_bytes[0] == 8 ? SortLongRows<uint64_t>(shape) : SortLongRows<uint32_t>(shape);
}

Routine SortedOrder(int64_t rows, int64_t length, const std::vector<int>& key_bytes) {
  return SortByKeys({.rows = rows, .length = length, .key_bytes = key_bytes, .wanted = length});
}

}  // namespace keel::library
