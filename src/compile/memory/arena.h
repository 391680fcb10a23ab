// Packs blocks with known lifetimes into one stretch of memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace keel::compile {

struct ArenaRequest {
  int64_t bytes = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  // Multiples of runtime::kAlignment.
  int64_t bytes = 0;             // Saturates.
};

// Blocks whose lifetimes overlap get memory that does not.
ArenaLayout LayOut(std::span<const ArenaRequest> requests);

}  // namespace keel::compile
