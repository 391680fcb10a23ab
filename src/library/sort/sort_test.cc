#include "library/sort/sort.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/status.h"
#include "library/phase.h"
#include "library/testing.h"

namespace keel::library {
namespace {

using testing::Bytes;
using testing::Random;

struct KeyArray {
  std::vector<uint64_t> values;
  std::vector<std::byte> bytes;
};

// All different, with many ties, alike in some digits, all equal, all the largest, or ascending.
KeyArray RandomKeys(Random& random, int64_t count, int width) {
  const int64_t form = random.Between(0, 7);
  const uint64_t mask = form < 3    ? ~uint64_t{0}
                        : form == 3 ? 0x8000000100008003
                        : form == 4 ? 0xff0ff
                                    : 0;
  KeyArray keys = {std::vector<uint64_t>(count), std::vector<std::byte>(count * width)};
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t value = form == 7 ? i : form == 6 ? ~uint64_t{0} : random.Bits() & mask;
    keys.values[i] = value & (~uint64_t{0} >> (64 - (8 * width)));
    std::memcpy(&keys.bytes[i * width], &value, width);
  }
  return keys;
}

// Each row must be `wanted` different positions that no other one comes before.
void ExpectOrder(const std::vector<int32_t>& positions, int64_t length, int64_t wanted,
                 const std::function<bool(int64_t, int64_t)>& less) {
  for (int64_t row = 0; row < std::ssize(positions) / wanted; ++row) {
    const int32_t* order = &positions[row * wanted];
    const auto precedes = [&](int64_t a, int64_t b) {
      return a < b ? !less((row * length) + b, (row * length) + a)
                   : less((row * length) + a, (row * length) + b);
    };
    for (int64_t i = 0; i < wanted; ++i) {
      ASSERT_TRUE(order[i] >= 0 && order[i] < length &&
                  (i == 0 || precedes(order[i - 1], order[i])))
          << row << " " << i;
    }
    int64_t before_last = 0;
    for (int64_t i = 0; i < length; ++i) before_last += precedes(i, order[wanted - 1]) ? 1 : 0;
    ASSERT_EQ(before_last, wanted - 1);
  }
}

// Checks the answer of the first instruction set, and that the others give the same.
void Check(const Routine& routine, std::vector<std::span<std::byte>> buffers, int64_t rows,
           int64_t length, int64_t wanted, const std::function<bool(int64_t, int64_t)>& less) {
  std::vector<int32_t> first;
  buffers.emplace_back();
  testing::ForEachIsa([&] {
    std::vector<int32_t> positions(rows * wanted, -1);
    buffers.back() = Bytes(positions);
    ASSERT_TRUE(testing::RunRoutine(routine, buffers).ok());
    if (first.empty()) ExpectOrder(first = positions, length, wanted, less);
    EXPECT_TRUE(positions == first);
  });
}

void CheckKeySort(Random& random, int64_t rows, int64_t length, const std::vector<int>& widths) {
  SCOPED_TRACE(
      Cat(rows, " rows of ", length, " with ", widths.size(), " keys, the first of ", widths[0]));
  std::vector<KeyArray> keys(widths.size());
  std::vector<std::span<std::byte>> buffers;
  for (size_t i = 0; i < widths.size(); ++i) {
    keys[i] = RandomKeys(random, rows * length, widths[i]);
    buffers.emplace_back(keys[i].bytes);
  }
  Check(SortedOrder(rows, length, widths), buffers, rows, length, length,
        [&](int64_t a, int64_t b) {
          for (const KeyArray& key : keys) {
            if (key.values[a] != key.values[b]) return key.values[a] < key.values[b];
          }
          return false;
        });
}

int RandomWidth(Random& random) { return 1 << random.Between(0, 3); }

TEST(Sort, ShortRowsBySeveralKeys) {
  Random random;
  for (int round = 0; round < 300; ++round) {
    std::vector<int> widths(random.OneOf({1, 1, 2, 3}));
    for (int& width : widths) width = RandomWidth(random);
    CheckKeySort(random, random.Between(1, 3), random.Between(1, random.OneOf({4, 40, 200, 4000})),
                 widths);
  }
  CheckKeySort(random, 5000, 7, {4});
  CheckKeySort(random, 2, 50, std::vector<int>(300, 1));
}

TEST(Sort, LongRows) {
  Random random;
  CheckKeySort(random, 1, 65'536, {4});
  CheckKeySort(random, 2, 65'537, {8});
  CheckKeySort(random, 1, 300'001, {4});
  CheckKeySort(random, 2, 140'000, {1, 8});
  CheckKeySort(random, 1, 200'000, {8, 2});
}

void CheckTop(Random& random, int64_t rows, int64_t length, int64_t k, int width) {
  SCOPED_TRACE(Cat(rows, " rows of ", length, ", k = ", k, ", width ", width));
  KeyArray keys = RandomKeys(random, rows * length, width);
  Check(TopPositions(rows, length, k, width), {keys.bytes}, rows, length, k,
        [&](int64_t a, int64_t b) { return keys.values[a] > keys.values[b]; });
}

TEST(TopPositions, ShortRows) {
  Random random;
  for (int round = 0; round < 300; ++round) {
    const int64_t length = random.Between(1, random.OneOf({10, 300, 5000}));
    const int64_t k = random.Between(1, std::min(length, random.OneOf({1, 20, 100, length})));
    CheckTop(random, random.Between(1, 3), length, k, RandomWidth(random));
  }
}

TEST(TopPositions, LongRows) {
  Random random;
  CheckTop(random, 2, 530'001, 5, 4);
  CheckTop(random, 1, 800'000, 8192, 1);
  CheckTop(random, 1, 530'001, 100, 8);
  CheckTop(random, 2, 140'000, 40'000, 2);
}

Phase ComparatorOf(std::function<bool(const KernelCall&)> less) {
  return MakePhase({}, [less = std::move(less)](const KernelCall& call, int64_t) {
    *Buffer<bool>(call, 4) = less(call);
  });
}

TEST(ComparatorSort, IsStable) {
  Random random;
  const Phase less = ComparatorOf([](const KernelCall& call) {
    return *Buffer<uint8_t>(call, 0) + *Buffer<uint16_t>(call, 2) <
           *Buffer<uint8_t>(call, 1) + *Buffer<uint16_t>(call, 3);
  });
  for (const int64_t length : {1, 2, 3, 100, 1024, 1025, 4500}) {
    KeyArray small = RandomKeys(random, 2 * length, 1);
    KeyArray large = RandomKeys(random, 2 * length, 2);
    Check(SortedOrder(2, length, {1, 2}, less), {small.bytes, large.bytes}, 2, length, length,
          [&](int64_t a, int64_t b) {
            return small.values[a] + large.values[a] < small.values[b] + large.values[b];
          });
  }
}

TEST(ComparatorSort, ComparatorThatIsNoOrderGivesAPermutation) {
  Random random;
  const Phase less = ComparatorOf([&](const KernelCall&) { return random.Between(0, 1) == 1; });
  std::vector<int32_t> positions(3000);
  std::vector<int32_t> all(positions.size());
  std::iota(all.begin(), all.end(), 0);
  ASSERT_TRUE(testing::RunRoutine(SortedOrder(1, 3000, {4, 4}, less),
                                  {Bytes(all), Bytes(all), Bytes(positions)})
                  .ok());
  std::ranges::sort(positions);
  EXPECT_TRUE(positions == all);
}

TEST(ComparatorSort, StopsWhenCancelled) {
  std::atomic<bool> cancelled = false;
  int calls = 0;
  const Phase less = ComparatorOf([&](const KernelCall&) { return cancelled = ++calls >= 10; });
  std::vector<int32_t> values(3000);
  ASSERT_TRUE(testing::RunRoutine(SortedOrder(1, 3000, {4, 4}, less),
                                  {Bytes(values), Bytes(values), Bytes(values)},
                                  {.cancelled = &cancelled})
                  .ok());
  EXPECT_EQ(calls, 10);
}

}  // namespace
}  // namespace keel::library
