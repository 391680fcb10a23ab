#include "ir/expr/narrow_float.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/status.h"

namespace keel::ir {
namespace {

using enum ElementType;

enum class Specials : uint8_t {
  kIeee,          // The highest exponent is infinity and the NaNs.
  kTopIsNan,      // No infinity; all bits set is NaN.
  kMinusZeroNan,  // No infinity; the sign bit alone is NaN.
  kNone,
};

struct Format {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  int sign_position() const { return exponent_bits + mantissa_bits; }
  uint64_t magnitude_mask() const { return (uint64_t{1} << sign_position()) - 1; }
  uint64_t infinity() const { return magnitude_mask() >> mantissa_bits << mantissa_bits; }
};

Format FormatOf(ElementType type) {
  switch (type) {
    case kF4E2M1FN:
      return {2, 1, 1, Specials::kNone};
    case kF8E3M4:
      return {3, 4, 3, Specials::kIeee};
    case kF8E4M3:
      return {4, 3, 7, Specials::kIeee};
    case kF8E4M3FN:
      return {4, 3, 7, Specials::kTopIsNan};
    case kF8E4M3FNUZ:
      return {4, 3, 8, Specials::kMinusZeroNan};
    case kF8E4M3B11FNUZ:
      return {4, 3, 11, Specials::kMinusZeroNan};
    case kF8E5M2:
      return {5, 2, 15, Specials::kIeee};
    case kF8E5M2FNUZ:
      return {5, 2, 16, Specials::kMinusZeroNan};
    case kF8E8M0FNU:
      return {8, 0, 127, Specials::kTopIsNan};
    case kBF16:
      return {8, 7, 127, Specials::kIeee};
    case kF16:
      return {5, 10, 15, Specials::kIeee};
    case kF32:
      return {8, 23, 127, Specials::kIeee};
    default:
      KEEL_CHECK(type == kF64);
      return {11, 52, 1023, Specials::kIeee};
  }
}

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// f8E8M0FNU is a bare exponent, with no sign and no zero.
Expr WidenExponent(Expr code) {
  const Expr smallest = code.LikeBits(uint64_t{1} << 22);
  const Expr value = Bitcast(Select(Equal(code, 0), smallest, code << 23), kF32);
  return Select(Equal(code, 255), value.Like(kNan), value);
}

Expr NarrowExponent(Expr value) {
  const Expr bits = AsUnsigned(Convert(value, kF32));
  const Expr halfway = bits.LikeBits(uint64_t{1} << 22);
  const Expr code = Select(bits <= halfway, bits.Like(0), (bits + halfway) >> 23);
  return Convert(Select(value > 0, Min(code, code.Like(255)), code.Like(255)), kU8);
}

// The code of |value| in a format with no upper limit.
Expr RoundMagnitude(Expr value, const Format& from, const Format& to) {
  const Expr bits = AsUnsigned(value) & from.magnitude_mask();
  const int dropped = from.mantissa_bits - to.mantissa_bits;
  const Expr odd = (bits >> dropped) & 1;
  const Expr rounded = (bits + bits.LikeBits((uint64_t{1} << (dropped - 1)) - 1) + odd) >> dropped;
  if (from.bias == to.bias) return rounded;
  const Expr normal = rounded - bits.Like((from.bias - to.bias) << to.mantissa_bits);
  // Adding this leaves the narrow format's subnormal, duly rounded, in the low bits.
  const Expr anchor = value.Like(std::ldexp(1, 1 - to.bias + dropped));
  const Expr subnormal = AsUnsigned(Abs(value) + anchor) - AsUnsigned(anchor);
  return Select(Abs(value) < std::ldexp(1, 1 - to.bias), subnormal, normal);
}

// A bf16 is the upper half of an f32.
constexpr uint64_t kUpperHalf = 0xffff0000;

// Null unless `x` is that operation.
Expr InputOf(Primitive primitive, Expr x, int input = 0) {
  if (!x || x.builder->node(x.id).primitive != primitive) return {};
  return {x.builder, x.builder->node(x.id).inputs[input]};
}

bool IsWithConstant(Primitive primitive, Expr x, uint64_t constant) {
  const Expr second = InputOf(primitive, x, 1);
  return second && second.bits() == constant;
}

// Whether the lower half of this f32 is zero.
bool IsBf16(Expr value) {
  if (const std::optional<uint64_t> bits = value.bits()) return (*bits & ~kUpperHalf) == 0;
  if (const Expr whole = InputOf(Primitive::kConvert, value)) return BitWidth(whole.type()) <= 8;
  const Expr bits = InputOf(Primitive::kBitcast, value);
  return IsWithConstant(Primitive::kShiftLeft, bits, 16) ||
         IsWithConstant(Primitive::kAnd, bits, kUpperHalf);
}

// Arithmetic gives the NaN of an operand or the processor's own, and rounding leaves those alone.
bool IsArithmeticOnBf16(Expr value) {
  using enum Primitive;
  return std::ranges::any_of(std::array{kAdd, kSubtract, kMultiply, kDivide}, [&](Primitive op) {
    return InputOf(op, value) && IsBf16(InputOf(op, value)) && IsBf16(InputOf(op, value, 1));
  });
}

Expr NarrowToBf16(Expr value) {
  Expr bits = AsUnsigned(value);
  if (!IsBf16(value)) {
    const Expr rounded = bits + 0x7fff + ((bits >> 16) & 1);
    const Expr nan = (bits & 0x80000000) | bits.LikeBits(0x7fc00000);
    bits = IsArithmeticOnBf16(value) ? rounded : Select(IsNan(value), nan, rounded);
  }
  return Convert(bits >> 16, kU16);
}

// What has just been narrowed stays in its lanes.
Expr WidenBf16(Expr code) {
  const Expr shifted = InputOf(Primitive::kConvert, code);
  if (!IsWithConstant(Primitive::kShiftRight, shifted, 16) || shifted.type() != kU32)
    return Bitcast(Convert(code, kU32) << 16, kF32);
  const Expr bits = InputOf(Primitive::kShiftRight, shifted);
  const Expr value = Bitcast(bits, kF32);
  return IsBf16(value) ? value : Bitcast(bits & kUpperHalf, kF32);
}

}  // namespace

int ExponentBits(ElementType type) { return FormatOf(type).exponent_bits; }
int MantissaBits(ElementType type) { return FormatOf(type).mantissa_bits; }

Expr WidenFloat(Expr bits, ElementType type) {
  if (type == kBF16) return WidenBf16(bits);
  const Expr code = Convert(bits, kU32);
  if (type == kF8E8M0FNU) return WidenExponent(code);

  const Format format = FormatOf(type);
  const Expr magnitude = code & format.magnitude_mask();
  const Expr aligned = magnitude << (23 - format.mantissa_bits);
  const Expr normal = Bitcast(aligned + code.Like((127 - format.bias) << 23), kF32);
  const Expr subnormal =
      Convert(AsSigned(magnitude), kF32) * std::ldexp(1, 1 - format.bias - format.mantissa_bits);
  Expr value = Select(magnitude < (1 << format.mantissa_bits), subnormal, normal);
  if (format.specials == Specials::kIeee) {
    const Expr special = Bitcast(aligned | code.LikeBits(FormatOf(kF32).infinity()), kF32);
    value = Select(magnitude < code.LikeBits(format.infinity()), value, special);
  } else if (format.specials == Specials::kTopIsNan) {
    value =
        Select(Equal(magnitude, code.LikeBits(format.magnitude_mask())), value.Like(kNan), value);
  } else if (format.specials == Specials::kMinusZeroNan) {
    value = Select(Equal(code, 1 << format.sign_position()), value.Like(kNan), value);
  }
  return Bitcast(AsUnsigned(value) | (code >> format.sign_position() << 31), kF32);
}

Expr NarrowFloat(Expr value, ElementType type) {
  if (type == kF8E8M0FNU) return NarrowExponent(value);
  if (type == kBF16 && value.type() == kF32) return NarrowToBf16(value);
  const Format from = FormatOf(value.type());
  const Format to = FormatOf(type);
  Expr code = RoundMagnitude(value, from, to);
  const Expr sign = AsUnsigned(value) >> from.sign_position() << to.sign_position();
  const Expr top = code.LikeBits(to.magnitude_mask());
  const Expr sign_alone = code.Like(1 << to.sign_position());
  switch (to.specials) {
    case Specials::kIeee: {
      const Expr nan = code.LikeBits(to.infinity() | (uint64_t{1} << (to.mantissa_bits - 1)));
      code = Select(IsNan(value), nan, Min(code, code.LikeBits(to.infinity()))) | sign;
      break;
    }
    case Specials::kTopIsNan:
      code = Min(code, top) | sign;
      break;
    case Specials::kMinusZeroNan:
      code = Select(code > top, sign_alone, Select(Equal(code, 0), code, code | sign));
      break;
    case Specials::kNone:
      code = Select(IsNan(value), sign_alone, Min(code, top) | sign);
      break;
  }
  return Convert(code, UnsignedType(8 * ByteWidth(type)));
}

}  // namespace keel::ir
