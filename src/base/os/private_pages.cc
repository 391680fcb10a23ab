#include "base/os/private_pages.h"

#include <sys/mman.h>

#include "base/units.h"

namespace keel {

void* MapPrivatePages(int64_t bytes) {
  constexpr int64_t kSmallestForHugePages = 4 * kMiB;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  if (bytes >= kSmallestForHugePages) madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

void TouchPages(std::span<std::byte> bytes) {
  constexpr size_t kSmallestPage = 4 * kKiB;
  for (size_t at = 0; at < bytes.size(); at += kSmallestPage) bytes[at] = std::byte{0};
}

}  // namespace keel
