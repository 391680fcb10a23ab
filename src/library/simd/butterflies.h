// Stockham's Fourier transform with a line in each lane, for one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

template <typename T>
struct Complex {
  Vector<T> re, im;

  Complex operator+(const Complex& other) const { return {re + other.re, im + other.im}; }
  Complex operator-(const Complex& other) const { return {re - other.re, im - other.im}; }
  Complex operator*(T factor) const { return {re * factor, im * factor}; }
  Complex Times(const T* root) const {
    return {(re * root[0]) - (im * root[1]), (re * root[1]) + (im * root[0])};
  }
  Complex operator*(const Complex& other) const {
    return {(re * other.re) - (im * other.im), (re * other.im) + (im * other.re)};
  }
  Complex TimesI() const { return {-im, re}; }
};

// Transforms `x` in place. A `Radix` of 0 stands for any odd one. The radix's roots are `step`
// apart.
template <typename T, int Radix>
KEEL_INLINE void Butterfly(Complex<T>* x, int radix, const T* roots, int64_t step) {
  if constexpr (Radix == 2) {
    const Complex<T> difference = x[0] - x[1];
    x[0] = x[0] + x[1];
    x[1] = difference;
  } else if constexpr (Radix == 4) {
    const Complex<T> even_sum = x[0] + x[2];
    const Complex<T> even_difference = x[0] - x[2];
    const Complex<T> odd_sum = x[1] + x[3];
    const Complex<T> odd_difference = (x[1] - x[3]).TimesI();
    x[0] = even_sum + odd_sum;
    x[1] = even_difference - odd_difference;
    x[2] = even_sum - odd_sum;
    x[3] = even_difference + odd_difference;
  } else {
    // Elements r and radix - r meet conjugate roots, so only their sum and difference matter.
    constexpr int kPairs = (Radix == 0 ? kMaxRadix : Radix) / 2;
    const Complex<T> first = x[0];
    Complex<T> sums[kPairs];
    Complex<T> differences[kPairs];
    for (int r = 1; r <= radix / 2; ++r) {
      sums[r - 1] = x[r] + x[radix - r];
      differences[r - 1] = (x[r] - x[radix - r]).TimesI();
      x[0] = x[0] + sums[r - 1];
    }
    for (int k = 1; k <= radix / 2; ++k) {
      Complex<T> cosines = first;
      Complex<T> sines = {};
      for (int r = 0, power = k; r < radix / 2; ++r, power += power + k < radix ? k : k - radix) {
        cosines = cosines + (sums[r] * roots[power * step]);
        sines = sines + (differences[r] * roots[(power * step) + 1]);
      }
      x[k] = cosines + sines;
      x[radix - k] = cosines - sines;
    }
  }
}

// `done` is the product of the earlier radices. Exchanging the parts of input and output inverts.
template <typename T, int Radix>
void Stage(const LineTransforms<T>& lines, int any_radix, int64_t done, const T* in, T* out) {
  const int radix = Radix == 0 ? any_radix : Radix;
  const int64_t re = lines.inverse ? kLanes<T> : 0;
  const int64_t im = kLanes<T> - re;
  const int64_t part = lines.length / radix;
  const T* roots = lines.roots;
  for (int64_t start = 0; start < part; start += done) {
    for (int64_t t = 0; t < done; ++t) {
      Complex<T> x[Radix == 0 ? kMaxRadix : Radix];
#pragma GCC unroll 5
      for (int r = 0; r < radix; ++r) {
        const T* from = in + ((start + t + (r * part)) * 2 * kLanes<T>);
        x[r] = {Load(from + re), Load(from + im)};
      }
      Butterfly<T, Radix>(x, radix, roots, 2 * part);
#pragma GCC unroll 5
      for (int k = 0; k < radix; ++k) {
        const Complex<T> y = k == 0 || start == 0 ? x[k] : x[k].Times(roots + (2 * k * start));
        T* to = out + (((start * radix) + (k * done) + t) * 2 * kLanes<T>);
        Store(to + re, y.re);
        Store(to + im, y.im);
      }
    }
  }
}

template <typename T>
KEEL_INLINE Complex<T> LoadElement(const T* lines, int64_t k) {
  return {Load(lines + (2 * k * kLanes<T>)), Load(lines + (((2 * k) + 1) * kLanes<T>))};
}

template <typename T>
KEEL_INLINE void StoreElement(T* lines, int64_t k, const Complex<T>& value) {
  Store(lines + (2 * k * kLanes<T>), value.re);
  Store(lines + (((2 * k) + 1) * kLanes<T>), value.im);
}

template <typename T>
void ScaleLines(const T* factors, int64_t length, T* data) {
  for (int64_t k = 0; k < length; ++k)
    StoreElement(data, k, LoadElement(data, k).Times(factors + (2 * k)));
}

template <typename T>
void TwiddleLines(const T* twiddles, int64_t length, T* data) {
  for (int64_t k = 1; k < length; ++k) {
    const Complex<T> twiddle = LoadElement(twiddles, k % kFineTwiddles) *
                               LoadElement(twiddles, kFineTwiddles + (k / kFineTwiddles));
    StoreElement(data, k, LoadElement(data, k) * twiddle);
  }
}

template <typename T>
T* TransformLines(const LineTransforms<T>& lines) {
  T* in = lines.data;
  T* out = lines.spare;
  const uint8_t* radix = lines.radices;
  for (int64_t done = 1; done < lines.length; done *= *radix++) {
    constexpr decltype(&Stage<T, 0>) kStages[] = {Stage<T, 2>, Stage<T, 3>, Stage<T, 4>,
                                                  Stage<T, 5>, Stage<T, 0>};
    kStages[Min(*radix - 2, 4)](lines, *radix, done, in, out);
    T* written = out;
    out = in;
    in = written;
  }
  const T scale = T{1} / static_cast<T>(lines.length);
  for (int64_t i = 0; lines.inverse && i < 2 * lines.length; ++i)
    Store(in + (i * kLanes<T>), Load(in + (i * kLanes<T>)) * scale);
  return in;
}

template <typename T>
void MixWithMirror(const T* __restrict values, const T* __restrict mirror,
                   const T* __restrict factors, int64_t count, T* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    const T re = values[2 * i] - mirror[-2 * i];
    const T im = values[(2 * i) + 1] + mirror[1 - (2 * i)];
    out[2 * i] = (factors[2 * i] * re) - (factors[(2 * i) + 1] * im) + mirror[-2 * i];
    out[(2 * i) + 1] = (factors[2 * i] * im) + (factors[(2 * i) + 1] * re) - mirror[1 - (2 * i)];
  }
}

}  // namespace keel::library::simd::KEEL_ISA
