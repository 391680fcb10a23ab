// Breaks a transform into passes. Nothing here takes time or memory in proportion to the length.
#include "library/fft/fft.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/status.h"
#include "library/fft/pass.h"
#include "library/fft/short_transform.h"

namespace keel::library {
namespace {

using fft::ElementPass;
using fft::Lines;
using fft::Pass;
using fft::Place;
using fft::Roots;
using fft::Times;

constexpr int kWorkspace = 2;
// Keeps the arithmetic on powers of roots from overflowing.
constexpr int64_t kMaxElements = int64_t{1} << 48;
// Fewer lines leave lanes empty, unless a line is cut in two factors.
constexpr int64_t kEnoughLines = 6;

// The factor for the next pass, so that the passes are few and about alike.
int64_t NextFactor(const Lines& lines) {
  const int64_t n = lines.length;
  if (const int64_t large_primes = fft::LargePrimes(n); large_primes > 1) return large_primes;
  if (n <= fft::kMaxPassLength && (lines.outer * lines.inner >= kEnoughLines || n < 128)) return n;
  const double passes = std::max(2.0, std::ceil(std::log2(n) / std::log2(fft::kMaxPassLength)));
  const auto even = static_cast<int64_t>(std::ceil(std::pow(n, 1 / passes)));
  for (int64_t factor = even; factor <= fft::kMaxPassLength; ++factor) {
    if (n % factor == 0) return factor;
  }
  int64_t factor = std::min(even, fft::kMaxPassLength);
  while (n % factor != 0) --factor;
  return factor;
}

// Collects passes, and then makes phases of them.
template <typename T>
class Chain {
 public:
  using Complex = std::complex<T>;

  explicit Chain(Routine& routine) : routine_(routine) {}

  void Transform(const Lines& lines, bool inverse) {
    const bool fits = fft::ConvolutionLength(fft::LargePrimes(lines.length)) <= fft::kMaxPassLength;
    fits ? ByFactors(lines, inverse) : ByConvolution(lines, inverse);
  }

  // Of `rows` lines of n reals, to n / 2 + 1 complex numbers each.
  void RealForward(int64_t rows, int64_t n) {
    const int64_t half = n / 2;
    if (n % 2 == 1) {
      Map<T, Complex>({rows, n}, n,
                      [](const KernelCall&, const T* line, int64_t j) { return line[j]; });
      Transform({rows, n}, false);
      return Map({rows, half + 1}, n,
                 [](const KernelCall&, const Complex* line, int64_t k) { return line[k]; });
    }
    Transform({rows, half}, false);
    passes_.push_back(fft::RealSpectrumPass<T>(rows, half, false));
  }

  // The way back. It ignores the imaginary parts that the spectrum of reals cannot have.
  void RealInverse(int64_t rows, int64_t n) {
    const int64_t half = n / 2;
    if (n % 2 == 1) {
      Map({rows, n}, half + 1, [=](const KernelCall&, const Complex* line, int64_t k) {
        if (k == 0) return Complex(line[0].real());
        return k <= half ? line[k] : std::conj(line[n - k]);
      });
      Transform({rows, n}, true);
      return Map<Complex, T>({rows, n}, n, [](const KernelCall&, const Complex* line, int64_t j) {
        return line[j].real();
      });
    }
    passes_.push_back(fft::RealSpectrumPass<T>(rows, half, true));
    Transform({rows, half}, true);
  }

  // The arrays between passes take turns in two parts of the workspace.
  void Finish(Place from, Place to) {
    int64_t bytes[2] = {0, 0};
    for (size_t i = 0; i + 1 < passes_.size(); ++i)
      bytes[i % 2] = std::max(bytes[i % 2], passes_[i].output_bytes);
    const Place between[2] = {Reserve(bytes[0]), Reserve(bytes[1])};
    for (size_t i = 0; i < passes_.size(); ++i) {
      const Place target = i + 1 < passes_.size() ? between[i % 2] : to;
      routine_.phases.push_back(passes_[i].make(std::exchange(from, target), target));
    }
  }

 private:
  template <typename In = Complex, typename Out = Complex, typename Function>
  void Map(const Lines& lines, int64_t input_length, const Function& element) {
    passes_.push_back(ElementPass<In, Out>(lines, input_length, element));
  }

  Place Reserve(int64_t bytes) {
    const Place place = {kWorkspace, routine_.workspace_bytes};
    routine_.workspace_bytes = SaturatingAdd(place.offset, RoundUp(bytes, runtime::kAlignment));
    return place;
  }

