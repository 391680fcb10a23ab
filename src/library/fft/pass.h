// A Fourier transform is a chain of passes, each from one array to the next.
#pragma once

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/cost_model.h"
#include "library/fft/roots.h"
#include "library/phase.h"

namespace keel::library::fft {

struct Place {
  int buffer = 0;
  int64_t offset = 0;

  template <typename T>
  T* In(const KernelCall& call) const {
    return reinterpret_cast<T*>(Buffer<std::byte>(call, buffer) + offset);
  }
};

struct Pass {
  int64_t output_bytes = 0;
  std::function<Phase(Place from, Place to)> make;
};

// An array [outer, length, inner] as lines along its middle dimension.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  Lines WithLength(int64_t other) const { return {outer, other, inner}; }
  int64_t elements() const { return SaturatingMul(outer * inner, length); }
};

inline constexpr int64_t kMaxPassLength = 4096;

// Takes the factor `length` out of a transform of the lines. What remains to be transformed is
// [outer, lines.length / length, length * inner].
template <typename T>
Pass LinePass(const Lines& lines, int64_t length, bool inverse);

// The n = 2 * half reals of a row are transformed as `half` complex numbers. This turns that
// spectrum into their own, of half + 1 numbers, or back.
template <typename T>
Pass RealSpectrumPass(int64_t rows, int64_t half, bool inverse);

// Writes `lines`, each element as `element(call, line, position)`. `line` is the start of the
// matching line of the input, which has `input_length` elements that are `lines.inner` apart.
template <typename In, typename Out, typename Function>
Pass ElementPass(const Lines& lines, int64_t input_length, const Function& element) {
  const auto make = [=](Place from, Place to) {
    const Cut cut = Cut::AmongCores(lines.elements(), cost::kComplexPass);
    const auto run = [=](const KernelCall& call, int64_t chunk) {
      const Range range = cut[chunk];
      // In runs along the innermost dimension, which the compiler can vectorize.
      const int64_t run_length = lines.inner > 1 ? lines.inner : lines.length;
      for (int64_t i = range.begin; i < range.end;) {
        const int64_t count = std::min(range.end - i, run_length - (i % run_length));
        const int64_t position = i / lines.inner % lines.length;
        const In* line = from.In<In>(call) + (i % lines.inner) +
                         (i / lines.inner / lines.length * input_length * lines.inner);
        Out* __restrict out = to.In<Out>(call) + i;
        if (lines.inner > 1) {
          for (int64_t j = 0; j < count; ++j) out[j] = element(call, line + j, position);
        } else {
          for (int64_t j = 0; j < count; ++j) out[j] = element(call, line, position + j);
        }
        i += count;
      }
    };
    return MakePhase(
        {.chunks = cut.count(),
         .nanoseconds = ToNanoseconds(cost::kComplexPass * static_cast<double>(cut.total))},
        run);
  };
  return {SaturatingMul(lines.elements(), sizeof(Out)), make};
}

}  // namespace keel::library::fft
