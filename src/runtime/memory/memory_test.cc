#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "base/arithmetic.h"
#include "base/os/private_pages.h"
#include "base/units.h"
#include "ir/strided_copy.h"
#include "runtime/memory/block_cache.h"
#include "runtime/plan/kernel.h"

namespace keel::runtime {
namespace {

TEST(BlockCache, BlocksAreAlignedAndLargeOnesReused) {
  lifecycle::Alarm alarm;
  BlockCache cache(kGiB, alarm);
  for (const int64_t bytes : {int64_t{1}, int64_t{100}, 128 * kKiB, (3 * kMiB) + 1}) {
    const Block block = cache.Take(bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data) % kAlignment, 0);
    std::memset(block.data, 1, bytes);
    cache.Give(block);
  }
  const Block first = cache.Take(100 * kMiB);
  *first.data = std::byte{7};
  cache.Give(first);
  const Block again = cache.Take((100 * kMiB) - 1);
  EXPECT_EQ(*again.data, std::byte{7});
  cache.Give(again);

  // A block of another size would lift the process far above its peak, so the old one goes.
  cache.Give(cache.Take(200 * kMiB));
  const Block fresh = cache.Take(100 * kMiB);
  EXPECT_EQ(*fresh.data, std::byte{0});
  cache.Give(fresh);
}

TEST(PageCutter, MappingsAreApartAndEachGoesBackByItself) {
  if (AreAddressesLimited()) GTEST_SKIP() << "nothing is cut under a limit on addresses";
  const auto is_mapped = [](void* page) { return msync(page, 1, MS_ASYNC) == 0; };
  PageCutter cutter;
  std::vector<std::span<char>> mappings;
  // More than one stretch.
  for (int i = 0; i < 99; ++i) {
    const int64_t bytes = i % 3 == 0 ? PageCutter::kLargestCut + (i % 2) : (200 * kKiB) + i;
    const std::span mapping = mappings.emplace_back(static_cast<char*>(cutter.Map(bytes)), bytes);
    ASSERT_EQ(mapping.front() | mapping.back(), 0);
    mapping.front() = mapping.back() = static_cast<char>(i + 1);
  }
  char* const rest = mappings.back().data() + RoundUp(std::ssize(mappings.back()), getpagesize());
  EXPECT_TRUE(is_mapped(rest));
  cutter.Release();
  EXPECT_FALSE(is_mapped(rest));
  for (int i = 0; i < std::ssize(mappings); ++i) {
    EXPECT_EQ(mappings[i].front(), i + 1);
    EXPECT_EQ(mappings[i].back(), i + 1);
    munmap(mappings[i].data(), mappings[i].size());
    EXPECT_FALSE(is_mapped(mappings[i].data()));
  }
}

TEST(StridedCopy, AgreesWithIndexArithmetic) {
  using enum ir::ElementType;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  std::vector<std::byte> memory(1 << 18);
  std::ranges::generate(memory, [&] { return static_cast<std::byte>(random()); });
  const std::byte* source = &memory[memory.size() / 2];
  for (int round = 0; round < 300; ++round) {
    ir::Type type{std::array{kU8, kF16, kF32, kF64, kC128}[below(5)]};
    for (int64_t rank = below(5); rank > 0; --rank) type.dims.push_back(below(rank > 2 ? 4 : 40));
    const int width = ir::ByteWidth(type.element);
    const ir::Ints dense = ir::DenseByteStrides(type);
    ir::Ints strides = dense;
    for (int64_t& stride : strides) {
      if (below(2) == 0 || stride > 1000) stride = (below(101) - 50) * width;
    }
    std::vector<std::byte> target(type.bytes());
    ir::StridedCopy(type, source, strides, target.data(), dense);
    for (int64_t at = 0; at < type.bytes(); at += width) {
      int64_t from = 0;
      for (int d = 0; d < type.rank(); ++d) from += at / dense[d] % type.dims[d] * strides[d];
      ASSERT_EQ(std::memcmp(&target[at], source + from, width), 0) << type.ToString();
    }
  }
}

}  // namespace
}  // namespace keel::runtime
