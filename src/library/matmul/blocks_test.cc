#include "library/matmul/blocks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <complex>
#include <vector>

#include "library/matmul/matmul.h"
#include "library/matmul/tile_grid.h"
#include "library/testing.h"

namespace keel::library {
namespace {

using testing::Random;

// With scratch of just the promised size, of which all that is not written reads as NaN or -1.
template <typename T>
void ExpectSameWithKeptLeft(TileProduct<T> product) {
  struct alignas(runtime::kAlignment) Line {
    std::byte bytes[runtime::kAlignment];
  };
  const auto junk = [](int64_t bytes) {
    std::vector<Line> lines(CeilDiv(bytes, runtime::kAlignment));
    std::ranges::fill(testing::Bytes(lines), std::byte{0xff});
    return lines;
  };
  testing::ForEachIsa([&] {
    constexpr int64_t kReal = sizeof(RealOf<T>);
    const bool copies_left = product.a.narrow || product.a.column_stride != 1;
    product.depth = BlockDepth(product.m, copies_left);
    std::vector<Line> kept = junk(product.m * StrideOfCopy(product.depth, kReal) * kReal);
    std::vector<Line> scratch = junk(kProductScratchBytes);
    const std::atomic<bool> cancelled = false;
    const auto sums = [&](void* kept_left) {
      std::vector<T> out(product.m * product.n);
      product.c = out.data();
      product.kept_left = kept_left;
      MultiplyInBlocks(product, {.scratch = scratch[0].bytes, .cancelled = &cancelled});
      return out;
    };
    EXPECT_TRUE(sums(kept.data()) == sums(nullptr));
    EXPECT_NE(kept[0].bytes[0], std::byte{0xff});
  });
}

template <typename T>
const char* Address(const std::vector<T>& numbers) {
  return reinterpret_cast<const char*>(numbers.data());
}

template <typename T>
void CheckLayouts(Random& random, int64_t m, int64_t n, int64_t k) {
  SCOPED_TRACE(ir::ToString(ir::Ints{sizeof(T), m, n, k}));
  const std::vector<T> a = random.Numbers<T>(m * k);
  const std::vector<T> b = random.Numbers<T>(k * n);
  ExpectSameWithKeptLeft<T>({m, n, k, {Address(a), k, 1}, {Address(b), n, 1}, nullptr, n});
  ExpectSameWithKeptLeft<T>({m, n, k, {Address(a), 1, m}, {Address(b), 1, k}, nullptr, n});
}

TEST(KeptLeft, ChangesNoSum) {
  Random random;
  CheckLayouts<float>(random, 104, 530, 1021);
  CheckLayouts<float>(random, 13, 290, 515);
  CheckLayouts<double>(random, 61, 256, 1024);
  CheckLayouts<double>(random, 19, 139, 531);
  CheckLayouts<std::complex<float>>(random, 57, 150, 300);
  CheckLayouts<std::complex<double>>(random, 20, 70, 300);
}

TEST(KeptLeft, HoldsWidenedNumbersAndPairs) {
  constexpr int64_t kM = 59;
  constexpr int64_t kN = 530;
  constexpr int64_t kK = 1021;
  Random random;
  std::vector<int8_t> bytes(kK * kN);
  for (int8_t& byte : bytes) byte = static_cast<int8_t>(random.Between(0, 99));
  const Operand b = {Address(bytes), kN, 1, simd::Narrow::kI8};
  for (const Operand& a : {Operand{b.data, kK, 1, b.narrow}, Operand{b.data, 1, kM, b.narrow}}) {
    ExpectSameWithKeptLeft<float>({kM, kN, kK, a, b, nullptr, kN});
    ExpectSameWithKeptLeft<uint32_t>({kM, kN, kK, a, b, nullptr, kN});
  }
}

TEST(KeptLeft, IsNotReadWhereTheFirstBlockLeftRowsOrTermsOut) {
  constexpr int64_t kM = 192;
  constexpr int64_t kN = 5 * kWantedColumns;
  constexpr int64_t kK = 512;
  Random random;
  std::vector<double> a = random.Numbers<double>(kM * kK);
  const std::vector<double> b = random.Numbers<double>(kK * kN);
  std::vector<uint8_t> flags(kM / kWantedRows * 5, 1);
  for (int64_t i = 48 / kWantedRows; i < 96 / kWantedRows; ++i) std::fill_n(&flags[i * 5], 2, 0);
  for (const Operand& left : {Operand{Address(a), kK, 1}, Operand{Address(a), 1, kM}}) {
    ExpectSameWithKeptLeft<double>(
        {kM, kN, kK, left, {Address(b), kN, 1}, nullptr, kN, false, {flags.data(), 5}});
  }
  for (int64_t i = 48; i < 96; ++i) std::fill_n(&a[i * kK], kK / 2, 0);
  ExpectSameWithKeptLeft<double>(
      {kM, kN, kK, {Address(a), kK, 1}, {Address(b), kN, 1}, nullptr, kN});
}

TEST(KeptLeft, IsForTilesThatGoThroughItOftenAndFitsTheScratch) {
  const auto bytes = [](const ProductWork& work) {
    return KeptLeftBytes(work, CutForCores(work, 2));
  };
  EXPECT_EQ(bytes({.m = 512, .n = 512, .k = 512}), 0);
  testing::ForEachIsa([&] {
    if (HasWidePanels()) return;  // Then its tiles are tall, and take one pass.
    EXPECT_GT(bytes({.m = 2048, .n = 2048, .k = 2048, .copies_left = true}), 0);
  });
  const TileGrid wide = {.rows = {2048, 512}, .columns = {2048, 1024}, .terms = {2048, 2048}};
  EXPECT_GT(KeptLeftBytes({.m = 2048, .n = 2048, .k = 2048, .copies_left = true}, wide), 0);
  for (const int64_t size : {2048, 5000, 20'000}) {
    const MatmulShape s = {ir::ElementType::kF64, {},           size, size, size,
                           {{}, size, 1},         {{}, size, 1}};
    EXPECT_LE(Matmul(s, 2).phases[0]->traits().scratch_bytes, runtime::kMaxScratchBytes) << size;
  }
}

}  // namespace
}  // namespace keel::library
