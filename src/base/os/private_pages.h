// Memory straight from the kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/units.h"

namespace keel {

// Whether `ulimit` bounds what the process may map.
bool AreAddressesLimited();

// Zeroed, and in huge pages where that pays. Null if refused. munmap gives it back.
void* MapPrivatePages(int64_t bytes);

// Lays mappings side by side, so that they share huge pages that they would not fill. So all of a
// mapping may be resident, touched or not, and so may one huge page beyond the last. For one thread
// at a time.
class PageCutter {
 public:
  // Larger ones are mapped by themselves.
  static constexpr int64_t kLargestCut = 16 * kMiB;

  PageCutter() = default;
  ~PageCutter() { Release(); }
  PageCutter(const PageCutter&) = delete;
  PageCutter& operator=(const PageCutter&) = delete;

  // As MapPrivatePages.
  void* Map(int64_t bytes);
  // Gives back what has not been cut yet.
  void Release();

 private:
  std::span<std::byte> rest_;
};

// Has the kernel make the pages now. What they held is lost.
void TouchPages(std::span<std::byte> bytes);

}  // namespace keel
