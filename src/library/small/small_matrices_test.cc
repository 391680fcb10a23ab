#include "library/small/small_matrices.h"

#include <gtest/gtest.h>

#include <vector>

#include "library/testing.h"

namespace keel::library {
namespace {

using testing::Bytes;

constexpr int64_t kCount = 19;  // Leaves a vector partly filled.

struct Batch {
  explicit Batch(SmallMatrices shape)
      : shape(shape), numbers(kCount * shape.rows * shape.columns) {}

  double& operator()(int64_t matrix, int64_t row, int64_t column) {
    const int64_t entry = (row * shape.columns) + column;
    return numbers[shape.is_batch_last ? (entry * kCount) + matrix
                                       : (matrix * shape.rows * shape.columns) + entry];
  }

  template <typename Visit>
  void ForEach(const Visit& visit) {
    for (int64_t at = 0; at < std::ssize(numbers); ++at)
      visit(at / shape.columns / shape.rows, at / shape.columns % shape.rows, at % shape.columns);
  }

  SmallMatrices shape;
  std::vector<double> numbers;
};

// With a diagonal of 2, so that every step is exact.
Batch LowerTriangles(testing::Random& random, SmallMatrices shape) {
  Batch l(shape);
  l.ForEach([&](int64_t m, int64_t i, int64_t j) {
    if (j <= i) l(m, i, j) = i == j ? 2 : static_cast<double>(random.Between(-3, 3));
  });
  return l;
}

TEST(SmallMatrices, CholeskyAndSubstitutionUndoProducts) {
  testing::ForEachIsa([] {
    testing::Random random;
    for (const int64_t n : {1, 2, 5, 12}) {
      const SmallMatrices shape = {n, n, n % 2 == 0};
      Batch l = LowerTriangles(random, shape);
      Batch product(shape);
      product.ForEach([&](int64_t m, int64_t i, int64_t j) {
        for (int64_t k = 0; k < n; ++k) product(m, i, j) += l(m, i, k) * l(m, j, k);
      });
      const SmallBatch batch = {ir::ElementType::kF64, kCount};
      Batch factor(shape);
      std::vector<int32_t> statuses(kCount, -1);
      ASSERT_TRUE(
          testing::RunRoutine(SmallCholesky(batch, shape, shape),
                              {Bytes(product.numbers), Bytes(factor.numbers), Bytes(statuses)})
              .ok());
      EXPECT_EQ(statuses, std::vector<int32_t>(kCount));
      Batch solved(shape);
      ASSERT_TRUE(
          testing::RunRoutine(SmallSolve(batch, shape, shape, shape, {}),
                              {Bytes(l.numbers), Bytes(product.numbers), Bytes(solved.numbers)})
              .ok());
      l.ForEach([&](int64_t m, int64_t i, int64_t j) {
        EXPECT_EQ(j <= i ? factor(m, i, j) : 0, l(m, i, j));
        EXPECT_EQ(solved(m, j, i), l(m, i, j));
      });
    }
  });
}

TEST(SmallMatrices, LuPivotsAndReportsASingularMatrix) {
  testing::ForEachIsa([] {
    Batch a({2, 2});
    a.ForEach([&](int64_t m, int64_t i, int64_t j) {
      a(m, i, j) = static_cast<double>(m == 3 ? 1 : 1 + i + (2 * j));
    });
    Batch factors(a.shape);
    std::vector<int32_t> pivots(2 * kCount);
    std::vector<int32_t> statuses(kCount);
    ASSERT_TRUE(testing::RunRoutine(
                    SmallLu({ir::ElementType::kF64, kCount}, a.shape, a.shape, {2, 1}),
                    {Bytes(a.numbers), Bytes(factors.numbers), Bytes(pivots), Bytes(statuses)})
                    .ok());
    EXPECT_EQ(std::vector(factors.numbers.end() - 4, factors.numbers.end()),
              (std::vector<double>{2, 4, 0.5, 1}));
    EXPECT_EQ(std::vector(pivots.end() - 2, pivots.end()), (std::vector{2, 2}));
    EXPECT_EQ(std::vector(statuses.begin() + 2, statuses.begin() + 5), (std::vector{0, 2, 0}));
  });
}

}  // namespace
}  // namespace keel::library
