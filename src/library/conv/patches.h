// A convolution as a matrix product. The left matrix has a row for each pixel of the output, with
// the input's channels under each tap of the kernel. It is never copied: the inner loops reach it
// through a table of pointers, which is made a small block at a time.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "base/units.h"
#include "library/conv/convolution.h"
#include "library/phase.h"

namespace keel::library {

// How much may be read through a pointer of the table.
inline constexpr int64_t kMaxRunBytes = 8 * kKiB;

// `count` numbers: first, first + step, ...
struct Progression {
  int64_t count = 0;
  int64_t first = 0;
  int64_t step = 1;
};

// Along one dimension, pixel p and tap t read the input at origin + p * stride + t * dilation.
struct WindowAxis {
  Progression pixels;  // Their places in the output.
  Progression taps;    // Their places in the kernel.
  int64_t origin = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
};

// Input dilation leaves holes, and pixels fall into classes by the taps that miss them. Each class
// is a convolution without holes. Pixels, batch first, and taps are numbered within their class.
class PixelClass {
 public:
  static int64_t Count(const ConvolutionShape& shape);
  static int64_t MostTaps(const ConvolutionShape& shape);
  // The shape has a spatial dimension, and must outlive this. Class 0 has the most pixels.
  PixelClass(const ConvolutionShape& shape, int64_t index);

  int64_t pixels() const { return pixels_; }
  int64_t taps() const { return taps_; }  // May be 0.
  // The number of a tap among all of the kernel's.
  int64_t KernelTap(int64_t tap) const;
  // A line runs along the last dimension. The number of a line of the input, or -1 in the padding.
  int64_t InputLine(int64_t pixel_line, int64_t tap_line) const;

  // For float and double. `input` and `output` point at a channel of the first pixel.
  // table[tap, pixel] = that channel of the input under the tap, or zeros in the padding.
  template <typename T>
  void LocateInputs(const T* input, Range pixels, Range taps, const T** table) const;
  template <typename T>
  void LocateOutputs(T* output, Range pixels, T** table) const;

 private:
  int64_t OutputLine(int64_t pixel_line) const;

  const ConvolutionShape& shape_;
  absl::InlinedVector<WindowAxis, 3> axes_;
  int64_t pixels_;
  int64_t taps_ = 1;
};

// The part of `range` where start + i * step lies in [0, size).
Range Inside(Range range, int64_t start, int64_t step, int64_t size);

// Terms of a pixel's sum, where term = tap * channels + channel. Several taps have all channels.
struct TermBlock {
  Range taps;
  Range channels;

  // The first block of `terms`, within these limits.
  static TermBlock First(Range terms, int64_t channels, int64_t max_taps, int64_t max_terms);
  int64_t size() const { return taps.size() * channels.size(); }
};

}  // namespace keel::library
