// The polynomials are minimax fits, with each coefficient rounded to f32 before the next was
// fitted.

#include "ir/expr/elementary.h"

#include <array>
#include <initializer_list>
#include <limits>
#include <numbers>

namespace keel::ir {
namespace {

using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Adding this rounds an f32 to an integer, which is then in the low bits of the sum.
constexpr double kRounder = 0x1.8p23;
// The largest f32 whose exponential is finite.
constexpr double kLargestLog = 0x1.62e42ep6;
// ln 2 in two parts. The first is so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

// The constant term comes first.
template <typename Numbers = std::initializer_list<double>>
Expr Polynomial(Expr x, const Numbers& coefficients) {
  auto next = std::rbegin(coefficients);
  Expr sum = x.Like(*next);
  while (++next != std::rend(coefficients)) sum = MulAdd(sum, x, x.Like(*next));
  return sum;
}

// Unlike Min, a single instruction. NaN passes through.
Expr AtMost(Expr x, double limit) { return Select(x > limit, x.Like(limit), x); }

Expr AtLeast(Expr x, double limit) { return Select(x < limit, x.Like(limit), x); }

Expr PowerOfTwo(Expr exponent) { return Bitcast((exponent + 127) << 23, kF32); }

// exp(x) = 2^exponent * (1 + excess)
struct Exponential {
  Expr shifted;  // The exponent plus kRounder.
  Expr excess;

  Expr exponent() const { return AsSigned(shifted) - AsSigned(shifted.Like(kRounder)); }
};

// (exp(r) - 1 - r) / r^2, for r up to ln 2 / 2.
constexpr std::array kExpTail = {0.49999997, 0.166665465, 0.0416674353, 0.00836627185,
                                 0.00138706958};

// `r` is what the exponent leaves of the argument.
Exponential FromRemainder(Expr shifted, Expr r) {
  const Expr tail = Polynomial(r, kExpTail);
  return {shifted, MulAdd(r * r, tail, r)};
}

Exponential SplitExponential(Expr x) {
  const Expr shifted = MulAdd(x, x.Like(std::numbers::log2e), x.Like(kRounder));
  const Expr n = shifted - kRounder;
  return FromRemainder(shifted, MulAdd(n, x.Like(-kLn2Low), MulAdd(n, x.Like(-kLn2High), x)));
}

// For an exponent from -150 to 128, and a finite result. Many processors are slow to multiply into
// the subnormals. So the mantissa is added to itself, or to the power of two that rounds it to a
// subnormal's bits, and the exponent is added as an integer.
Expr Join(const Exponential& parts) {
  const Expr mantissa = parts.excess + 1;
  const Expr shift = (1 - parts.exponent()) << 23;
  const Expr sum = mantissa + Bitcast(Max(AsSigned(mantissa), shift), kF32);
  return Bitcast(AsSigned(sum) - shift, kF32);
}

// NaN passes through.
Expr InfiniteAbove(Expr x, double limit, Expr usual) {
  return Select(x <= x.Like(limit), usual, x + kInfinity);
}

// log(x) + k ln 2 + small, for a positive normal x.
Expr LogOfNormal(Expr x, Expr k, Expr small = {}) {
  const Expr root_half = AsSigned(x.Like(std::numbers::sqrt2 / 2));
  const Expr offset = AsSigned(x) - root_half;
  const Expr exponent = Convert((offset >> 23) + k, kF32);
  const Expr f = Bitcast((offset & 0x7fffff) + root_half, kF32) - 1;
  const Expr tail = Polynomial(f, {-0.499999881, 0.333333254, -0.250016004, 0.20002, -0.166087627,
                                   0.14181219, -0.132446885, 0.129084989, -0.0762286186});
  const Expr low = small ? MulAdd(exponent, x.Like(kLn2Low), small) : exponent * kLn2Low;
  return MulAdd(exponent, x.Like(kLn2High), MulAdd(f * f, tail, low) + f);
}

Expr WithLogSpecials(Expr x, Expr usual) {
  const Expr nan = x.Like(std::numeric_limits<double>::quiet_NaN());
  const Expr outside = Select(Equal(x, 0), x.Like(-kInfinity), nan);
  return Select(x > 0, Select(x < kInfinity, usual, x), outside);
}

// |x| - turns * pi
Expr LessTurns(Expr x, Expr turns) {
  Expr r = Abs(x);
  for (const double part_of_pi : {0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49}) {
    r = MulAdd(turns, x.Like(-part_of_pi), r);
  }
  return r;
}

// For r up to pi / 2. Negated where the top bit of `flip` is set.
Expr ReducedSine(Expr r, Expr flip) {
  const Expr square = r * r;
  // Chosen so that no result exceeds 1.
  const Expr tail = Polynomial(square, {-0.166666567, 0.008332978, -0.000198026944, 2.5901893e-06});
  return Bitcast(AsUnsigned(MulAdd(square * r, tail, r)) ^ flip, kF32);
}

// Beyond this, three parts of pi are too few.
Expr UnlessHuge(MathFunction function, Expr x, Expr usual) {
  return x.builder->Make(Primitive::kCallWhere, kF32, x, Abs(x) > 0x1p16, usual,
                         static_cast<int64_t>(function));
}

Expr SignBit(Expr x) { return AsUnsigned(x) & (uint64_t{1} << (BitWidth(x.type()) - 1)); }

}  // namespace

Expr Exp(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kExp, x);
  const Expr is_normal = Abs(x) < 86;
  // As it does behind the mask of a softmax.
  const Expr vanishes = x <= x.Like(-104);
  const Exponential parts = SplitExponential(Shortcut(is_normal, x, AtLeast(x, -104)));
  const Expr any = Shortcut(vanishes, x.Like(0), InfiniteAbove(x, kLargestLog, Join(parts)));
  return Shortcut(is_normal,
                  Bitcast(AsSigned(parts.excess + 1) + (AsSigned(parts.shifted) << 23), kF32), any);
}

