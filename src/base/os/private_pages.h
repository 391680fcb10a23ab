// Memory straight from the kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace keel {

// Zeroed, and in huge pages where that pays. Null if refused. munmap gives it back.
void* MapPrivatePages(int64_t bytes);

// Has the kernel make the pages now. What they held is lost.
void TouchPages(std::span<std::byte> bytes);

}  // namespace keel
