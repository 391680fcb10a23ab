#include "compile/memory/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/arithmetic.h"
#include "runtime/plan/kernel.h"

namespace keel::compile {
namespace {

// Placing the largest first packs tightest, but takes quadratic time.
constexpr size_t kMaxPlacedBySize = 1500;

int64_t SizeOf(const ArenaRequest& request) { return RoundUp(request.bytes, runtime::kAlignment); }

ArenaLayout LargestFirst(std::span<const ArenaRequest> requests) {
  ArenaLayout layout = {std::vector<int64_t>(requests.size())};
  std::vector<size_t> order(requests.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-requests[i].bytes, i); });
  std::vector<size_t> placed;  // By offset.
  for (const size_t i : order) {
    int64_t offset = 0;
    for (const size_t other : placed) {
      if (requests[other].end <= requests[i].begin || requests[i].end <= requests[other].begin)
        continue;
      if (SaturatingAdd(offset, SizeOf(requests[i])) <= layout.offsets[other]) break;
      offset = std::max(offset, SaturatingAdd(layout.offsets[other], SizeOf(requests[other])));
    }
    layout.offsets[i] = offset;
    layout.bytes = std::max(layout.bytes, SaturatingAdd(offset, SizeOf(requests[i])));
    placed.insert(
        std::ranges::upper_bound(placed, offset, {}, [&](size_t k) { return layout.offsets[k]; }),
        i);
  }
  return layout;
}

// A best-fit allocator over memory with no end.
class FreeSpace {
 public:
  FreeSpace() { Insert(0, kSaturated); }

  // kSaturated if even that is full.
  int64_t Take(int64_t bytes) {
    const auto best = by_size_.lower_bound({bytes, 0});
    if (best == by_size_.end()) return kSaturated;
    const auto [size, offset] = *best;
    Erase(by_offset_.find(offset));
    if (size > bytes) Insert(offset + bytes, size - bytes);
    return offset;
  }

  void Give(int64_t offset, int64_t bytes) {
    if (const auto after = by_offset_.find(offset + bytes); after != by_offset_.end())
      bytes += Erase(after);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += Erase(before);
      }
    }
    Insert(offset, bytes);
  }

 private:
  void Insert(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t Erase(std::map<int64_t, int64_t>::iterator gap) {
    const int64_t bytes = gap->second;
    by_size_.erase({bytes, gap->first});
    by_offset_.erase(gap);
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

ArenaLayout InOrderOfTime(std::span<const ArenaRequest> requests) {
  std::vector<std::tuple<int64_t, bool, size_t>> events;
  for (size_t i = 0; i < requests.size(); ++i) {
    events.emplace_back(requests[i].begin, true, i);
    events.emplace_back(requests[i].end, false, i);
  }
  std::ranges::sort(events);
  ArenaLayout layout = {std::vector<int64_t>(requests.size())};
  FreeSpace space;
  for (const auto& [time, begins, i] : events) {
    if (!begins) {
      space.Give(layout.offsets[i], SizeOf(requests[i]));
      continue;
    }
    layout.offsets[i] = space.Take(SizeOf(requests[i]));
    layout.bytes = std::max(layout.bytes, SaturatingAdd(layout.offsets[i], SizeOf(requests[i])));
    if (layout.bytes == kSaturated) break;
  }
  return layout;
}

}  // namespace

ArenaLayout LayOut(std::span<const ArenaRequest> requests) {
  return requests.size() <= kMaxPlacedBySize ? LargestFirst(requests) : InOrderOfTime(requests);
}

}  // namespace keel::compile
