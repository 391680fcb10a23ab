// Roots, powers and elementary functions, of real and complex numbers.

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "ir/expr/complex.h"
#include "ir/expr/elementary.h"
#include "ir/expr/folding.h"
#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

using enum OpKind;

template <auto Real, auto Complex>
constexpr OpDef Function(OpKind kind, const char* name) {
  return Elementwise(
      kind, name, 1, CheckUniform<kInexact>,
      [](ExprBuilder&, const Op&, ElementSpan in) -> Element {
        return in[0].imaginary ? Complex(in[0]) : Real(in[0].value);
      },
      Cost::kExpensive);
}

Expr Cbrt(Expr x) { return Call(MathFunction::kCbrt, x); }
Expr Tan(Expr x) { return Call(MathFunction::kTan, x); }
Expr Rsqrt(Expr x) { return 1 / Sqrt(x); }
Expr Logistic(Expr x) { return 1 / (Exp(-x) + 1); }

Element ComplexCbrt(const Element& z) {
  return complex::Power(z, {z.value.Like(1.0 / 3), z.value.Like(0)});
}

Element ComplexExp2(const Element& z) {
  return complex::Exp({z.value * std::numbers::ln2, z.imaginary * std::numbers::ln2});
}

Element ComplexLog2(const Element& z) {
  const Element natural = complex::Log(z);
  return {natural.value * std::numbers::log2e, natural.imaginary * std::numbers::log2e};
}

Element ComplexRsqrt(const Element& z) { return complex::Reciprocal(complex::Sqrt(z)); }

Element ComplexLogistic(const Element& z) {
  const Element decay = complex::Exp(complex::Negate(z));
  return complex::Reciprocal({decay.value + 1, decay.imaginary});
}

// By squaring, over every bit that can change the wrapped result.
Expr IntegerPower(Expr base, Expr exponent) {
  Expr power = base.Like(1);
  Expr square = base;
  for (int bit = 0; bit < BitWidth(base.type()); ++bit) {
    power = Select(Equal((exponent >> bit) & 1, 0), power, power * square);
    square = square * square;
  }
  if (!IsSigned(base.type())) return power;
  return Select((exponent < 0) & ~Equal(Abs(base), 1), base.Like(0), power);
}

Expr Raise(Expr base, int exponent) {
  if (exponent == 1) return base;
  const Expr root = Raise(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

// For a whole or a half exponent, with pow's results at zeros, infinities and NaN. The error grows
// with the exponent, so f32 goes through f64 from a few roundings on. The reciprocal comes first:
// then nothing overflows unless the result does.
Expr ConstantPower(Expr base, double exponent) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (exponent == 0) return base.Like(1);
  if (base.type() == ElementType::kF32 && (exponent > 3 || exponent < -1))
    return Convert(ConstantPower(Convert(base, ElementType::kF64), exponent), base.type());
  const auto oriented = [&](Expr x) { return exponent < 0 ? 1 / x : x; };
  const int whole = static_cast<int>(std::abs(exponent));
  if (whole == std::abs(exponent)) return Raise(oriented(base), whole);
  const Expr root =
      oriented(Select(Equal(base, -kInfinity), base.Like(kInfinity), Abs(Sqrt(base))));
  return whole == 0 ? root : root * Raise(oriented(Abs(base)), whole);
}

Element Power(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  if (in[0].imaginary) return complex::Power(in[0], in[1]);
  const Expr base = in[0].value;
  const Expr exponent = in[1].value;
  if (!IsFloat(base.type())) return IntegerPower(base, exponent);
  constexpr double kLargestMultipliedOut = 16;
  if (const std::optional<double> known = NumberIn(exponent);
      known && std::abs(*known) <= kLargestMultipliedOut && std::floor(2 * *known) == 2 * *known) {
    return ConstantPower(base, *known);
  }
  return Call(MathFunction::kPow, base, exponent);
}

Element Atan2(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  if (in[0].imaginary) return complex::Atan2(in[0], in[1]);
  return Call(MathFunction::kAtan2, in[0].value, in[1].value);
}

constexpr auto kTranscendentalOps = std::to_array<OpDef>({
    Elementwise(kAtan2, "atan2", 2, CheckUniform<kInexact>, Atan2, Cost::kExpensive),
    Function<Cbrt, ComplexCbrt>(kCbrt, "cbrt"),
    Function<Cos, complex::Cos>(kCosine, "cosine"),
    Elementwise(
        kErf, "erf", 1, CheckUniform<kFloats>,
        [](ExprBuilder&, const Op&, ElementSpan in) -> Element { return Erf(in[0].value); },
        Cost::kExpensive),
    Function<Exp2, ComplexExp2>(kExp2, "exp2"),
    Function<Exp, complex::Exp>(kExponential, "exponential"),
    Function<Expm1, complex::Expm1>(kExponentialMinusOne, "exponential_minus_one"),
    Function<Log, complex::Log>(kLog, "log"),
    Function<Log2, ComplexLog2>(kLog2, "log2"),
    Function<Log1p, complex::Log1p>(kLogPlusOne, "log_plus_one"),
    Function<Logistic, ComplexLogistic>(kLogistic, "logistic"),
    Elementwise(kPower, "power", 2, CheckUniform<kNumbers>, Power, Cost::kExpensive),
    Function<Rsqrt, ComplexRsqrt>(kRsqrt, "rsqrt"),
    Function<Sin, complex::Sin>(kSine, "sine"),
    Function<Sqrt, complex::Sqrt>(kSqrt, "sqrt"),
    Function<Tan, complex::Tan>(kTan, "tan"),
    Function<Tanh, complex::Tanh>(kTanh, "tanh"),
});

}  // namespace

std::span<const OpDef> TranscendentalOps() { return kTranscendentalOps; }

}  // namespace keel::ir
