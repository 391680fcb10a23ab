// The transform of a vector's worth of lines that stay in the cache.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace keel::library::fft {

// What remains of a length without the primes that have a butterfly.
int64_t LargePrimes(int64_t length);

// Bluestein's method: 2 j k = j^2 + k^2 - (k - j)^2 makes a transform of any length a convolution.
// This is the convolution's length, with only small primes.
int64_t ConvolutionLength(int64_t length);

// By butterflies, for a length without large primes.
template <typename T>
class Stages {
 public:
  explicit Stages(int64_t length);

  int64_t length() const { return std::ssize(roots_); }
  // Both arrays are [length, real and imaginary part, lane]. Returns which holds the result.
  T* Run(T* data, T* spare, bool inverse) const;

 private:
  std::vector<uint8_t> radices_;
  std::vector<std::complex<T>> roots_;
};

template <typename T>
class ShortTransform {
 public:
  ShortTransform(int64_t length, bool inverse);

  // The length that both arrays of `Run` must have room for.
  int64_t room() const { return stages_.length(); }
  // As that of Stages.
  T* Run(T* data, T* spare) const;

 private:
  bool inverse_;
  Stages<T> stages_;
  // Both are empty unless the length has large primes.
  std::vector<std::complex<T>> chirp_;
  std::vector<std::complex<T>> filter_;
};

}  // namespace keel::library::fft
