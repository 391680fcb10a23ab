// A line of the output is a row of taps times a matrix whose rows are shifted views of one line of
// the input.
#include "library/conv/signal_filter.h"

#include <algorithm>

#include "base/cost_model.h"
#include "library/conv/patches.h"
#include "library/matmul/long_sum.h"
#include "library/simd/kernels.h"

namespace keel::library {
namespace {

constexpr int64_t kMinLine = 8;
constexpr int64_t kFilterPixels = 1024;
// How far apart the first and the last tap of a block may be.
constexpr int64_t kBlockReach = 256;
constexpr int64_t kWindow = kFilterPixels + kBlockReach;

// `length` elements of the line from `start` on, with zeros for the padding.
template <typename T>
const T* Window(const T* line, int64_t size, int64_t start, int64_t length, T* scratch) {
  const Range inside = Inside({0, length}, start, 1, size);
  if (inside.size() == length) return line + start;
  std::fill(scratch, scratch + inside.begin, T{0});
  if (inside.size() > 0)
    std::copy_n(line + (start + inside.begin), inside.size(), scratch + inside.begin);
  std::fill(scratch + inside.end, scratch + length, T{0});
  return scratch;
}

template <typename T>
void FilterLine(const ConvolutionShape& s, const PixelClass& all, int64_t line, Range pixels,
                const KernelCall& call) {
  const auto& kernels = simd::ActiveFloatKernels<T>();
  const int64_t size = s.input_size.back();
  const int64_t dilation = s.kernel_dilation.back();
  const Cut line_taps = {s.kernel_size.back(), 1 + (kBlockReach / dilation)};
  T* out = Buffer<T>(call, 2) + (line * s.output_size.back()) + pixels.begin;
  const int64_t blocks = all.taps() / line_taps.total * line_taps.count();
  LongSum sums(reinterpret_cast<T*>(call.scratch) + kWindow, 1, pixels.size(),
               [&](int64_t) { return out; });
  for (int64_t block = 0; block < blocks && !IsCancelled(call); ++block) {
    int64_t tap_line = block;
    const Range taps = line_taps.Take(tap_line);
    sums.Expect(taps.size());
    const int64_t source = all.InputLine(line, tap_line);
    const T* window =
        Window(Buffer<const T>(call, 0) + (std::max<int64_t>(source, 0) * size),
               source < 0 ? 0 : size, pixels.begin + (taps.begin * dilation) - s.padding_low.back(),
               RoundUp(pixels.size(), kernels.lanes) + ((taps.size() - 1) * dilation),
               reinterpret_cast<T*>(call.scratch));
    const T* weights = Buffer<T>(call, 1) + (tap_line * line_taps.total) + taps.begin;
    for (int64_t i = 0; i < pixels.size(); i += kernels.panel_columns) {
      kernels.multiply_panel({1, std::min<int64_t>(kernels.panel_columns, pixels.size() - i),
                              taps.size(), weights, 0, 1, window + i,
                              std::min(dilation, kBlockReach), 1, out + i, 0, 1, block > 0});
    }
  }
  sums.Finish();
}

template <typename T>
Routine Filter(const ConvolutionShape& s) {
  const PixelClass all(s, 0);
  const int64_t lines = all.pixels() / s.output_size.back();
  const double pixel_nanoseconds =
      cost::kFilterPixel + (cost::kFilterByte * sizeof(T) * static_cast<double>(all.taps()));
  const Cut pieces = {s.output_size.back(), kFilterPixels};
  const Cut cut = Cut::AmongCores(
      lines * pieces.count(),
      cost::kStartOfFilter + (pixel_nanoseconds * static_cast<double>(pieces[0].size())));
  return {{MakePhase(
      {.chunks = cut.count(),
       .scratch_bytes = (kWindow + kFilterPixels) * sizeof(T),
       .nanoseconds = ToNanoseconds(pixel_nanoseconds * static_cast<double>(all.pixels()))},
      [=](const KernelCall& call, int64_t chunk) {
        const PixelClass pixel_class(s, 0);
        const Range range = cut[chunk];
        for (int64_t piece = range.begin; piece < range.end; ++piece) {
          int64_t line = piece;
          const Range pixels = pieces.Take(line);
          FilterLine<T>(s, pixel_class, line, pixels, call);
        }
      })}};
}

}  // namespace

bool IsSignalFilter(const ConvolutionShape& shape) {
  return shape.groups == 1 && shape.input_channels == 1 && shape.output_channels == 1 &&
         !ir::IsComplex(shape.element) && shape.strides.back() == 1 &&
         shape.output_size.back() >= kMinLine && SaturatingProduct(shape.input_dilation) == 1;
}

Routine FilterSignal(const ConvolutionShape& shape) {
  return shape.element == ir::ElementType::kF32 ? Filter<float>(shape) : Filter<double>(shape);
}

}  // namespace keel::library
