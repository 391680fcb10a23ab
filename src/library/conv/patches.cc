#include "library/conv/patches.h"

#include <algorithm>
#include <numeric>

namespace keel::library {
namespace {

// After how many steps of `step` a position is again the same distance from a multiple of
// `spacing`.
int64_t Period(int64_t step, int64_t spacing) { return spacing / std::gcd(step, spacing); }

int64_t ClassesAlong(const ConvolutionShape& s, int64_t d) {
  return std::min(s.output_size[d], Period(s.strides[d], s.input_dilation[d]));
}

WindowAxis AxisOf(const ConvolutionShape& s, int64_t d, int64_t first_pixel) {
  const int64_t spacing = s.input_dilation[d];
  const int64_t pixel_step = Period(s.strides[d], spacing);
  const int64_t tap_step = Period(s.kernel_dilation[d], spacing);
  WindowAxis axis = {
      .pixels = {CeilDiv(s.output_size[d] - first_pixel, pixel_step), first_pixel, pixel_step},
      .stride = s.strides[d] / (spacing / pixel_step),
      .dilation = s.kernel_dilation[d] / (spacing / tap_step)};
  for (int64_t tap = 0; tap < std::min(tap_step, s.kernel_size[d]); ++tap) {
    const int64_t position =
        (first_pixel * s.strides[d]) + (tap * s.kernel_dilation[d]) - s.padding_low[d];
    if (position % spacing != 0) continue;
    axis.taps = {CeilDiv(s.kernel_size[d] - tap, tap_step), tap, tap_step};
    axis.origin = position / spacing;
    break;
  }
  // A step that is never taken may be large enough to overflow an address.
  if (axis.pixels.count == 1) axis.stride = axis.pixels.step = 1;
  if (axis.taps.count == 1) axis.dilation = axis.taps.step = 1;
  return axis;
}

// Calls visit(line, part of the line, how many came before) for the lines that `range` meets.
template <typename Visitor>
void ForEachLine(Range range, int64_t line_length, Visitor visit) {
  int64_t line = range.begin / line_length;
  for (int64_t at = range.begin; at < range.end; at = ++line * line_length) {
    const int64_t start = line * line_length;
    visit(line, Range{at - start, std::min(line_length, range.end - start)}, at - range.begin);
  }
}

template <typename T>
const T* Zeros() {
  alignas(64) static constexpr T kZeros[kMaxRunBytes / sizeof(T)] = {};
  return kZeros;
}

int64_t PartsOfElement(const ConvolutionShape& s) { return ir::IsComplex(s.element) ? 2 : 1; }

template <typename T>
void FillProgression(T** table, int64_t count, T* first, int64_t step) {
  for (int64_t i = 0; i < count; ++i) table[i] = first + (i * step);
}

// Removes the last digit of a mixed-radix number.
int64_t TakeDigit(int64_t& number, int64_t radix) {
  if (number < radix) return std::exchange(number, 0);
  return std::exchange(number, number / radix) % radix;
}

}  // namespace

int64_t PixelClass::Count(const ConvolutionShape& shape) {
  int64_t count = 1;
  for (int64_t d = 0; d < std::ssize(shape.input_size); ++d) count *= ClassesAlong(shape, d);
  return count;
}

int64_t PixelClass::MostTaps(const ConvolutionShape& shape) {
  int64_t taps = 1;
  for (int64_t d = 0; d < std::ssize(shape.input_size); ++d) {
    taps *=
        CeilDiv(shape.kernel_size[d], Period(shape.kernel_dilation[d], shape.input_dilation[d]));
  }
  return taps;
}

PixelClass::PixelClass(const ConvolutionShape& shape, int64_t index)
    : shape_(shape), pixels_(shape.batch) {
  for (int64_t d = 0; d < std::ssize(shape.input_size); ++d) {
    const WindowAxis& axis =
        axes_.emplace_back(AxisOf(shape, d, TakeDigit(index, ClassesAlong(shape, d))));
    pixels_ *= axis.pixels.count;
    taps_ *= axis.taps.count;
  }
}

int64_t PixelClass::KernelTap(int64_t tap) const {
  int64_t number = 0;
  int64_t weight = 1;
  for (auto d = std::ssize(axes_) - 1; d >= 0; weight *= shape_.kernel_size[d--]) {
    const Progression& taps = axes_[d].taps;
    number += weight * (taps.first + (TakeDigit(tap, taps.count) * taps.step));
  }
  return number;
}

int64_t PixelClass::InputLine(int64_t pixel_line, int64_t tap_line) const {
  int64_t line = 0;
  int64_t weight = 1;
  for (auto d = std::ssize(axes_) - 2; d >= 0; weight *= shape_.input_size[d--]) {
    const WindowAxis& axis = axes_[d];
    const int64_t position = axis.origin +
                             (TakeDigit(pixel_line, axis.pixels.count) * axis.stride) +
                             (TakeDigit(tap_line, axis.taps.count) * axis.dilation);
    if (position < 0 || position >= shape_.input_size[d]) return -1;
    line += weight * position;
  }
  return line + (weight * pixel_line);
}

int64_t PixelClass::OutputLine(int64_t pixel_line) const {
  int64_t line = 0;
  int64_t weight = 1;
  for (auto d = std::ssize(axes_) - 2; d >= 0; weight *= shape_.output_size[d--]) {
    const Progression& pixels = axes_[d].pixels;
    line += weight * (pixels.first + (TakeDigit(pixel_line, pixels.count) * pixels.step));
  }
  return line + (weight * pixel_line);
}

template <typename T>
void PixelClass::LocateInputs(const T* input, Range pixels, Range taps, const T** table) const {
  const WindowAxis axis = axes_.back();
  const int64_t size = shape_.input_size.back();
  const int64_t stride =
      shape_.groups * (shape_.input_channels / shape_.joined_taps) * PartsOfElement(shape_);
  // A step longer than the line is taken only in the padding.
  const int64_t step = std::min(axis.stride, size) * stride;
  ForEachLine(taps, axis.taps.count, [&](int64_t tap_line, Range line_taps, int64_t taps_before) {
    ForEachLine(pixels, axis.pixels.count, [&](int64_t pixel_line, Range part, int64_t before) {
      const int64_t line = InputLine(pixel_line, tap_line);
      const T** row = table + (taps_before * pixels.size()) + before;
      for (int64_t tap = line_taps.begin; tap < line_taps.end; ++tap, row += pixels.size()) {
        const int64_t start = axis.origin + (tap * axis.dilation);
        const Range inside =
            line < 0 ? Range{part.end, part.end} : Inside(part, start, axis.stride, size);
        std::fill(row, row + (inside.begin - part.begin), Zeros<T>());
        std::fill(row + (inside.end - part.begin), row + part.size(), Zeros<T>());
        if (inside.size() == 0) continue;
        const int64_t first = (line * size) + (start + (inside.begin * axis.stride));
        FillProgression(row + (inside.begin - part.begin), inside.size(), input + (first * stride),
                        step);
      }
    });
  });
}

template <typename T>
void PixelClass::LocateOutputs(T* output, Range pixels, T** table) const {
  const Progression& places = axes_.back().pixels;
  const int64_t stride = shape_.groups * shape_.output_channels * PartsOfElement(shape_);
  ForEachLine(pixels, places.count, [&](int64_t line, Range part, int64_t before) {
    const int64_t first =
        (OutputLine(line) * shape_.output_size.back()) + places.first + (part.begin * places.step);
    FillProgression(table + before, part.size(), output + (first * stride), places.step * stride);
  });
}

template void PixelClass::LocateInputs(const float*, Range, Range, const float**) const;
template void PixelClass::LocateInputs(const double*, Range, Range, const double**) const;
template void PixelClass::LocateOutputs(float*, Range, float**) const;
template void PixelClass::LocateOutputs(double*, Range, double**) const;

Range Inside(Range range, int64_t start, int64_t step, int64_t size) {
  const auto first_at_least = [&](int64_t bound) {
    if (start + (range.begin * step) >= bound) return range.begin;
    if (start + ((range.end - 1) * step) < bound) return range.end;
    return step == 1 ? bound - start : CeilDiv(bound - start, step);
  };
  const int64_t begin = first_at_least(0);
  return {begin, std::max(begin, first_at_least(size))};
}

TermBlock TermBlock::First(Range terms, int64_t channels, int64_t max_taps, int64_t max_terms) {
  const int64_t tap = terms.begin / channels;
  const int64_t channel = terms.begin % channels;
  if (channel == 0 && channels <= std::min(terms.size(), max_terms)) {
    const Cut taps = Cut::Evenly(terms.size() / channels, std::min(max_taps, max_terms / channels));
    return {{tap, tap + taps.step}, {0, channels}};
  }
  const Cut part = Cut::Evenly(std::min(channels - channel, terms.size()), max_terms);
  return {{tap, tap + 1}, {channel, channel + part.step}};
}

}  // namespace keel::library
