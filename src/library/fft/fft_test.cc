#include "library/fft/fft.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "base/status.h"
#include "library/testing.h"

namespace keel::library {
namespace {

using testing::Bytes;
using testing::Random;
using Exact = std::complex<long double>;

// In units of the type's epsilon, relative to the root mean square of the result.
constexpr double kMaxRmsError = 4;

Exact Root(int64_t power, int64_t order) {
  return std::polar(
      1.0L, -2 * std::numbers::pi_v<long double> * static_cast<long double>(power % order) / order);
}

// Calls visit(index of the first element, stride) for each line along a dimension.
template <typename Visitor>
void ForEachLine(const ir::Ints& dims, int64_t dimension, Visitor visit) {
  const int64_t stride = ir::RowMajorStrides(dims)[dimension];
  for (int64_t line = 0; line < ir::Type{.dims = dims}.elements() / dims[dimension]; ++line) {
    visit((line / stride * stride * dims[dimension]) + (line % stride), stride);
  }
}

// By the definition. Zeros are skipped, which makes long sparse inputs cheap.
std::vector<Exact> Spectrum(std::vector<Exact> values, const ir::Ints& dims, int64_t rank) {
  for (int64_t d = std::ssize(dims) - rank; d < std::ssize(dims); ++d) {
    std::vector<Exact> roots(dims[d]);
    for (int64_t j = 0; j < dims[d]; ++j) roots[j] = Root(j, dims[d]);
    std::vector<Exact> next(values.size());
    ForEachLine(dims, d, [&](int64_t first, int64_t stride) {
      for (int64_t j = 0; j < dims[d]; ++j) {
        const Exact value = values[first + (j * stride)];
        if (value == 0.0L) continue;
        for (int64_t k = 0; k < dims[d]; ++k)
          next[first + (k * stride)] += value * roots[j * k % dims[d]];
      }
    });
    values = std::move(next);
  }
  return values;
}

template <typename T>
std::vector<T> Parts(const std::vector<Exact>& values, bool is_real) {
  std::vector<T> parts;
  for (const Exact& value : values) {
    parts.push_back(static_cast<T>(value.real()));
    if (!is_real) parts.push_back(static_cast<T>(value.imag()));
  }
  return parts;
}

template <typename T>
void ExpectTransform(FftKind kind, const ir::Type& type, ir::IntSpan lengths, std::vector<T> input,
                     const std::vector<T>& expected) {
  const absl::StatusOr<Routine> routine = Fft(kind, type, lengths);
  ASSERT_TRUE(routine.ok());
  testing::ForEachIsa([&] {
    std::vector<T> output(expected.size());
    ASSERT_TRUE(testing::RunRoutine(*routine, {Bytes(input), Bytes(output)}).ok());
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < output.size(); ++i) {
      error += (output[i] - expected[i]) * (output[i] - expected[i]);
      size += expected[i] * expected[i];
    }
    EXPECT_LE(std::sqrt(error), kMaxRmsError * std::numeric_limits<T>::epsilon() * std::sqrt(size))
        << static_cast<int>(kind);
  });
}

template <typename T>
void ExpectBothWays(const std::vector<Exact>& values, const std::vector<Exact>& spectrum,
                    const ir::Ints& dims, int64_t rank, bool is_real) {
  const auto real = sizeof(T) == 4 ? ir::ElementType::kF32 : ir::ElementType::kF64;
  const auto complex = sizeof(T) == 4 ? ir::ElementType::kC64 : ir::ElementType::kC128;
  const ir::IntSpan lengths = ir::IntSpan(dims).last(rank);
  ir::Ints spectrum_dims = dims;
  if (is_real) spectrum_dims.back() = (dims.back() / 2) + 1;
  ExpectTransform(is_real ? FftKind::kRealForward : FftKind::kForward,
                  {is_real ? real : complex, dims}, lengths, Parts<T>(values, is_real),
                  Parts<T>(spectrum, false));
  ExpectTransform(is_real ? FftKind::kRealInverse : FftKind::kInverse, {complex, spectrum_dims},
                  lengths, Parts<T>(spectrum, false), Parts<T>(values, is_real));
}

void Check(Random& random, const ir::Ints& dims, int64_t rank, bool is_real) {
  SCOPED_TRACE(Cat(ir::ToString(dims), " of rank ", rank, is_real ? ", real" : ""));
  std::vector<Exact> values(ir::Type{.dims = dims}.elements());
  for (int64_t i = 0; i < (values.size() < 1000 ? 200 : 5); ++i) {
    values[random.Between(0, std::ssize(values) - 1)] =
        Exact(random.Between(-99, 99), is_real ? 0 : random.Between(-99, 99));
  }
  const std::vector<Exact> whole = Spectrum(values, dims, rank);
  std::vector<Exact> spectrum;
  for (int64_t i = 0; i < std::ssize(whole); ++i) {
    if (!is_real || i % dims.back() <= dims.back() / 2) spectrum.push_back(whole[i]);
  }
  ExpectBothWays<float>(values, spectrum, dims, rank, is_real);
  ExpectBothWays<double>(values, spectrum, dims, rank, is_real);
}

TEST(Fft, EveryShortLength) {
  Random random;
  for (int64_t length = 1; length <= 80; ++length) {
    for (const bool is_real : {false, true})
      Check(random, {random.OneOf({1, 3, 17}), length}, 1, is_real);
  }
}

TEST(Fft, SeveralDimensions) {
  Random random;
  for (int round = 0; round < 40; ++round) {
    ir::Ints dims(random.Between(2, 4));
    for (int64_t& size : dims) size = random.OneOf({1, 2, 3, 4, 6, 7, 16, 37, 128});
    if (ir::Type{.dims = dims}.elements() < 5000)
      Check(random, dims, random.Between(2, std::min<int64_t>(3, std::ssize(dims))),
            round % 2 == 1);
  }
}

TEST(Fft, LongLines) {
  Random random;
  for (const int64_t length : {128, 961, 1000, 4096, 5005, 10'007, 29'791})
    Check(random, {length}, 1, false);
  Check(random, {2, 2 * 2053}, 1, true);
  Check(random, {6, 4096}, 1, true);
  Check(random, {10000}, 1, true);
  Check(random, {4200, 3}, 2, false);
}

TEST(Fft, LargePrimes) {
  Random random;
  for (const int64_t length : {257, 25 * 41, 59 * 61, 6 * 67, 2039, 2053, 67 * 71, 4100 * 67})
    Check(random, {length < 3000 ? 19 : 1, length}, 1, length % 3 == 0);
  Check(random, {257, 67}, 2, true);
  Check(random, {2053, 3}, 2, false);
}

TEST(Fft, RealInverseIgnoresImpossibleImaginaryParts) {
  ExpectTransform<float>(FftKind::kRealInverse, {ir::ElementType::kC64, {2}}, ir::Ints{2},
                         {4, 9, 2, 7}, {3, 1});
  ExpectTransform<float>(FftKind::kRealInverse, {ir::ElementType::kC64, {2}}, ir::Ints{3},
                         {3, 9, 0, 0}, {1, 1, 1});
}

TEST(Fft, HugeLengthsArePlannedWithoutTheirMemory) {
  for (const int64_t length :
       {int64_t{1} << 40, (int64_t{1} << 40) + 15, int64_t{29'791} * 29'791 * 961}) {
    const absl::StatusOr<Routine> routine =
        Fft(FftKind::kForward, {ir::ElementType::kC64, {length}}, ir::Ints{length});
    ASSERT_TRUE(routine.ok());
    EXPECT_GE(routine->workspace_bytes, 8 * length);
  }
}

}  // namespace
}  // namespace keel::library
