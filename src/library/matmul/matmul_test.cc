#include "library/matmul/matmul.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "library/matmul/panels.h"
#include "library/matmul/stream_grid.h"
#include "library/matmul/tile_grid.h"
#include "library/testing.h"

namespace keel::library {
namespace {

using ir::ElementType;
using testing::Bytes;
using testing::Random;

constexpr ElementType kElements[] = {ElementType::kF32, ElementType::kF64, ElementType::kC64,
                                     ElementType::kC128};

// Possibly transposed, with gaps between its lines, and with its batch dimensions in either order,
// or with the last of them inside the lines.
MatrixLayout RandomLayout(Random& random, const ir::Ints& batch, int64_t rows, int64_t columns) {
  const int64_t gap = random.OneOf({0, 0, 3, std::max(rows, columns) < 2000 ? 128 : 1});
  MatrixLayout layout = {.row_stride = columns + gap};
  if (random.Between(0, 1) == 1) layout = {.row_stride = 1, .column_stride = rows + gap};
  const int64_t size = (rows * layout.row_stride) + (columns * layout.column_stride);
  layout.batch_strides =
      random.Between(0, 1) == 1 ? ir::Ints{size, size * batch[0]} : ir::Ints{size * batch[1], size};
  if (random.Between(0, 2) == 0) {
    int64_t& line = layout.column_stride == 1 ? layout.row_stride : layout.column_stride;
    layout.batch_strides = {size * batch[1], line};
    line *= batch[1];
  }
  return layout;
}

// Few rows, times the keys or the values of heads that lie side by side.
MatmulShape Attention(bool of_keys, int64_t rows, int64_t heads, int64_t tokens, int64_t width) {
  const int64_t k = of_keys ? width : tokens;
  MatmulShape s = {.batch = {2, heads},
                   .m = rows,
                   .n = of_keys ? tokens : width,
                   .k = k,
                   .lhs = {{heads * rows * k, rows * k}, k, 1},
                   .rhs = {{tokens * heads * width, width}, heads * width, 1}};
  if (of_keys) std::swap(s.rhs.row_stride, s.rhs.column_stride);
  return s;
}

int64_t Offset(const MatrixLayout& layout, int64_t outer, int64_t inner, int64_t row,
               int64_t column) {
  return (outer * layout.batch_strides[0]) + (inner * layout.batch_strides[1]) +
         (row * layout.row_stride) + (column * layout.column_stride);
}

template <typename T>
void ExpectRightProduct(Random& random, const MatmulShape& s, int cores = PlannedCores()) {
  std::vector<T> lhs =
      random.Numbers<T>(Offset(s.lhs, s.batch[0] - 1, s.batch[1] - 1, s.m - 1, s.k - 1) + 1);
  std::vector<T> rhs =
      random.Numbers<T>(Offset(s.rhs, s.batch[0] - 1, s.batch[1] - 1, s.k - 1, s.n - 1) + 1);
  std::vector<T> expected(s.batch[0] * s.batch[1] * s.m * s.n);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    const int64_t batch = i / (s.m * s.n);
    const T* row = &lhs[Offset(s.lhs, batch / s.batch[1], batch % s.batch[1], i / s.n % s.m, 0)];
    const T* column = &rhs[Offset(s.rhs, batch / s.batch[1], batch % s.batch[1], 0, i % s.n)];
    T sum = 0;
    for (int64_t k = 0; k < s.k; ++k)
      sum += row[k * s.lhs.column_stride] * column[k * s.rhs.row_stride];
    expected[i] = sum;
  }
  testing::ForEachIsa([&] {
    std::vector<T> out(expected.size(), T{99});
    ASSERT_TRUE(testing::RunRoutine(Matmul(s, cores), {Bytes(lhs), Bytes(rhs), Bytes(out)}).ok());
    EXPECT_TRUE(out == expected);
  });
}

void CheckProduct(Random& random, ElementType element, const ir::Ints& batch, int64_t m, int64_t n,
                  int64_t k) {
  const MatmulShape s = {element,
                         batch,
                         m,
                         n,
                         k,
                         RandomLayout(random, batch, m, k),
                         RandomLayout(random, batch, k, n)};
  SCOPED_TRACE(Cat(ir::Name(element), ir::ToString(batch),
                   ir::ToString(ir::Ints{m, n, k, s.lhs.row_stride, s.lhs.column_stride,
                                         s.rhs.row_stride, s.rhs.column_stride})));
  WithNumberType(element, [&]<typename T>(T) { ExpectRightProduct<T>(random, s); });
}

TEST(Matmul, OddShapesAndLayouts) {
  Random random;
  const auto size = [&] { return random.Between(1, random.OneOf({1, 4, 14, 70, 600})); };
  for (int round = 0; round < 400; ++round) {
    const ir::Ints batch = {random.OneOf({1, 1, 2}), random.OneOf({1, 1, 3})};
    const ir::Ints sizes = {size(), size(), size()};
    if (SaturatingProduct(ir::Join(batch, sizes)) > 1'000'000) continue;
    CheckProduct(random, kElements[random.OneOf({0, 0, 0, 1, 2, 3})], batch, sizes[0], sizes[1],
                 sizes[2]);
  }
}

TEST(Matmul, ShapesOfManyChunks) {
  Random random;
  for (const ElementType element : kElements) {
    CheckProduct(random, element, {1, 1}, 1, 1, 500'001);
    CheckProduct(random, element, {1, 1}, 1, 1100, 700);
    CheckProduct(random, element, {1, 1}, 1100, 1, 700);
    for (int i = 0; i < 4; ++i) CheckProduct(random, element, {1, 1}, 11, 37, 300);
    CheckProduct(random, element, {1, 2}, 13, 17, 5000);
    CheckProduct(random, element, {1, 1}, 601, 299, 11);
    CheckProduct(random, element, {40, 30}, 9, 10, 11);
    for (int i = 0; i < 6; ++i) CheckProduct(random, element, {5, 7}, 19, 32, 21);
  }
}

TEST(Matmul, BlocksThatArePackedByTheirFirstRows) {
  Random random;
  for (const int64_t columns : {15, 64, 77, 136}) {
    for (const int64_t rows : {13, 14, 15, 55}) {
      MatmulShape s = {ElementType::kF32, {1, 1},          rows, columns, 515 + rows,
                       {{0, 0}, 600, 1},  {{0, 0}, 139, 1}};
      ExpectRightProduct<float>(random, s);
      s.element = ElementType::kF64;
      ExpectRightProduct<double>(random, s);
    }
  }
}

TEST(Matmul, TallTilesAndEveryPaceOfFetching) {
  Random random;
  for (const auto [m, n, k] : {std::array<int64_t, 3>{389, 270, 519},
                               {50, 330, 300},
                               {100, 330, 261},
                               {200, 260, 300},
                               {54, 128, 7},
                               {54, 128, 71}}) {
    MatmulShape s = {ElementType::kF32, {1, 1}, m, n, k, {{0, 0}, k, 1}, {{0, 0}, n, 1}};
    ExpectRightProduct<float>(random, s, 1);
    s.element = ElementType::kF64;
    ExpectRightProduct<double>(random, s, 1);
  }
}

TEST(Matmul, SlicesOfEveryDepthAndEveryLastStrip) {
  Random random;
  for (const int64_t m : {13, 14, 15, 16, 17, 18, 42, 43, 49, 96, 199}) {
    const int64_t n = random.OneOf({64, 128, 150});
    const int64_t k = random.OneOf({32, 65, 100, 129, 263, 531});
    MatmulShape s = {ElementType::kF32, {1, 2}, m, n, k, {{0, 3}, k + 3, 1}, {{0, 1}, n + 1, 1}};
    ExpectRightProduct<float>(random, s, 1);
    s.element = ElementType::kF64;
    ExpectRightProduct<double>(random, s, 1);
  }
}

TEST(Matmul, AChunksFirstReadIsTheCornerOfItsWeights) {
  const std::vector<float> weights(size_t{300} * 512);
  const MatmulShape s = {ElementType::kF32, {1, 1},          300, 512, 300,
                         {{0, 0}, 300, 1},  {{0, 0}, 512, 1}};
  const TileGrid grid = CutForCores({.m = 300, .n = 512, .k = 300, .sums_in_blocks = true}, 16);
  const Phase tiles = Matmul(s, 16).phases[0];
  ASSERT_EQ(tiles->traits().fetched_buffer, 1);
  for (int64_t chunk = 0; chunk < grid.chunks(); ++chunk) {
    const Tile tile = grid[chunk];
    const FirstRead read = tiles->FirstReadOf(weights.data(), chunk);
    EXPECT_EQ(static_cast<const void*>(read.data),
              &weights[(tile.terms.begin * 512) + tile.columns.begin]);
    EXPECT_EQ(read.stride, 512 * sizeof(float));
    EXPECT_LE(read.rows, tile.terms.size());
  }
}

TEST(Matmul, HeadsThatShareTheirLines) {
  Random random;
  for (const bool of_keys : {false, true}) {
    for (int64_t rows = 1; rows <= 12; ++rows)
      ExpectRightProduct<float>(random, Attention(of_keys, rows, 3, 67 + rows, 64 + rows % 3));
    ExpectRightProduct<float>(random, Attention(of_keys, 12, 131, 7, 64));
    ExpectRightProduct<float>(random, Attention(of_keys, 2, 2, 9000, 65));
    MatmulShape s = Attention(of_keys, 3, 2, 70, 4500);
    s.element = ElementType::kF64;
    ExpectRightProduct<double>(random, s);
  }
}

// A small whole number, as its bits and its value.
std::pair<uint16_t, float> AnyNarrow(Random& random, ElementType type) {
  using enum ElementType;
  const auto whole = static_cast<int>(random.Between(-8, 7));
  const auto value = static_cast<float>(ir::IsUnsigned(type) ? whole + 8 : whole);
  if (IsInteger(type)) return {static_cast<int>(value) & ((1 << BitWidth(type)) - 1), value};
  const auto bits = std::bit_cast<uint32_t>(value);
  if (type == kBF16 || whole == 0) return {bits >> 16, value};
  const int mantissa = type == kF16 ? 10 : (type == kF8E5M2 ? 2 : 3);
  const uint32_t bias = type == kF8E4M3FN ? 7 : 15;
  const uint32_t size = ((bits & 0x7fffffff) - ((127 - bias) << 23)) >> (23 - mantissa);
  return {(bits >> 31 << (BitWidth(type) - 1)) | size, value};
}

struct NarrowMatrix {
  NarrowMatrix(Random& random, ElementType type, int64_t count) : wide(count) {
    for (float& value : wide) {
      const auto [bits, number] = AnyNarrow(random, type);
      value = number;
      for (int i = 0; i < ByteWidth(type); ++i) narrow.push_back(bits >> (8 * i));
    }
  }

  std::vector<float> wide;
  std::vector<uint8_t> narrow;
};

template <typename Sum>
void ExpectProduct(const MatmulShape& s, std::span<std::byte> lhs, std::span<std::byte> rhs,
                   const std::vector<float>& expected) {
  testing::ForEachIsa([&] {
    std::vector<Sum> out(expected.size(), 99);
    ASSERT_TRUE(testing::RunRoutine(Matmul(s), {lhs, rhs, Bytes(out)}).ok());
    EXPECT_TRUE(std::ranges::equal(out, expected));
  });
}

TEST(Matmul, NarrowOperandsGiveWhatTheirWidenedCopiesDo) {
  using enum ElementType;
  constexpr std::array kTypes = {kBF16, kF16, kF8E4M3FN, kF8E5M2, kI8, kU8, kI4, kU4};
  Random random;
  for (int round = 0; round < 128; ++round) {
    SCOPED_TRACE(round);
    const ElementType left = kTypes[round / 8 % 8];
    const ElementType right = kTypes[round % 8];
    MatmulShape s = {kF32,
                     {1, 2},
                     random.OneOf({1, 1, 2, 3, 7, 13, 57}),
                     random.OneOf({1, 7, 32, 45, 300}),
                     random.OneOf({1, 7, 32, 77, 531})};
    s.lhs = RandomLayout(random, s.batch, s.m, s.k);
    s.rhs = RandomLayout(random, s.batch, s.k, s.n);
    NarrowMatrix lhs(random, left, Offset(s.lhs, 0, 1, s.m - 1, s.k - 1) + 1);
    NarrowMatrix rhs(random, right, Offset(s.rhs, 0, 1, s.k - 1, s.n - 1) + 1);
    std::vector<float> expected(2 * s.m * s.n);
    ASSERT_TRUE(
        testing::RunRoutine(Matmul(s), {Bytes(lhs.wide), Bytes(rhs.wide), Bytes(expected)}).ok());
    s.narrow_rhs = right;
    ExpectProduct<float>(s, Bytes(lhs.wide), Bytes(rhs.narrow), expected);
    s.narrow_lhs = left;
    ExpectProduct<float>(s, Bytes(lhs.narrow), Bytes(rhs.narrow), expected);
    if (!IsInteger(left) || !IsInteger(right)) continue;
    s.element = kI32;
    ExpectProduct<int32_t>(s, Bytes(lhs.narrow), Bytes(rhs.narrow), expected);
    s.narrow_lhs = s.narrow_rhs = std::nullopt;
    std::vector<int32_t> left_words(lhs.wide.begin(), lhs.wide.end());
    std::vector<int32_t> right_words(rhs.wide.begin(), rhs.wide.end());
    ExpectProduct<int32_t>(s, Bytes(left_words), Bytes(right_words), expected);
  }
}

TEST(Matmul, TermsOfZeroAreLeftOutOnlyAgainstFiniteNumbers) {
  const MatmulShape s = {
      .m = 200, .n = 70, .k = 1100, .lhs = {.row_stride = 1100}, .rhs = {.row_stride = 70}};
  std::vector<float> band(s.m * s.k);
  for (int64_t i = 0; i < s.m; ++i) std::fill_n(&band[(i * s.k) + (3 * i)], 9, 1);
  std::vector<float> rhs(s.k * s.n, 2);
  rhs[(1050 * s.n) + 69] = std::numeric_limits<float>::infinity();
  testing::ForEachIsa([&] {
    std::vector<float> out(s.m * s.n, 99);
    ASSERT_TRUE(testing::RunRoutine(Matmul(s), {Bytes(band), Bytes(rhs), Bytes(out)}).ok());
    for (int64_t i = 0; i < std::ssize(out); ++i)
      ASSERT_TRUE(i % s.n == 69 ? std::isnan(out[i]) : out[i] == 18) << i;
  });
}

TEST(Matmul, WantedBlocksAreComputedAndWholeRowsOfOthersAreNot) {
  MatmulShape s = {
      .m = 250, .n = 300, .k = 9, .lhs = {.row_stride = 9}, .rhs = {.row_stride = 300}};
  const int64_t columns = CeilDiv(s.n, kWantedColumns);
  s.wanted = {.row_stride = columns};
  Random random;
  std::vector<uint8_t> flags(CeilDiv(s.m, kWantedRows) * columns);
  for (size_t i = 0; i < flags.size() / 2; ++i) flags[i] = random.Between(0, 3) == 0 ? 1 : 0;
  std::vector<float> ones(s.m * s.k, 1);
  std::vector<float> rhs(s.k * s.n);
  for (int64_t i = 0; i < std::ssize(rhs); ++i) rhs[i] = static_cast<float>(1 + (i % s.n));
  testing::ForEachIsa([&] {
    std::vector<float> out(s.m * s.n, 99);
    ASSERT_TRUE(
        testing::RunRoutine(Matmul(s), {Bytes(ones), Bytes(rhs), Bytes(flags), Bytes(out)}).ok());
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      const bool is_wanted =
          flags[(i / s.n / kWantedRows * columns) + (i % s.n / kWantedColumns)] != 0;
      ASSERT_TRUE(out[i] == 9 * rhs[i % s.n] || (out[i] == 0 && !is_wanted)) << i;
    }
    EXPECT_EQ(out.back(), 0);
  });
}

TEST(Matmul, LinesWholePagesApart) {
  Random random;
  MatmulShape s = {ElementType::kF32, {1, 1}, 250, 100, 21, {{0, 0}, 1024, 1}, {{0, 0}, 1024, 1}};
  ExpectRightProduct<float>(random, s);
  s.element = ElementType::kF64;
  std::swap(s.lhs.row_stride, s.lhs.column_stride);
  ExpectRightProduct<double>(random, s);
}

TEST(Matmul, InfinityAndNanStayInTheirRows) {
  const MatmulShape s = {
      .m = 20, .n = 19, .k = 3, .lhs = {.row_stride = 3}, .rhs = {.row_stride = 19}};
  std::vector<float> lhs(s.m * s.k, 1);
  std::vector<float> rhs(s.k * s.n, 1);
  lhs[0] = std::numeric_limits<float>::infinity();
  lhs[s.k] = std::numeric_limits<float>::quiet_NaN();
  testing::ForEachIsa([&] {
    std::vector<float> out(s.m * s.n);
    ASSERT_TRUE(testing::RunRoutine(Matmul(s), {Bytes(lhs), Bytes(rhs), Bytes(out)}).ok());
    for (int64_t j = 0; j < s.n; ++j) {
      EXPECT_TRUE(std::isinf(out[j]) && std::isnan(out[s.n + j]) && out[(2 * s.n) + j] == 3) << j;
    }
  });
}

TEST(Matmul, TheErrorOfASumDoesNotGrowWithItsLength) {
  for (const auto& [m, n] : {std::array<int64_t, 2>{1, 1}, {1, 70}, {7, 20}, {13, 5}}) {
    const int64_t k = 20'000'000 / m / n;
    const MatmulShape s = {
        .m = m, .n = n, .k = k, .lhs = {.row_stride = k}, .rhs = {.row_stride = n}};
    std::vector<float> lhs(m * k, 0.1F);
    std::vector<float> rhs(k * n, 1);
    rhs[0] = n > 1 ? std::numeric_limits<float>::infinity() : 1;
    std::vector<float> out(m * n);
    ASSERT_TRUE(testing::RunRoutine(Matmul(s), {Bytes(lhs), Bytes(rhs), Bytes(out)}).ok());
    EXPECT_NEAR(out.back() / (double{0.1F} * static_cast<double>(k)), 1, 1e-5) << m << " " << n;
    EXPECT_EQ(std::isinf(out[0]), n > 1);
  }
}

TEST(Matmul, SumsThatUnderflowAreTheSameZeroInEveryTile) {
  const MatmulShape s = {
      .m = 1, .n = 7, .k = 64, .lhs = {}, .rhs = {.row_stride = 1, .column_stride = 64}};
  std::vector<float> lhs(s.k, -1e-30F);
  std::vector<float> rhs(s.k * s.n, 1e-30F);
  testing::ForEachIsa([&] {
    std::vector<uint32_t> out(s.n, 1);
    ASSERT_TRUE(testing::RunRoutine(Matmul(s), {Bytes(lhs), Bytes(rhs), Bytes(out)}).ok());
    EXPECT_EQ(out, std::vector<uint32_t>(s.n, 0));
  });
}

TEST(Matmul, CancelledChunksDoNothing) {
  const MatmulShape s = {
      .m = 8, .n = 8, .k = 8, .lhs = {.row_stride = 8}, .rhs = {.row_stride = 8}};
  std::vector<float> ones(64, 1);
  std::vector<float> out(64, -1);
  const std::atomic<bool> cancelled = true;
  ASSERT_TRUE(testing::RunRoutine(Matmul(s), {Bytes(ones), Bytes(ones), Bytes(out)},
                                  {.cancelled = &cancelled})
                  .ok());
  EXPECT_EQ(out, std::vector<float>(64, -1));
}

TEST(Matmul, TheNumberOfCoresChangesTheChunksButNoBit) {
  std::vector<MatmulShape> shapes = {Attention(true, 4, 4, 1000, 64),
                                     Attention(false, 4, 4, 1000, 67)};
  for (const auto& [m, n, k] : {std::array<int64_t, 3>{400, 300, 500},
                                {131, 530, 700},
                                {400, 130, 700},
                                {40, 50, 9000},
                                {196, 256, 1000},
                                {49, 448, 2001},
                                {40, 64, 4096},
                                {1, 1203, 700},
                                {5, 1203, 700},
                                {1203, 3, 700}}) {
    for (const MatrixLayout& rhs : {MatrixLayout{{0, 0}, n, 1}, MatrixLayout{{0, 0}, 1, k}})
      shapes.push_back({ElementType::kF32, {1, 1}, m, n, k, {{0, 0}, k, 1}, rhs});
  }
  shapes.push_back({ElementType::kF32, {1, 1}, 70, 1100, 300, {{0, 0}, 1, 70}, {{0, 0}, 1100, 1}});
  Random random;
  std::vector<float> numbers(1'000'000);
  for (float& number : numbers) number = static_cast<float>(random.Between(-999, 999)) / 7;
  for (const MatmulShape& s : shapes) {
    SCOPED_TRACE(ir::ToString(ir::Ints{s.m, s.n, s.k, s.rhs.row_stride}));
    const auto product = [&](int cores) {
      std::vector<float> out(SaturatingProduct(s.batch) * s.m * s.n);
      EXPECT_TRUE(
          testing::RunRoutine(Matmul(s, cores), {Bytes(numbers), Bytes(numbers), Bytes(out)}).ok());
      return out;
    };
    EXPECT_LT(Matmul(s, 1).phases[0]->traits().chunks, Matmul(s, 64).phases[0]->traits().chunks);
    EXPECT_TRUE(product(1) == product(64));
  }
}

TEST(Matmul, SumsAreCutBetweenTheirBlocksOnlyForManyCoresAndKeepTheirBits) {
  Random random;
  for (const ElementType element : kElements) {
    SCOPED_TRACE(ir::Name(element));
    WithNumberType(element, [&]<typename T>(T) {
      std::vector<RealOf<T>> reals(size_t{2} * 64 * 2001);
      for (RealOf<T>& real : reals) real = static_cast<RealOf<T>>(random.Between(-999, 999)) / 7;
      const MatmulShape s = {element, {1, 1}, 45, 64, 2001, {{0, 0}, 2001, 1}, {{0, 0}, 64, 1}};
      testing::ForEachIsa([&] {
        const auto product = [&](const Routine& routine) {
          std::vector<T> out(s.m * s.n);
          EXPECT_TRUE(testing::RunRoutine(routine, {Bytes(reals), Bytes(reals), Bytes(out)}).ok());
          return out;
        };
        const Routine whole = Matmul(s, 1);
        const Routine cut = Matmul(s, 256);
        if (element == ElementType::kF32) {
          EXPECT_EQ(whole.workspace_bytes, 0);
          EXPECT_GT(cut.workspace_bytes, 0);
        }
        EXPECT_TRUE(product(whole) == product(cut));
      });
    });
  }
}

TEST(TileGrid, StreamedProductsAreCutBetweenTheLinesOfTheirLargeOperand) {
  const auto cut = [](const MatmulShape& s, int cores = 2) {
    return CutBetweenLines(s, StreamingOf(s).value_or(Streaming()), cores);
  };
  MatmulShape s = {.m = 1,
                   .n = 5632,
                   .k = 2048,
                   .lhs = {},
                   .rhs = {.row_stride = 5632},
                   .narrow_rhs = ElementType::kI8};
  EXPECT_EQ(cut(s).columns.count(), 1);
  EXPECT_GE(cut(s).terms.count(), 8);
  EXPECT_GE(cut(s, 64).chunks(), 64);
  s.rhs = {.row_stride = 1, .column_stride = s.k};
  EXPECT_EQ(cut(s).terms.count(), 1);
  EXPECT_GE(cut(s, 64).chunks(), 64);
  for (const bool of_keys : {false, true})
    EXPECT_EQ(cut(Attention(of_keys, 3, 3, 4096, 64)).batch.step, 3);
  EXPECT_GE(cut({.m = 1, .n = 1, .k = 100'000'000, .lhs = {}, .rhs = {.row_stride = 1}}).chunks(),
            64);
}

TEST(TileGrid, LargeProductsOfAnyFormHaveWorkForManyThreads) {
  testing::ForEachIsa([] {
    for (const ProductWork& work :
         {ProductWork{.m = 8192, .n = 8, .k = 8192}, ProductWork{.m = 16, .n = 16, .k = 10'000'000},
          ProductWork{.batch = 4096, .m = 64, .n = 64, .k = 64}}) {
      EXPECT_GE(CutByShape(work).chunks(), 64) << work.m << " " << work.n << " " << work.k;
    }
    for (const ProductWork& work :
         {ProductWork{.m = 512, .n = 512, .k = 512}, ProductWork{.m = 49, .n = 512, .k = 4608},
          ProductWork{.m = 16, .n = 16, .k = 10'000'000}}) {
      EXPECT_GE(CutForCores(work, 64).chunks(), 64) << work.m << " " << work.n << " " << work.k;
    }
    EXPECT_EQ(CutForCores({.m = 32, .n = 32, .k = 32}, 64).chunks(), 1);
  });
}

TEST(TileGrid, ALeftOperandBeyondTheCachesMeetsSeveralBlocksOfColumnsInATile) {
  testing::ForEachIsa([] {
    for (const int64_t size : {2048, 3072, 4096}) {
      const TileGrid grid =
          CutForCores({.element = ir::ElementType::kF64, .m = size, .n = size, .k = size}, 2);
      EXPECT_GE(grid.columns.step, 2 * BlockColumns<double>(BlockDepth(size, false))) << size;
    }
  });
}

}  // namespace
}  // namespace keel::library
