#include "library/fft/short_transform.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "library/fft/roots.h"
#include "library/simd/kernels.h"

namespace keel::library::fft {
namespace {

template <typename T>
const T* Parts(const std::vector<std::complex<T>>& numbers) {
  return reinterpret_cast<const T*>(numbers.data());
}

// The spectrum of the conjugate chirp, wrapped around `length` elements.
std::vector<std::complex<double>> FilterOf(const std::vector<std::complex<double>>& chirp,
                                           int64_t length) {
  const int64_t lanes = simd::ActiveFloatKernels<double>().lanes;
  std::vector<double> data(2 * length * lanes);
  std::vector<double> spare(data.size());
  for (int64_t j = 0; j < std::ssize(chirp); ++j) {
    for (const int64_t place : {j, (length - j) % length}) {
      data[2 * place * lanes] = chirp[j].real();
      data[((2 * place) + 1) * lanes] = -chirp[j].imag();
    }
  }
  const double* spectrum = Stages<double>(length).Run(data.data(), spare.data(), false);
  std::vector<std::complex<double>> filter(length);
  for (int64_t k = 0; k < length; ++k)
    filter[k] = {spectrum[2 * k * lanes], spectrum[((2 * k) + 1) * lanes]};
  return filter;
}

}  // namespace

int64_t LargePrimes(int64_t length) {
  for (int factor = 2; factor <= simd::kMaxRadix; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length;
}

int64_t ConvolutionLength(int64_t length) {
  // The chirp is even, so its two ends can share a place.
  const int64_t least = (2 * length) - 2;
  int64_t best = kSaturated;
  for (int64_t candidate : {1, 3, 5, 9, 15}) {
    while (candidate < least) candidate *= 2;
    best = std::min(best, candidate);
  }
  return best;
}

template <typename T>
Stages<T>::Stages(int64_t length) {
  for (int64_t j = 0; j < length; ++j) roots_.emplace_back(Root(j, length));
  for (; length % 4 == 0; length /= 4) radices_.push_back(4);
  for (uint8_t radix = 2; radix <= simd::kMaxRadix; ++radix) {
    for (; length % radix == 0; length /= radix) radices_.push_back(radix);
  }
  KEEL_CHECK(length == 1);
}

template <typename T>
T* Stages<T>::Run(T* data, T* spare, bool inverse) const {
  return simd::ActiveFloatKernels<T>().transform_lines(
      {length(), radices_.data(), Parts(roots_), inverse, data, spare});
}

template <typename T>
ShortTransform<T>::ShortTransform(int64_t length, bool inverse)
    : inverse_(inverse), stages_(LargePrimes(length) == 1 ? length : ConvolutionLength(length)) {
  if (room() == length) return;
  std::vector<std::complex<double>> chirp;
  for (int64_t j = 0; j < length; ++j) {
    const std::complex<double> root = Root(j * j % (2 * length), 2 * length);
    chirp.push_back(inverse ? std::conj(root) : root);
    chirp_.emplace_back(chirp.back());
  }
  const double scale = inverse ? 1.0 / static_cast<double>(length) : 1.0;
  for (const std::complex<double> value : FilterOf(chirp, room()))
    filter_.emplace_back(value * scale);
}

template <typename T>
T* ShortTransform<T>::Run(T* data, T* spare) const {
  if (chirp_.empty()) return stages_.Run(data, spare, inverse_);
  const auto& kernels = simd::ActiveFloatKernels<T>();
  const int64_t length = std::ssize(chirp_);
  kernels.scale_lines(Parts(chirp_), length, data);
  std::fill(data + (2 * length * kernels.lanes), data + (2 * room() * kernels.lanes), T{0});
  T* spectrum = stages_.Run(data, spare, false);
  kernels.scale_lines(Parts(filter_), room(), spectrum);
  T* result = stages_.Run(spectrum, spectrum == data ? spare : data, true);
  kernels.scale_lines(Parts(chirp_), length, result);
  return result;
}

template class ShortTransform<float>;
template class ShortTransform<double>;

}  // namespace keel::library::fft
