#include "runtime/memory/block_cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/arithmetic.h"
#include "base/units.h"
#include "runtime/plan/kernel.h"

namespace keel::runtime {
namespace {

#if defined(__SANITIZE_ADDRESS__)
#define KEEL_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define KEEL_ADDRESS_SANITIZER
#endif
#endif

#ifdef KEEL_ADDRESS_SANITIZER
// The sanitizer sees overruns and stale pointers only in what malloc hands out.
constexpr int64_t kSmallestMapping = 64 * kMiB;
#else
// The size from which glibc's malloc would itself map, and unmap on free.
constexpr int64_t kSmallestMapping = 128 * kKiB;
#endif
// The cache may lift the process this far above its peak use, or by a quarter if that is more.
constexpr int64_t kSlackBytes = 32 * kMiB;
constexpr std::chrono::seconds kKeepFor{2};
// Blocks start at different offsets in a page, or a kernel's streams would evict each other.
constexpr int64_t kColours = 16;
constexpr int64_t kColourBytes = 4 * kAlignment;
// A load waits for a recent store to the same offset in another page. So a result must not start
// just after the blocks that were made before it, which are probably its inputs.
constexpr int64_t kColourStep = 7;

// The unused tail of a block is never touched, but is resident if it shares a huge page.
int64_t SizeClass(int64_t bytes) {
  const int sizes_in_doubling = bytes > PageCutter::kLargestCut ? 8 : 32;
  const auto step =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / sizes_in_doubling);
  return RoundUp(bytes, step) + (kColours * kColourBytes);
}

// Aligning by hand keeps malloc on its fast path.
Block FromMalloc(int64_t bytes) {
  size_t space = bytes + kAlignment - 1;
  void* start = std::malloc(space);
  if (start == nullptr) return {};
  const size_t padding = -reinterpret_cast<uintptr_t>(start) % kAlignment;
  return {static_cast<std::byte*>(start) + padding, start};
}

}  // namespace

Block BlockCache::Take(int64_t bytes) {
  if (bytes < kSmallestMapping) return FromMalloc(bytes);
  const int64_t mapped_bytes = SizeClass(bytes);
  const std::lock_guard lock(mutex_);
  Block block = Reuse(mapped_bytes);
  if (block.data == nullptr) {
    const int64_t used = used_bytes_ + mapped_bytes;
    const int64_t peak = std::max(peak_used_bytes_, used);
    KeepAtMost(std::min(peak + std::max(kSlackBytes, peak / 4), limit_bytes_) - used);
    void* start = cutter_.Map(mapped_bytes);
    if (start == nullptr) {
      KeepAtMost(0);
      cutter_.Release();
      start = MapPrivatePages(mapped_bytes);
    }
    if (start == nullptr) return {};
    const int64_t offset = blocks_mapped_++ * kColourStep % kColours * kColourBytes;
    block = {static_cast<std::byte*>(start) + offset, start, mapped_bytes};
  }
  used_bytes_ += mapped_bytes;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  return block;
}

void BlockCache::Give(const Block& block) {
  if (block.mapped_bytes == 0) {
    std::free(block.start);
    return;
  }
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  used_bytes_ -= block.mapped_bytes;
  cached_bytes_ += block.mapped_bytes;
  cached_.push_back({block, now});
  closed_ ? KeepAtMost(0) : alarm_.RingBy(now + kKeepFor);
}

Clock::time_point BlockCache::Trim() {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  KeepAtMost(cached_bytes_, now - kKeepFor);
  return cached_.empty() ? kNever : now + (kKeepFor / 2);
}

void BlockCache::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  KeepAtMost(0);
  cutter_.Release();
  cached_.shrink_to_fit();
}

// The newest block is the likeliest to be in the processor's caches.
Block BlockCache::Reuse(int64_t mapped_bytes) {
  for (auto it = cached_.rbegin(); it != cached_.rend(); ++it) {
    if (it->block.mapped_bytes != mapped_bytes) continue;
    const Block block = it->block;
    cached_.erase(std::next(it).base());
    cached_bytes_ -= mapped_bytes;
    return block;
  }
  return {};
}

void BlockCache::KeepAtMost(int64_t bytes, Clock::time_point none_older_than) {
  auto it = cached_.begin();
  for (; it != cached_.end() && (cached_bytes_ > bytes || it->since < none_older_than); ++it) {
    munmap(it->block.start, it->block.mapped_bytes);
    cached_bytes_ -= it->block.mapped_bytes;
  }
  cached_.erase(cached_.begin(), it);
}

}  // namespace keel::runtime