Expr Exp2(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kExp2, x);
  const Expr clamped = AtLeast(x, -150);
  const Expr shifted = clamped + kRounder;
  const Expr r = (clamped - (shifted - kRounder)) * std::numbers::ln2;
  return InfiniteAbove(x, 0x1.fffffep6, Join(FromRemainder(shifted, r)));
}

Expr Expm1(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kExpm1, x);
  const Exponential parts = SplitExponential(Select(x < -20, x.Like(-20), AtMost(x, 89)));
  const Expr half_scale = PowerOfTwo(parts.exponent() - 1);
  return Select(Abs(x) < 0x1p-25, x, MulAdd(parts.excess, half_scale, half_scale - 0.5) * 2);
}

Expr Log(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kLog, x);
  const Expr subnormal = x < 0x1p-126;
  const Expr zero = x.builder->Number(kI32, 0);
  return WithLogSpecials(
      x, LogOfNormal(Select(subnormal, x * 0x1p23, x), Select(subnormal, zero.Like(-23), zero)));
}

Expr Log1p(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kLog1p, x);
  const Expr sum = x + 1;
  const Expr lost = (x - (sum - 1)) / sum;
  return Select(Equal(sum, 1), x,
                WithLogSpecials(sum, LogOfNormal(sum, x.builder->Number(kI32, 0), lost)));
}

Expr Log2(Expr x) { return Call(MathFunction::kLog2, x); }

Expr Sin(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kSin, x);
  const Expr sign = SignBit(x);
  const Expr is_reduced = Abs(x) < 1.57;
  const Expr shifted = MulAdd(Abs(x), x.Like(std::numbers::inv_pi), x.Like(kRounder));
  const Expr r = Shortcut(is_reduced, Abs(x), LessTurns(x, shifted - kRounder));
  const Expr value = ReducedSine(r, Shortcut(is_reduced, sign, (AsUnsigned(shifted) << 31) ^ sign));
  return Shortcut(is_reduced, value, UnlessHuge(MathFunction::kSin, x, value));
}

Expr Cos(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kCos, x);
  const Expr shifted = MulAdd(Abs(x), x.Like(std::numbers::inv_pi), x.Like(0.5)) + kRounder;
  const Expr r = LessTurns(x, (shifted - kRounder) - 0.5);
  const Expr value = UnlessHuge(MathFunction::kCos, x, ReducedSine(r, AsUnsigned(shifted) << 31));
  // The sine's polynomial is least exact at its end, and users expect cos(0) to be 1.
  const Expr square = x * x;
  return Select(square < 0x1p-6, Polynomial(square, {1, -0.5, 1.0 / 24}), value);
}

Expr Tanh(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kTanh, x);
  // With g = (exp(2 |x|) - 1) / 2, this is g / (g + 1). Where the exponent is large, its error no
  // longer shows, so ln 2 needs only one part.
  constexpr double kBiasedRounder = kRounder + 127;
  const Expr size = AtMost(Abs(x), 10);
  const Expr shifted = MulAdd(size, x.Like(2 * std::numbers::log2e), x.Like(kBiasedRounder));
  const Expr half = MulAdd(shifted - kBiasedRounder, x.Like(-std::numbers::ln2 / 2), size);
  std::array tail = kExpTail;
  for (size_t i = 0; i < tail.size(); ++i) tail[i] *= 2 << i;
  const Expr half_excess = MulAdd(half * half, Polynomial(half, tail), half);
  const Expr scale = Bitcast(AsSigned(shifted) << 23, kF32);
  const Expr grown = MulAdd(half_excess, scale, MulAdd(scale, x.Like(0.5), x.Like(-0.5)));
  return Bitcast(AsUnsigned(grown / (grown + 1)) | SignBit(x), kF32);
}

Expr Erf(Expr x) {
  if (x.type() != kF32) return Call(MathFunction::kErf, x);
  const Expr size = AtMost(Abs(x), 4);
  const Expr tail = Polynomial(size * size, {0.128379166, -0.37612626, 0.112835787, -0.0268533472,
                                             0.0051871622, -0.00079978531, 7.80690316e-05});
  const Expr log_of_rest =
      Polynomial(size - 1, {-1.84960556, -2.63896298, -0.843168676, -0.0412792936, 0.0094845295,
                            -0.00150612753, 9.6969874e-05});
  const Exponential parts = SplitExponential(log_of_rest);
  const Expr scale = PowerOfTwo(parts.exponent());
  return CopySign(
      Select(size < 1, MulAdd(size, tail, size), 1 - MulAdd(parts.excess, scale, scale)), x);
}

Expr CopySign(Expr magnitude, Expr sign) {
  return Bitcast(AsUnsigned(Abs(magnitude)) | SignBit(sign), magnitude.type());
}

Expr IsInfinite(Expr x) { return Equal(Abs(x), kInfinity); }

}  // namespace keel::ir
