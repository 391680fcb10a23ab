// The keys of a position are read as a string of 32-bit words. All positions are sorted by the
// first word, then each run of equal words by the next, and so on: wide keys that differ early cost
// no more than narrow ones. An item is a word above a position, so items are distinct and ties stay
// in order.
#include "library/sort/block_sort.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "library/simd/kernels.h"

namespace keel::library {
namespace {

using Item = uint64_t;

constexpr int kWordBits = 32;
// From here on, wider digits save more than their larger tables cost.
constexpr int64_t kMinItemsForWideDigits = 2048;

uint32_t WordOf(Item item) { return item >> kWordBits; }
uint32_t PositionOf(Item item) { return static_cast<uint32_t>(item); }

// Which word of the keys.
struct Word {
  int key = 0;
  bool is_low_half = false;  // Of a key of 8 bytes.

  Word Next(const Keys& keys) const {
    return keys.bytes[key] == 8 && !is_low_half ? Word{key, true} : Word{key + 1, false};
  }
};

// Gives items[i] the position `position(i)` and its word. Returns the bits in which words differ.
template <typename Position>
uint32_t LoadWords(const Keys& keys, int64_t offset, Word word, std::span<Item> items,
                   Position position) {
  return WithKeyType(keys.bytes[word.key], [&]<typename T>(T) {
    const T* values = static_cast<const T*>(keys.arrays[word.key]) + offset;
    const int shift = sizeof(T) == 8 && !word.is_low_half ? kWordBits : 0;
    const uint32_t flip = keys.descending ? ~0U : 0U;
    uint32_t ones = 0;
    uint32_t zeros = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      const size_t at = position(i);
      const uint32_t value = static_cast<uint32_t>(values[at] >> shift) ^ flip;
      items[i] = (Item{value} << kWordBits) | at;
      ones |= value;
      zeros |= ~value;
    }
    return ones & zeros;
  });
}

// Least significant digit first. Returns which of the two arrays holds the result.
template <int DigitBits>
Item* RadixSort(Item* items, Item* spare, int64_t count, uint32_t varying) {
  constexpr int kDigits = (kWordBits + DigitBits - 1) / DigitBits;
  constexpr uint32_t kMask = (1U << DigitBits) - 1;
  uint32_t places[kDigits][kMask + 1] = {};
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t word = WordOf(items[i]);
#pragma GCC unroll 4
    for (int digit = 0; digit < kDigits; ++digit)
      ++places[digit][(word >> (digit * DigitBits)) & kMask];
  }
#pragma GCC unroll 4
  for (int digit = 0; digit < kDigits; ++digit) {
    if (((varying >> (digit * DigitBits)) & kMask) == 0) continue;
    uint32_t sum = 0;
    for (uint32_t& place : places[digit]) sum += std::exchange(place, sum);
    const int shift = kWordBits + (digit * DigitBits);
    for (int64_t i = 0; i < count; ++i) {
      const Item item = items[i];
      const uint32_t place = places[digit][(item >> shift) & kMask]++;
      // Or g++ would store the count last, and the next item would wait for it.
      std::atomic_signal_fence(std::memory_order_seq_cst);
      // Stores wait for their cache lines one after the other, and prefetches side by side.
      __builtin_prefetch(spare + place, 1);
      spare[place] = item;
    }
    std::swap(items, spare);
  }
  return items;
}

Item* SortItems(Item* items, Item* spare, int64_t count, uint32_t varying) {
  if (varying == 0) return items;
  const simd::Kernels& kernels = simd::ActiveKernels();
  if (count <= kernels.max_ranked_items) {
    kernels.sort_by_rank(items, count, spare);
    return spare;
  }
  if (count < kMinItemsForWideDigits) return RadixSort<8>(items, spare, count, varying);
  return RadixSort<11>(items, spare, count, varying);
}

// `items` are in the order of their first words.
void BreakTies(const Keys& keys, int64_t offset, std::span<Item> items, Item* spare, int64_t wanted,
               const KernelCall& call) {
  // Ranges that are sorted by the words before `next`. There can be thousands of keys.
  struct Pending {
    Range range;
    Word next;
  };
  absl::InlinedVector<Pending, 16> stack = {{{0, std::ssize(items)}, Word().Next(keys)}};
  while (!stack.empty() && !IsCancelled(call)) {
    auto& [rest, next] = stack.back();
    while (rest.size() > 1 && WordOf(items[rest.begin]) != WordOf(items[rest.begin + 1]))
      ++rest.begin;
    if (rest.size() <= 1 || rest.begin >= wanted) {
      stack.pop_back();
      continue;
    }
    Range tied = {rest.begin, rest.begin + 2};
    while (tied.end < rest.end && WordOf(items[tied.end]) == WordOf(items[tied.begin])) ++tied.end;
    rest.begin = tied.end;
    const std::span<Item> run = items.subspan(tied.begin, tied.size());
    const uint32_t varying =
        LoadWords(keys, offset, next, run, [&](size_t i) { return PositionOf(run[i]); });
    if (SortItems(run.data(), spare, tied.size(), varying) == spare)
      std::copy_n(spare, tied.size(), run.data());
    if (const Word after = next.Next(keys); after.key < std::ssize(keys.bytes))
      stack.push_back({tied, after});
  }
}

}  // namespace

void SortBlock(const Keys& keys, Range block, int64_t wanted, int32_t* positions,
               const KernelCall& call) {
  const auto count = static_cast<size_t>(block.size());
  Item* items = reinterpret_cast<Item*>(call.scratch);
  Item* spare = items + count;
  const uint32_t varying =
      LoadWords(keys, block.begin, Word(), {items, count}, [](size_t i) { return i; });
  if (SortItems(items, spare, block.size(), varying) == spare) std::swap(items, spare);
  if (Word().Next(keys).key < std::ssize(keys.bytes))
    BreakTies(keys, block.begin, {items, count}, spare, wanted, call);
  for (int64_t i = 0; i < wanted; ++i) positions[i] = static_cast<int32_t>(PositionOf(items[i]));
}

}  // namespace keel::library
