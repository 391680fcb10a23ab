#include "runtime/collective/reduction.h"

#include <cmath>
#include <type_traits>

#include "base/status.h"

namespace keel::runtime {
namespace {

template <Reduction kOp, typename T>
T Apply(T a, T b) {
  // Narrow integers would be promoted to int, whose overflow is undefined.
  using Wide = decltype(T{} + 0U);
  if constexpr (kOp == Reduction::kAdd) {
    return static_cast<T>(Wide{a} + Wide{b});
  } else if constexpr (kOp == Reduction::kMultiply) {
    return static_cast<T>(Wide{a} * Wide{b});
  } else if constexpr (kOp == Reduction::kAnd) {
    return a & b;
  } else if constexpr (kOp == Reduction::kOr) {
    return a | b;
  } else if constexpr (kOp == Reduction::kXor) {
    return a ^ b;
  } else {
    constexpr bool kIsMinimum = kOp == Reduction::kMinimum;
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(b)) return b;
      if (a == b) return std::signbit(a) == kIsMinimum ? a : b;
    }
    return (kIsMinimum ? b < a : a < b) ? b : a;
  }
}

template <Reduction kOp, typename T>
void AccumulateAll(void* __restrict total, const void* __restrict values, int64_t bytes) {
  auto* a = static_cast<T*>(total);
  const auto* b = static_cast<const T*>(values);
  const int64_t count = bytes / static_cast<int64_t>(sizeof(T));
  for (int64_t i = 0; i < count; ++i) a[i] = Apply<kOp>(a[i], b[i]);
}

template <Reduction kOp, typename T>
void CombineAll(void* __restrict total, const Terms& terms, int64_t bytes) {
  const auto [a, b, c, d] = terms;
  const int64_t count = bytes / static_cast<int64_t>(sizeof(T));
  for (int64_t i = 0; i < count; ++i) {
    T sum = static_cast<const T*>(a)[i];
    for (const void* next : {b, c, d}) sum = Apply<kOp>(sum, static_cast<const T*>(next)[i]);
    static_cast<T*>(total)[i] = sum;
  }
}

template <Reduction kOp, typename T>
constexpr Arithmetic kArithmetic = {AccumulateAll<kOp, T>, CombineAll<kOp, T>};

// Only order depends on the sign, so the rest is done in `Wrapping`.
template <typename T, typename Wrapping = T>
Arithmetic Select(Reduction reduction) {
  if (reduction == Reduction::kAdd) return kArithmetic<Reduction::kAdd, Wrapping>;
  if (reduction == Reduction::kMultiply) return kArithmetic<Reduction::kMultiply, Wrapping>;
  if (reduction == Reduction::kMinimum) return kArithmetic<Reduction::kMinimum, T>;
  if (reduction == Reduction::kMaximum) return kArithmetic<Reduction::kMaximum, T>;
  if constexpr (std::is_integral_v<T>) {
    if (reduction == Reduction::kAnd) return kArithmetic<Reduction::kAnd, uint8_t>;
    if (reduction == Reduction::kOr) return kArithmetic<Reduction::kOr, uint8_t>;
    return kArithmetic<Reduction::kXor, uint8_t>;
  }
  FailCheck("a bitwise reduction is of integers", __FILE__, __LINE__);
}

}  // namespace

Arithmetic ArithmeticOf(Reduction reduction, ir::ElementType element) {
  using enum ir::ElementType;
  switch (element) {
      // clang-format off
    case kI8: return Select<int8_t, uint8_t>(reduction);
    case kI16: return Select<int16_t, uint16_t>(reduction);
    case kI32: return Select<int32_t, uint32_t>(reduction);
    case kI64: return Select<int64_t, uint64_t>(reduction);
    case kU8: return Select<uint8_t>(reduction);
    case kU16: return Select<uint16_t>(reduction);
    case kU32: return Select<uint32_t>(reduction);
    case kU64: return Select<uint64_t>(reduction);
    case kF32: return Select<float>(reduction);
    case kF64: return Select<double>(reduction);
    default: FailCheck("a collective can reduce the element type", __FILE__, __LINE__);
      // clang-format on
  }
}

}  // namespace keel::runtime
