// How a kernel's chunks are dealt out to threads: in lanes of chunks that follow each other.
#pragma once

#include <cstdint>

namespace keel::runtime {

struct Lanes {
  int64_t chunks;
  int64_t count;

  // chunks * lane / count, which could overflow.
  int64_t Start(int64_t lane) const {
    return (chunks / count * lane) + (chunks % count * lane / count);
  }
  int64_t Of(int64_t chunk) const { return (((chunk + 1) * count) - 1) / chunks; }
};

}  // namespace keel::runtime
