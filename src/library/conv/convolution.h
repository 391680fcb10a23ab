// Convolutions in one canonical layout, with any number of spatial dimensions.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "ir/type.h"
#include "library/routine.h"

namespace keel::library {

// input  [batch, input_size..., groups * input_channels]
// kernel [kernel_size..., input_channels, groups * output_channels]
// output [batch, output_size..., groups * output_channels]
// The lists have one entry for each spatial dimension and mean what they do in StableHLO.
struct ConvolutionShape {
  ir::ElementType element = ir::ElementType::kF32;  // One that HasMatmul.
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t input_channels = 1;  // In one group.
  int64_t output_channels = 1;
  ir::Ints input_size;
  ir::Ints kernel_size;
  ir::Ints output_size;
  ir::Ints strides;
  ir::Ints padding_low;  // May be negative. The padding after the end follows from output_size.
  ir::Ints input_dilation;
  ir::Ints kernel_dilation;
  // Only the library sets it: `input_channels` then runs on through so many pixels of a line.
  int64_t joined_taps = 1;
};

// Buffers: input, kernel, output.
absl::StatusOr<Routine> Convolution(const ConvolutionShape& shape);

// The gradient of that convolution with respect to its kernel, for a shape with no input dilation.
// Buffers: input, the output's gradient, the kernel's gradient.
//
// It is also StableHLO's convolution of the first two with the roles exchanged: batch with input
// channels, kernel size with output size, strides with kernel dilation, and `groups` as the batch
// group count. It is the faster form for that when the output has fewer positions than the kernel.
absl::StatusOr<Routine> KernelGradient(const ConvolutionShape& shape);

}  // namespace keel::library