  void ByFactors(Lines lines, bool inverse) {
    do {
      const int64_t factor = NextFactor(lines);
      passes_.push_back(fft::LinePass<T>(lines, factor, inverse));
      lines = {lines.outer, lines.length / factor, lines.inner * factor};
    } while (lines.length > 1);
  }

  // Writes exp(-pi i j^2 / n), conjugated for the inverse, for each j below n.
  Place Chirp(int64_t n, bool inverse) {
    Chain chain(routine_);
    chain.Map({.length = n}, 0,
              [=, roots = Roots(2 * n)](const KernelCall&, const Complex*, int64_t j) {
                const Complex root(
                    roots[static_cast<int64_t>(static_cast<__uint128_t>(j) * j % (2 * n))]);
                return inverse ? std::conj(root) : root;
              });
    const Place chirp = Reserve(n * sizeof(Complex));
    chain.Finish({}, chirp);
    return chirp;
  }

  // The spectrum of the conjugate chirp, wrapped around `padded` elements.
  Place Filter(Place chirp, int64_t n, int64_t padded) {
    Chain chain(routine_);
    chain.Map({.length = padded}, n, [=](const KernelCall&, const Complex* line, int64_t j) {
      const int64_t distance = std::min(j, padded - j);
      return distance < n ? std::conj(line[distance]) : T{0};
    });
    chain.ByFactors({.length = padded}, false);
    const Place filter = Reserve(padded * sizeof(Complex));
    chain.Finish(chirp, filter);
    return filter;
  }

  // Bluestein's method, for large primes that are too long for one pass.
  void ByConvolution(const Lines& lines, bool inverse) {
    const int64_t n = lines.length;
    const int64_t stride = lines.inner;
    const Lines padded = lines.WithLength(fft::ConvolutionLength(n));
    const Place chirp = Chirp(n, inverse);
    const Place filter = Filter(chirp, n, padded.length);
    Map(padded, n, [=](const KernelCall& call, const Complex* line, int64_t j) {
      return j < n ? Times(line[j * stride], chirp.In<Complex>(call)[j]) : T{0};
    });
    ByFactors(padded, false);
    Map(padded, padded.length, [=](const KernelCall& call, const Complex* line, int64_t k) {
      return Times(line[k * stride], filter.In<Complex>(call)[k]);
    });
    ByFactors(padded, true);
    const T scale = inverse ? T{1} / static_cast<T>(n) : 1;
    Map(lines, padded.length, [=](const KernelCall& call, const Complex* line, int64_t k) {
      return Times(line[k * stride], chirp.In<Complex>(call)[k]) * scale;
    });
  }

  Routine& routine_;
  std::vector<Pass> passes_;
};

template <typename T>
Routine Plan(FftKind kind, ir::Ints dims, ir::IntSpan lengths) {
  Routine routine;
  Chain<T> chain(routine);
  const bool is_real = kind == FftKind::kRealForward || kind == FftKind::kRealInverse;
  const bool inverse = kind == FftKind::kInverse || kind == FftKind::kRealInverse;
  const int64_t rows = SaturatingProduct(dims) / dims.back();
  if (is_real) dims.back() = (lengths.back() / 2) + 1;
  if (kind == FftKind::kRealForward) chain.RealForward(rows, lengths.back());
  const ir::IntSpan all = dims;
  for (size_t d = dims.size() - lengths.size(); d < dims.size() - (is_real ? 1 : 0); ++d) {
    chain.Transform(
        {SaturatingProduct(all.first(d)), dims[d], SaturatingProduct(all.subspan(d + 1))}, inverse);
  }
  if (kind == FftKind::kRealInverse) chain.RealInverse(rows, lengths.back());
  chain.Finish({0}, {1});
  return routine;
}

}  // namespace

absl::StatusOr<Routine> Fft(FftKind kind, const ir::Type& input, ir::IntSpan lengths) {
  KEEL_CHECK(!lengths.empty() && std::ssize(lengths) <= input.rank() && input.elements() > 0 &&
             lengths.back() > 0);
  if (input.elements() > kMaxElements) {
    return ResourceExhausted("an FFT of ", input.ToString(), " has more than ", kMaxElements,
                             " elements");
  }
  const ir::ElementType part = ir::PartType(input.element);
  if (part == ir::ElementType::kF32) return Plan<float>(kind, input.dims, lengths);
  if (part == ir::ElementType::kF64) return Plan<double>(kind, input.dims, lengths);
  return Unimplemented("the library has no FFT of ", ir::Name(input.element));
}

}  // namespace keel::library
