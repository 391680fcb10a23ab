#include "delegate/parent/arena.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "base/units.h"

namespace keel::remote {
namespace {

constexpr int64_t kBlockAlignment = 256;
constexpr int64_t kTrimStep = 4 * kMiB;

}  // namespace

absl::StatusOr<Arena::Block> Arena::Allocate(int64_t wanted) {
  const int64_t bytes = RoundUp(std::max<int64_t>(wanted, 1), kBlockAlignment);
  const std::lock_guard lock(mutex_);
  // The lowest, whose pages are likeliest to be there already.
  const auto gap = std::ranges::find_if(free_, [&](const auto& it) { return it.second >= bytes; });
  if (gap == free_.end()) {
    return ResourceExhausted("Out of memory: a transfer of ", FormatBytes(wanted),
                             " does not fit in the host's memory of ",
                             FormatBytes(std::ssize(bytes_)), ", where others take ",
                             FormatBytes(in_use_), ". Transfer it in pieces.");
  }
  const auto [offset, size] = *gap;
  free_.erase(gap);
  if (size > bytes) free_.emplace(offset + bytes, size - bytes);
  in_use_ += bytes;
  recent_end_ = std::max(recent_end_, offset + bytes);
  touched_end_ = std::max(touched_end_, recent_end_);
  return Block(&bytes_[offset], {this, bytes});
}

void Arena::Free(std::byte* start, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  in_use_ -= bytes;
  auto gap = free_.emplace(start - bytes_.data(), bytes).first;
  const auto join_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == free_.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    free_.erase(next);
  };
  join_next(gap);
  if (gap != free_.begin()) join_next(std::prev(gap));
}

int64_t Arena::bytes_in_use() {
  const std::lock_guard lock(mutex_);
  return in_use_;
}

void Arena::Trim() {
  const std::lock_guard lock(mutex_);
  const bool ends_in_gap =
      !free_.empty() && free_.rbegin()->first + free_.rbegin()->second == bytes_.size();
  const int64_t used_end = ends_in_gap ? free_.rbegin()->first : std::ssize(bytes_);
  const int64_t kept = RoundUp(std::max(std::exchange(recent_end_, 0), used_end), kTrimStep);
  if (kept >= touched_end_) return;
  madvise(&bytes_[kept], touched_end_ - kept, MADV_REMOVE);
  touched_end_ = kept;
}

}  // namespace keel::remote
