#include "library/conv/convolution.h"

#include <gtest/gtest.h>

#include "library/matmul/tile_grid.h"
#include "library/testing.h"

namespace keel::library {
namespace {

using ir::ElementType;
using testing::Bytes;
using testing::Random;

// The pixel of the input under a tap, or -1.
int64_t InputPixel(const ConvolutionShape& s, int64_t pixel, int64_t tap) {
  int64_t result = 0;
  int64_t weight = 1;
  for (auto d = std::ssize(s.input_size) - 1; d >= 0; --d) {
    const int64_t at = (pixel % s.output_size[d] * s.strides[d]) +
                       (tap % s.kernel_size[d] * s.kernel_dilation[d]) - s.padding_low[d];
    if (at < 0 || at % s.input_dilation[d] != 0 || at / s.input_dilation[d] >= s.input_size[d])
      return -1;
    result += at / s.input_dilation[d] * weight;
    weight *= s.input_size[d];
    pixel /= s.output_size[d];
    tap /= s.kernel_size[d];
  }
  return result + (pixel * weight);
}

template <typename T>
void ExpectResult(const absl::StatusOr<Routine>& routine, std::vector<T>& lhs, std::vector<T>& rhs,
                  const std::vector<T>& expected) {
  ASSERT_TRUE(routine.ok());
  testing::ForEachIsa([&] {
    std::vector<T> out(expected.size(), T{99});
    ASSERT_TRUE(testing::RunRoutine(*routine, {Bytes(lhs), Bytes(rhs), Bytes(out)}).ok());
    EXPECT_TRUE(out == expected);
  });
}

template <typename T>
void ExpectRightConvolution(Random& random, const ConvolutionShape& s) {
  const int64_t pixels = s.batch * SaturatingProduct(s.output_size);
  const int64_t taps = SaturatingProduct(s.kernel_size);
  const int64_t columns = s.groups * s.output_channels;
  std::vector<T> input =
      random.Numbers<T>(s.batch * SaturatingProduct(s.input_size) * s.groups * s.input_channels);
  std::vector<T> kernel = random.Numbers<T>(taps * s.input_channels * columns);
  std::vector<T> output_gradient = random.Numbers<T>(pixels * columns);
  std::vector<T> output(output_gradient.size());
  std::vector<T> kernel_gradient(kernel.size());
  for (int64_t pair = 0; pair < pixels * taps; ++pair) {
    const int64_t source = InputPixel(s, pair / taps, pair % taps);
    for (int64_t i = 0; source >= 0 && i < s.input_channels * columns; ++i) {
      const int64_t group = i % columns / s.output_channels;
      const T value = input[(((source * s.groups) + group) * s.input_channels) + (i / columns)];
      const int64_t weight = (pair % taps * s.input_channels * columns) + i;
      const int64_t result = (pair / taps * columns) + (i % columns);
      output[result] += value * kernel[weight];
      kernel_gradient[weight] += value * output_gradient[result];
    }
  }
  ExpectResult(Convolution(s), input, kernel, output);
  if (SaturatingProduct(s.input_dilation) == 1)
    ExpectResult(KernelGradient(s), input, output_gradient, kernel_gradient);
}

void Check(Random& random, const ConvolutionShape& s) {
  std::string description =
      Cat(ir::Name(s.element),
          ir::ToString(ir::Ints{s.batch, s.groups, s.input_channels, s.output_channels}));
  for (const ir::Ints* list : {&s.input_size, &s.kernel_size, &s.output_size, &s.strides,
                               &s.padding_low, &s.input_dilation, &s.kernel_dilation}) {
    description += ir::ToString(*list);
  }
  SCOPED_TRACE(description);
  WithNumberType(s.element, [&]<typename T>(T) { ExpectRightConvolution<T>(random, s); });
}

ConvolutionShape RandomShape(Random& random) {
  constexpr ElementType kElements[] = {ElementType::kF32, ElementType::kF64, ElementType::kC64,
                                       ElementType::kC128};
  ConvolutionShape s = {.element = kElements[random.OneOf({0, 0, 0, 1, 2, 3})],
                        .batch = random.Between(1, 3)};
  s.groups = random.OneOf({1, 1, 1, 2, 3});
  s.input_channels = random.OneOf({1, 2, 3, 16, 19});
  s.output_channels = random.OneOf({1, 2, 5, 16, 35});
  if (random.Between(0, 4) == 0) {
    s.groups = random.OneOf({2, 16, 67, 130});
    s.input_channels = s.output_channels = 1;
  }
  if (random.Between(0, 9) == 0) s.groups = s.input_channels = s.output_channels = 1;
  const bool has_holes = random.Between(0, 2) == 0;
  for (int64_t d = random.OneOf({0, 1, 1, 2, 2, 2, 3, 4}); d > 0; --d) {
    s.input_size.push_back(random.Between(1, 9));
    s.kernel_size.push_back(random.Between(1, 4));
    s.output_size.push_back(random.Between(1, 9));
    s.strides.push_back(random.OneOf({1, 1, 2, 3, 4}));
    s.padding_low.push_back(random.Between(-2, 4));
    s.input_dilation.push_back(has_holes ? random.OneOf({1, 2, 3, 4, 6}) : 1);
    s.kernel_dilation.push_back(random.OneOf({1, 1, 2, 3}));
  }
  return s;
}

TEST(Convolution, OddShapes) {
  Random random;
  for (int round = 0; round < 500; ++round) {
    const ConvolutionShape s = RandomShape(random);
    const ir::Ints counts = {s.batch, s.groups, s.input_channels, s.output_channels};
    if (SaturatingProduct(ir::Join(counts, s.kernel_size, s.output_size)) < 300'000)
      Check(random, s);
  }
}

TEST(Convolution, ShapesOfManyBlocks) {
  Random random;
  constexpr ElementType kF32 = ElementType::kF32;
  // A first layer, and the input's gradient of a strided one.
  Check(random, {kF32, 5, 1, 3, 20, {33, 31}, {3, 3}, {33, 31}, {1, 1}, {1, 1}, {1, 1}, {1, 1}});
  Check(random, {kF32, 3, 1, 40, 9, {16, 15}, {3, 3}, {31, 30}, {1, 1}, {2, 1}, {2, 2}, {1, 1}});
  // Without padding along the lines, whose taps are then read together.
  Check(random, {kF32, 3, 1, 3, 40, {30, 37}, {7, 7}, {15, 16}, {2, 2}, {3, 0}, {1, 1}, {1, 1}});
  Check(random, {kF32, 2, 1, 200, 20, {9}, {4}, {6}, {1}, {0}, {1}, {1}});
  // A kernel as large as the image.
  Check(random, {kF32, 5, 1, 16, 7, {40, 40}, {20, 20}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {2, 2}});
  Check(random, {kF32, 1, 1, 70, 9, {2000}, {3000}, {3}, {1}, {1}, {2}, {1}});
  // Channels for several blocks.
  Check(random, {kF32, 1, 1, 700, 300, {3}, {2}, {5}, {1}, {1}, {2}, {1}});
  Check(random, {kF32, 1, 2, 350, 270, {3}, {2}, {4}, {1}, {1}, {1}, {1}});
  // Few pixels and whole panels, which go slice by slice: with several taps in a block, or one.
  Check(random, {kF32, 1, 1, 40, 128, {7, 7}, {3, 3}, {7, 7}, {1, 1}, {1, 1}, {1, 1}, {1, 1}});
  Check(random, {kF32, 1, 2, 300, 64, {27}, {2}, {14}, {2}, {1}, {1}, {1}});
  Check(random, {ElementType::kF64, 2, 1, 67, 32, {50}, {3}, {50}, {1}, {1}, {1}, {1}});
  // Pointwise, depthwise, and a long filter on one channel.
  Check(random, {kF32, 2, 1, 17, 33, {9, 9}, {1, 1}, {9, 9}, {1, 1}, {0, 0}, {1, 1}, {1, 1}});
  Check(random, {kF32, 2, 140, 1, 1, {12, 12}, {9, 9}, {12, 12}, {1, 1}, {4, 4}, {1, 1}, {1, 1}});
  Check(random, {kF32, 1, 1, 1, 1, {900}, {400}, {1299}, {1}, {399}, {1}, {1}});
  Check(random, {kF32, 2, 1, 1, 1, {5000}, {70}, {4900}, {1}, {-3}, {1}, {40}});
  Check(random,
        {ElementType::kF64, 2, 1, 1, 1, {9, 70}, {3, 5}, {5, 75}, {2, 1}, {1, 4}, {1, 1}, {1, 2}});
}

TEST(Convolution, HugeStepsDoNotOverflow) {
  Random random;
  constexpr int64_t kHuge = int64_t{1} << 60;
  Check(random, {ElementType::kF32, 2, 1, 64, 3, {5}, {2}, {2}, {kHuge}, {0}, {1}, {1}});
  Check(random, {ElementType::kF32, 2, 1, 64, 3, {5}, {2}, {3}, {1}, {kHuge}, {1}, {kHuge}});
  Check(random, {ElementType::kF32, 2, 1, 64, 3, {2}, {2}, {2}, {kHuge}, {0}, {kHuge}, {1}});
}

}  // namespace
}  // namespace keel::library
