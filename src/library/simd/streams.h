// How products of few rows read their large operand, for one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

// A source has elements of kSize times Right, and reads them as vectors of Real.
template <typename T>
struct PlainSource {
  using Real = T;
  using Right = T;
  static constexpr int64_t kSize = 1;

  KEEL_INLINE static Vector<T> Read(const T* at) { return Load(at); }
  KEEL_INLINE static Vector<T> ReadFirst(const T* at, int64_t count) {
    return LoadFirst(at, count);
  }
};

template <typename Source>
using ProductFrom = Product<typename Source::Real, typename Source::Right>;

template <typename Source>
inline constexpr int64_t kElementBytes = Source::kSize * sizeof(typename Source::Right);

// Goes through `lines` as so many long streams, which prefetchers follow at twice the speed of many
// short ones. `visit(first, length)` takes such streams, which follow each other from `first` on.
// Their length is odd, because streams that lay whole pages apart would share the sets of the
// cache. Returns how many lines it took: fewer than `Streams` are left.
template <int Streams, typename Visit>
KEEL_INLINE int64_t InStreams(int64_t lines, Visit visit) {
  int64_t first = 0;
  while (lines - first >= Streams) {
    const int64_t section = (((lines - first) / Streams) - 1) | 1;
    visit(first, section);
    first += section * Streams;
  }
  return first;
}

// How far to prefetch in a stream of lines of which only a part may be read. The hardware foresees
// no jump from one to the next.
class Lookahead {
 public:
  // For lines of `length` elements in each sibling.
  template <typename Source>
  KEEL_INLINE static Lookahead Of(int64_t length, int64_t stride, const Siblings& siblings) {
    constexpr int64_t kUnit = sizeof(typename Source::Right);
    return {((length * Source::kSize) + ((siblings.count - 1) * siblings.b_stride)) * kUnit,
            stride * kUnit};
  }

  KEEL_INLINE int64_t From(int64_t byte) const { return byte < last_within_ ? within_ : across_; }
  // For a part of the line that starts there.
  KEEL_INLINE Lookahead After(int64_t bytes) const {
    Lookahead rest = *this;
    rest.last_within_ -= bytes;
    return rest;
  }

 private:
  // Further ahead, it would get in the way of the hardware's own prefetching.
  static constexpr int64_t kBytes = 256;
  static constexpr int64_t kBytesWithGaps = 512;

  KEEL_INLINE Lookahead(int64_t line_bytes, int64_t stride)
      : within_(line_bytes < stride ? kBytesWithGaps : kBytes),
        last_within_(line_bytes - within_),
        across_(line_bytes >= stride || line_bytes > within_ ? stride - last_within_
                                                             : stride * (within_ / line_bytes)) {}

  int64_t within_;
  int64_t last_within_;
  int64_t across_;
};

template <typename T, typename Right>
KEEL_INLINE Product<T, Right> Sibling(Product<T, Right> p, const Siblings& siblings, int64_t i) {
  p.a += i * siblings.a_stride;
  p.b += i * siblings.b_stride;
  p.c += i * siblings.c_stride;
  return p;
}

}  // namespace keel::library::simd::KEEL_ISA
