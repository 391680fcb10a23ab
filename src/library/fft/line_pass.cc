// Brings a vector's worth of lines into the cache, transforms them, and writes them back.
#include <bit>
#include <memory>

#include "base/cost_model.h"
#include "library/fft/pass.h"
#include "library/fft/short_transform.h"
#include "library/simd/kernels.h"

namespace keel::library::fft {
namespace {

constexpr int64_t kMaxVectorBytes = 64;
constexpr int64_t kRowsAhead = 8;

int64_t TwiddleEntries(int64_t length) {
  return simd::kFineTwiddles + CeilDiv(length, simd::kFineTwiddles);
}

template <typename T>
class LineTransformer {
 public:
  static constexpr int64_t kMaxLanes = kMaxVectorBytes / sizeof(T);

  LineTransformer(const Lines& lines, int64_t length, bool inverse)
      : length_(length),
        rest_(lines.length / length),
        inner_(lines.inner),
        inverse_(inverse),
        transform_(length, inverse),
        twiddles_(rest_ > 1 ? lines.length : 1) {}

  int64_t scratch_bytes() const {
    return ((4 * transform_.room()) + (2 * TwiddleEntries(length_))) * kMaxVectorBytes;
  }
  double group_nanoseconds() const {
    const int64_t elements = transform_.room() == length_ ? length_ : 2 * transform_.room();
    return static_cast<double>(kMaxLanes * elements) * cost::kTransformLane * (rest_ > 1 ? 2 : 1);
  }

  // Lines are numbered by [outer, rest, inner].
  void Run(const T* in, Range lines, T* out, T* scratch) const {
    const auto& kernels = simd::ActiveFloatKernels<T>();
    const int64_t lanes = kernels.lanes;
    for (int64_t first = lines.begin; first < lines.end; first += lanes) {
      const Range group = lines.From(first, lanes);
      if (group.size() < lanes) std::fill_n(scratch, 2 * length_ * lanes, T{0});
      Move<true>(in, rest_ * inner_, group, scratch, lanes);
      const int64_t array_size = 2 * transform_.room() * lanes;
      T* result = transform_.Run(scratch, scratch + array_size);
      if (rest_ > 1) {
        T* twiddles = scratch + (2 * array_size);
        WriteTwiddles(group, lanes, twiddles);
        kernels.twiddle_lines(twiddles, length_, result);
      }
      Move<false>(out, inner_, group, result, lanes);
    }
  }

 private:
  // Between the lanes of `vectors` and lines of an array [any, length, stride].
  template <bool IsLoad, typename Array>
  void Move(Array* array, int64_t stride, Range group, T* vectors, int64_t lanes) const {
    if (stride == 1) {
      const auto transpose = simd::ActiveKernels().transpose[std::countr_zero(sizeof(T))];
      const int64_t parts = 2 * length_;
      if constexpr (IsLoad) {
        return transpose(array + (group.begin * parts), parts, group.size(), parts, vectors, lanes);
      } else {
        return transpose(vectors, lanes, parts, group.size(), array + (group.begin * parts), parts);
      }
    }
    // In runs of lines that are neighbours in memory.
    for (int64_t line = group.begin; line < group.end;) {
      const int64_t count = std::min(group.end - line, stride - (line % stride));
      Array* start = array + (2 * ((line / stride * length_ * stride) + (line % stride)));
      for (int64_t j = 0; j < length_; ++j) {
        Array* __restrict pairs = start + (2 * j * stride);
        if (j + kRowsAhead < length_) {
          for (const int64_t i : {int64_t{0}, count, (2 * count) - 1})
            __builtin_prefetch(pairs + (2 * kRowsAhead * stride) + i);
        }
        T* __restrict re = vectors + (2 * j * lanes) + (line - group.begin);
        T* __restrict im = re + lanes;
        for (int64_t i = 0; i < count; ++i) {
          if constexpr (IsLoad) {
            re[i] = pairs[2 * i];
            im[i] = pairs[(2 * i) + 1];
          } else {
            pairs[2 * i] = re[i];
            pairs[(2 * i) + 1] = im[i];
          }
        }
      }
      line += count;
    }
  }

  void WriteTwiddles(Range group, int64_t lanes, T* twiddles) const {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const int64_t step = (group.begin + lane) / inner_ % rest_;
      for (int64_t entry = 0; entry < TwiddleEntries(length_); ++entry) {
        const int64_t k = entry < simd::kFineTwiddles
                              ? entry
                              : (entry - simd::kFineTwiddles) * simd::kFineTwiddles;
        if (k >= length_) continue;
        const std::complex<double> root = twiddles_[k * step];
        twiddles[(2 * entry * lanes) + lane] = static_cast<T>(root.real());
        twiddles[(((2 * entry) + 1) * lanes) + lane] =
            static_cast<T>(inverse_ ? -root.imag() : root.imag());
      }
    }
  }

  int64_t length_;
  int64_t rest_;
  int64_t inner_;
  bool inverse_;
  ShortTransform<T> transform_;
  Roots twiddles_;
};

}  // namespace

template <typename T>
Pass LinePass(const Lines& lines, int64_t length, bool inverse) {
  const auto make = [=](Place from, Place to) {
    constexpr int64_t kLanes = LineTransformer<T>::kMaxLanes;
    const auto transformer = std::make_shared<const LineTransformer<T>>(lines, length, inverse);
    const double group_nanoseconds = transformer->group_nanoseconds();
    const int64_t count = lines.elements() / length;
    const Cut cut = {count,
                     kLanes * Cut::AmongCores(CeilDiv(count, kLanes), group_nanoseconds).step};
    return MakePhase({.chunks = cut.count(),
                      .scratch_bytes = transformer->scratch_bytes(),
                      .nanoseconds = ToNanoseconds(group_nanoseconds *
                                                   static_cast<double>(CeilDiv(count, kLanes)))},
                     [=](const KernelCall& call, int64_t chunk) {
                       transformer->Run(from.In<T>(call), cut[chunk], to.In<T>(call),
                                        reinterpret_cast<T*>(call.scratch));
                     });
  };
  return {SaturatingMul(lines.elements(), 2 * sizeof(T)), make};
}

template Pass LinePass<float>(const Lines&, int64_t, bool);
template Pass LinePass<double>(const Lines&, int64_t, bool);

}  // namespace keel::library::fft
