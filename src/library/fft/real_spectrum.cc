// With Z the spectrum of the reals taken in pairs, and m = conj(Z[half - k]), their own spectrum is
// X[k] = m + f (Z[k] - m), where f = (1 - i exp(-pi i k / half)) / 2. The way back conjugates f.
#include <memory>

#include "base/cost_model.h"
#include "library/fft/pass.h"
#include "library/simd/kernels.h"

namespace keel::library::fft {
namespace {

constexpr int64_t kBlockLength = 2048;

// Elements 0 and `half` of the real spectrum are real, and share element 0 of the other.
template <typename T>
void ConvertEnds(const std::complex<T>* in, int64_t half, bool inverse, std::complex<T>* out) {
  if (inverse) {
    out[0] = {(in[0].real() + in[half].real()) / 2, (in[0].real() - in[half].real()) / 2};
  } else {
    out[0] = in[0].real() + in[0].imag();
    out[half] = in[0].real() - in[0].imag();
  }
}

template <typename T>
void WriteFactors(const Roots& roots, Range positions, bool inverse, std::complex<T>* factors) {
  for (int64_t k = positions.begin; k < positions.end; ++k) {
    const std::complex<double> root = roots[k];
    *factors++ = {static_cast<T>((1 + root.imag()) / 2),
                  static_cast<T>(root.real() / (inverse ? 2 : -2))};
  }
}

}  // namespace

template <typename T>
Pass RealSpectrumPass(int64_t rows, int64_t half, bool inverse) {
  using Complex = std::complex<T>;
  const int64_t in_length = inverse ? half + 1 : half;
  const int64_t out_length = inverse ? half : half + 1;
  const Cut blocks = Cut::Evenly(half, kBlockLength);
  const Cut row_cut =
      Cut::AmongCores(rows, 5 + (cost::kUntangleSpectrum * static_cast<double>(blocks.step)));
  const auto make = [=](Place from, Place to) {
    const auto run = [=, roots = std::make_shared<const Roots>(2 * half)](const KernelCall& call,
                                                                          int64_t chunk) {
      const Range block = blocks.Take(chunk);
      const Range inner = {std::max<int64_t>(block.begin, 1), block.end};
      auto* factors = reinterpret_cast<Complex*>(call.scratch);
      WriteFactors(*roots, inner, inverse, factors);
      const Range some_rows = row_cut[chunk];
      for (int64_t row = some_rows.begin; row < some_rows.end; ++row) {
        const Complex* in = from.In<Complex>(call) + (row * in_length);
        Complex* out = to.In<Complex>(call) + (row * out_length);
        if (block.begin == 0) ConvertEnds(in, half, inverse, out);
        simd::ActiveFloatKernels<T>().mix_with_mirror(
            reinterpret_cast<const T*>(in + inner.begin),
            reinterpret_cast<const T*>(in + half - inner.begin),
            reinterpret_cast<const T*>(factors), inner.size(),
            reinterpret_cast<T*>(out + inner.begin));
      }
    };
    return MakePhase(
        {.chunks = blocks.count() * row_cut.count(),
         .scratch_bytes = blocks.step * int64_t{sizeof(Complex)},
         .nanoseconds = ToNanoseconds(cost::kUntangleSpectrum * static_cast<double>(rows * half))},
        run);
  };
  return {SaturatingMul(rows * out_length, sizeof(Complex)), make};
}

template Pass RealSpectrumPass<float>(int64_t, int64_t, bool);
template Pass RealSpectrumPass<double>(int64_t, int64_t, bool);

}  // namespace keel::library::fft
