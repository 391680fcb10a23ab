// Convolutions: their element types, their layouts, and who runs them.

#include <algorithm>

#include "base/arithmetic.h"
#include "compile/lower/lowerings.h"
#include "ir/contraction_dims.h"
#include "library/matmul/matmul.h"

namespace keel::compile {
namespace {

using ir::Builder;
using ir::ElementType;
using ir::Ints;
using ir::Op;
using ir::Value;
using ir::Values;

void SetLayout(Op& op, size_t spatial, bool is_gradient) {
  const auto count = static_cast<int64_t>(spatial);
  const Ints leading = ir::Sequence(count);
  Ints middle = leading;
  for (int64_t& dim : middle) ++dim;
  op.Set(ir::attr::kInputSpatialDimensions, middle);
  op.Set(ir::attr::kInputBatchDimension, is_gradient ? count + 1 : 0);
  op.Set(ir::attr::kInputFeatureDimension, is_gradient ? 0 : count + 1);
  op.Set(ir::attr::kKernelSpatialDimensions, is_gradient ? middle : leading);
  op.Set(ir::attr::kKernelInputFeatureDimension, is_gradient ? 0 : count);
  op.Set(ir::attr::kKernelOutputFeatureDimension, count + 1);
  op.Set(ir::attr::kOutputSpatialDimensions, is_gradient ? leading : middle);
  op.Set(ir::attr::kOutputBatchDimension, is_gradient ? count : 0);
  op.Set(ir::attr::kOutputFeatureDimension, count + 1);
  op.Set(ir::attr::kWindowReversal, Ints(spatial, 0));
}

// [groups * batch, space..., features] to [batch, space..., groups * features].
Value* BatchGroupsAsFeatures(Builder& builder, Value* input, int64_t groups) {
  Ints dims = input->type.dims;
  dims[0] /= groups;
  Value* split = builder.Reshape(input, ir::Join(Ints{groups}, dims));
  Ints order = ir::Sequence(split->type.rank());
  std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  dims.back() *= groups;
  return builder.Reshape(builder.Transpose(split, order), dims);
}

Value* PadInput(Builder& builder, const Op& op, Value* input) {
  Ints low(input->type.rank(), 0);
  Ints high = low;
  Ints interior = low;
  for (size_t d = 0; d + 2 < low.size(); ++d) {
    low[d + 1] = op.Get(ir::attr::kPadding)[2 * d];
    high[d + 1] = op.Get(ir::attr::kPadding)[(2 * d) + 1];
    interior[d + 1] = op.Get(ir::attr::kLhsDilation)[d] - 1;
  }
  return builder.Pad(input, builder.Splat(input->type.WithDims({}), 0), low, high, interior);
}

// Whether it sums over more positions than it gives.
bool HasLargeKernel(const Op& op) {
  const auto positions = [&](const ir::Type& type, ir::Key<Ints> key) {
    return SaturatingProduct(ir::Pick(type.dims, op.Get(key)));
  };
  return op.Get(ir::attr::kFeatureGroupCount) == 1 &&
         (op.Get(ir::attr::kBatchGroupCount) > 1 ||
          positions(op.type(), ir::attr::kOutputSpatialDimensions) <
              positions(op.operand_type(1), ir::attr::kKernelSpatialDimensions));
}

bool AllAre(const Ints& list, int64_t value) {
  return std::ranges::count(list, value) == std::ssize(list);
}

// The library reads a line of a window at once if it meets no padding. That is worth a copy of an
// input with as few channels as a picture has.
bool GainsFromPadding(const Op& op, const ir::Type& input, const ir::Type& kernel,
                      bool is_gradient) {
  constexpr int64_t kFewChannels = 8;
  const Ints& padding = op.Get(ir::attr::kPadding);
  constexpr int64_t kWidestPadding = 8;
  const auto is_small = [](int64_t pad) { return pad >= 0 && pad <= kWidestPadding; };
  return input.dims.back() < kFewChannels && kernel.dims.back() > kFewChannels &&
         op.Get(ir::attr::kFeatureGroupCount) == 1 && op.Get(ir::attr::kBatchGroupCount) == 1 &&
         AllAre(op.Get(ir::attr::kLhsDilation), 1) && !AllAre(padding, 0) &&
         op.Get(is_gradient ? ir::attr::kWindowStrides : ir::attr::kRhsDilation).back() == 1 &&
         std::ranges::all_of(padding, is_small);
}

Value* LowerCanonically(Builder& builder, const Op& op) {
  ir::ConvolutionDims dims(op);
  const size_t spatial = dims.input.size() - 2;
  const ElementType element = SumType(op);
  const bool use_library = library::HasMatmul(element);
  const bool is_gradient =
      use_library && HasLargeKernel(op) && AllAre(op.Get(ir::attr::kLhsDilation), 1);
  Ints reversed;
  for (size_t d = 0; d < spatial; ++d) {
    if (op.Get(ir::attr::kWindowReversal)[d] != 0) reversed.push_back(dims.kernel[d]);
  }
  if (is_gradient) {
    std::swap(dims.input.front(), dims.input.back());
    std::rotate(dims.kernel.begin(), dims.kernel.end() - 2, dims.kernel.end() - 1);
    std::rotate(dims.output.begin(), dims.output.begin() + 1, dims.output.end() - 1);
  }
  Value* input = builder.Transpose(builder.Convert(op.operands[0], element), dims.input);
  Value* kernel = builder.Transpose(
      builder.Reverse(builder.Convert(op.operands[1], element), reversed), dims.kernel);
  const int64_t batch_groups = is_gradient ? 1 : op.Get(ir::attr::kBatchGroupCount);
  if (batch_groups > 1) input = BatchGroupsAsFeatures(builder, input, batch_groups);
  // The generated kernel knows nothing of edges and holes.
  const bool pads = !use_library || GainsFromPadding(op, input->type, kernel->type, is_gradient);
  if (pads) input = PadInput(builder, op, input);

  const ir::Type type = {element, ir::Pick(op.type().dims, dims.output)};
  auto convolution = CloneOnto(op, {input, kernel}, {&type, 1});
  SetLayout(*convolution, spatial, is_gradient);
  if (batch_groups > 1) {
    convolution->Set(ir::attr::kFeatureGroupCount, batch_groups);
    convolution->Set(ir::attr::kBatchGroupCount, int64_t{1});
  }
  if (use_library) {
    convolution->kind =
        is_gradient ? ir::OpKind::kKernelGradient : ir::OpKind::kChannelsLastConvolution;
  }
  if (pads) {
    convolution->Set(ir::attr::kPadding, Ints(2 * spatial, 0));
    convolution->Set(ir::attr::kLhsDilation, Ints(spatial, 1));
  }
  Value* result = builder.Convert(builder.Insert(std::move(convolution))[0], op.type().element);
  return builder.Transpose(result, ir::InversePermutation(dims.output));
}

// [..., a, groups * b] to [..., b, groups * a].
Value* SwapWithinGroups(Builder& builder, Value* x, int64_t groups) {
  const int64_t rank = x->type.rank();
  Ints dims = x->type.dims;
  const int64_t a = dims[rank - 2];
  const int64_t b = dims[rank - 1] / groups;
  dims.resize(rank - 2);
  const Ints order = ir::Join(ir::Sequence(rank - 2), Ints{rank, rank - 1, rank - 2});
  x = builder.Transpose(builder.Reshape(x, ir::Join(dims, Ints{a, groups, b})), order);
  return builder.Reshape(x, ir::Join(dims, Ints{b, groups * a}));
}

// The kernel gradient of a transposed convolution has holes in its input. With the operands
// exchanged they are in the kernel, where they cost nothing, and the result comes out reversed.
Value* WithOperandsExchanged(Builder& builder, const Op& op) {
  const ir::ConvolutionDims dims(op);
  const auto spatial = std::ssize(dims.input) - 2;
  const int64_t groups = op.Get(ir::attr::kBatchGroupCount);
  Ints input_order = dims.input;
  std::swap(input_order.front(), input_order.back());
  Ints kernel_order = dims.kernel;
  std::rotate(kernel_order.begin(), kernel_order.end() - 2, kernel_order.end() - 1);
  Ints output_order = dims.output;
  std::rotate(output_order.begin(), output_order.begin() + 1, output_order.end() - 1);
  Value* input = builder.Transpose(op.operands[1], kernel_order);
  Value* kernel = builder.Transpose(op.operands[0], input_order);

  Ints sizes = ir::Pick(op.type().dims, output_order);
  Ints padding;
  for (int64_t d = 0; d < spatial; ++d) {
    const int64_t span = (sizes[d] - 1) * op.Get(ir::attr::kWindowStrides)[d];
    const int64_t extent = ((kernel->type.dims[d + 1] - 1) * op.Get(ir::attr::kLhsDilation)[d]) + 1;
    const int64_t low = span - op.Get(ir::attr::kPadding)[2 * d];
    padding.insert(padding.end(), {low, span + extent - input->type.dims[d + 1] - low});
  }
  sizes[spatial] = input->type.dims.back() / groups;
  sizes[spatial + 1] = kernel->type.dims.back();
  const ir::Type type = op.type().WithDims(sizes);
  auto exchanged = CloneOnto(op, {input, kernel}, {&type, 1});
  SetLayout(*exchanged, spatial, true);
  exchanged->Set(ir::attr::kPadding, std::move(padding));
  exchanged->Set(ir::attr::kRhsDilation, op.Get(ir::attr::kLhsDilation));
  exchanged->Set(ir::attr::kLhsDilation, Ints(spatial, 1));
  Value* result = builder.Reverse(LowerCanonically(builder, *exchanged), ir::Sequence(spatial));
  return builder.Transpose(SwapWithinGroups(builder, result, groups),
                           ir::InversePermutation(output_order));
}

}  // namespace

Replacement LowerConvolution(Builder& builder, const Op& op) {
  const bool exchanges = HasLargeKernel(op) && !AllAre(op.Get(ir::attr::kLhsDilation), 1) &&
                         AllAre(op.Get(ir::attr::kRhsDilation), 1) &&
                         AllAre(op.Get(ir::attr::kWindowReversal), 0);
  return Values{exchanges ? WithOperandsExchanged(builder, op) : LowerCanonically(builder, op)};
}

}  // namespace keel::compile
