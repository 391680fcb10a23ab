#include "base/os/private_pages.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/arithmetic.h"

namespace keel {
namespace {

constexpr int64_t kHugePageBytes = 2 * kMiB;
constexpr int64_t kSmallestForHugePages = 2 * kHugePageBytes;
// Only addresses are taken. The huge page at the end of what is used of each is lost.
constexpr int64_t kStretchBytes = 16 * PageCutter::kLargestCut;

}  // namespace

bool AreAddressesLimited() {
  return std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit = {};
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
  });
}

void* MapPrivatePages(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  if (bytes >= kSmallestForHugePages) madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

void* PageCutter::Map(int64_t bytes) {
  if (bytes > kLargestCut) return MapPrivatePages(bytes);
  const int64_t whole = RoundUp(bytes, getpagesize());
  if (std::ssize(rest_) < whole) {
    Release();
    // A stretch could take the addresses that someone else needs.
    if (AreAddressesLimited()) return MapPrivatePages(bytes);
    auto* start = static_cast<std::byte*>(MapPrivatePages(kStretchBytes));
    if (start == nullptr) return MapPrivatePages(bytes);
    const size_t before_huge_page = -reinterpret_cast<uintptr_t>(start) % kHugePageBytes;
    if (before_huge_page > 0) munmap(start, before_huge_page);
    rest_ = std::span(start, kStretchBytes).subspan(before_huge_page);
  }
  return std::exchange(rest_, rest_.subspan(whole)).data();
}

void PageCutter::Release() {
  if (!rest_.empty()) munmap(rest_.data(), rest_.size());
  rest_ = {};
}

void TouchPages(std::span<std::byte> bytes) {
  constexpr size_t kSmallestPage = 4 * kKiB;
  for (size_t at = 0; at < bytes.size(); at += kSmallestPage) bytes[at] = std::byte{0};
}

}  // namespace keel
