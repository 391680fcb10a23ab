// The stable order of a block of keys that fits in the cache, on one thread.
#pragma once

#include <cstdint>
#include <span>

#include "library/phase.h"

namespace keel::library {

inline constexpr int64_t kMaxSortBlock = int64_t{1} << 16;

// Several arrays of unsigned keys, the first most significant.
struct Keys {
  const void* const* arrays = nullptr;
  std::span<const int> bytes;
  bool descending = false;

  // Complemented if descending.
  uint64_t At(int64_t key, int64_t index) const;
};

constexpr int64_t SortScratchBytes(int64_t count) { return 2 * count * int64_t{sizeof(uint64_t)}; }

// Writes the first `wanted` positions of the order of the keys in `block`, counted from its start.
// It uses the start of the call's scratch memory. If cancelled, it leaves them in some other order.
void SortBlock(const Keys& keys, Range block, int64_t wanted, int32_t* positions,
               const KernelCall& call);

// Calls `visit` with a value of the unsigned type of that size.
template <typename Visitor>
auto WithKeyType(int bytes, Visitor visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  if (bytes == 4) return visit(uint32_t{});
  return visit(uint64_t{});
}

inline uint64_t Keys::At(int64_t key, int64_t index) const {
  return WithKeyType(bytes[key], [&]<typename T>(T) -> uint64_t {
    const T value = static_cast<const T*>(arrays[key])[index];
    return descending ? static_cast<T>(~value) : value;
  });
}

}  // namespace keel::library
