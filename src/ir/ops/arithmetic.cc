// Elementwise ops with exact results. Every integer edge case has the value that JAX documents.

#include <algorithm>
#include <array>
#include <limits>

#include "ir/expr/complex.h"
#include "ir/expr/elementary.h"
#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

using enum OpKind;

absl::Status CheckRealResult(const Op& op, int allowed) {
  const Type& in = op.operand_type(0);
  KEEL_RETURN_IF_ERROR(CheckClass(in, allowed));
  return CheckType("the result", op.type(), in.WithElement(PartType(in.element)));
}

absl::Status CheckAbs(const Op& op) { return CheckRealResult(op, kNumbers); }
absl::Status CheckPart(const Op& op) { return CheckRealResult(op, kInexact); }

absl::Status CheckComplex(const Op& op) {
  const Type part = op.type().WithElement(PartType(op.type().element));
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), kComplexes));
  return CheckTypes("the operands", TypesOf(op.operands), {part, part});
}

absl::Status CheckIsFinite(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.operand_type(0), kFloats));
  return CheckType("the result", op.type(), op.operand_type(0).WithElement(ElementType::kBool));
}

absl::Status CheckCompare(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.operand_type(0), kAnyData));
  KEEL_RETURN_IF_ERROR(CheckType("the right operand", op.operand_type(1), op.operand_type(0)));
  return CheckType("the result", op.type(), op.operand_type(0).WithElement(ElementType::kBool));
}

absl::Status CheckScalarOr(const char* what, const Type& actual, const Type& full) {
  return CheckType(what, actual, actual.rank() == 0 ? full.WithDims({}) : full);
}

absl::Status CheckSelect(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), kAnyData));
  KEEL_RETURN_IF_ERROR(CheckType("on_true", op.operand_type(1), op.type()));
  KEEL_RETURN_IF_ERROR(CheckType("on_false", op.operand_type(2), op.type()));
  return CheckScalarOr("pred", op.operand_type(0), op.type().WithElement(ElementType::kBool));
}

absl::Status CheckClamp(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), kAnyData));
  KEEL_RETURN_IF_ERROR(CheckScalarOr("min", op.operand_type(0), op.type()));
  KEEL_RETURN_IF_ERROR(CheckScalarOr("max", op.operand_type(2), op.type()));
  return CheckType("the operand", op.operand_type(1), op.type());
}

bool IsBool(const Element& x) { return x.value.type() == ElementType::kBool; }

// Complex numbers are ordered by their real parts, then by their imaginary ones.
Expr Less(const Element& a, const Element& b, Primitive last_test = Primitive::kLess) {
  if (!a.imaginary) return Test(last_test, a.value, b.value);
  return (a.value < b.value) |
         (Equal(a.value, b.value) & Test(last_test, a.imaginary, b.imaginary));
}

Element Larger(const Element& a, const Element& b) {
  return a.imaginary ? Select(Less(a, b) | IsNan(b.value), b, a) : Max(a.value, b.value);
}

Element Smaller(const Element& a, const Element& b) {
  return a.imaginary ? Select(Less(b, a) | IsNan(b.value), b, a) : Min(a.value, b.value);
}

Element Compare(ExprBuilder& /*builder*/, const Op& op, ElementSpan in) {
  const ElementType type = op.operand_type(0).element;
  const bool total = IsFloat(type) && op.Get(attr::kCompareType) == FloatOrder::kTotal;
  const Element a = total ? OrderedBits(in[0].value, type) : Decode(in[0], type);
  const Element b = total ? OrderedBits(in[1].value, type) : Decode(in[1], type);
  const Direction direction = op.Get(attr::kComparisonDirection);
  if (direction == Direction::kLt) return Less(a, b);
  if (direction == Direction::kGt) return Less(b, a);
  if (direction == Direction::kLe) return Less(a, b, Primitive::kLessEqual);
  if (direction == Direction::kGe) return Less(b, a, Primitive::kLessEqual);
  Expr equal = Equal(a.value, b.value);
  if (a.imaginary) equal = equal & Equal(a.imaginary, b.imaginary);
  return direction == Direction::kEq ? equal : ~equal;
}

// 1 where the processor would trap. The lowest value over 1 is also the right wrapped quotient.
Expr SafeDivisor(Expr a, Expr b) {
  Expr traps = Equal(b, 0);
  if (IsSigned(a.type())) {
    const Expr lowest = a.LikeBits(uint64_t{1} << (BitWidth(a.type()) - 1));
    traps = traps | (Equal(a, lowest) & Equal(b, -1));
  }
  return Select(traps, b.Like(1), b);
}

Element Divide(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  if (in[0].imaginary) return complex::Divide(in[0], in[1]);
  const Expr a = in[0].value;
  const Expr b = in[1].value;
  if (IsFloat(a.type())) return a / b;
  return Select(Equal(b, 0), a.Like(-1), a / SafeDivisor(a, b));
}

Element Remainder(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  const Expr a = in[0].value;
  const Expr b = in[1].value;
  if (IsFloat(a.type())) return Call(MathFunction::kFmod, a, b);
  return Select(Equal(b, 0), a, Apply(Primitive::kRemainder, a, SafeDivisor(a, b)));
}

Element Sign(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  if (in[0].imaginary) return complex::Sign(in[0]);
  const Expr x = in[0].value;
  return Select(x > 0, x.Like(1), Select(x < 0, x.Like(-1), x));
}

Element RoundAwayFromZero(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  const Expr size = Abs(in[0].value);
  const Expr whole = Apply(Primitive::kFloor, size);
  return CopySign(Select(size - whole < 0.5, whole, whole + 1), in[0].value);
}

// The op's own bits of an integer that may be held in a wider one.
Expr OwnBits(const Op& op, Expr x) {
  return AsUnsigned(x) & (~uint64_t{0} >> (64 - BitWidth(op.type().element)));
}

template <Primitive Direction>
Element LogicalShift(ExprBuilder& /*builder*/, const Op& op, ElementSpan in) {
  const int width = BitWidth(op.type().element);
  const Expr x = OwnBits(op, in[0].value);
  const Expr by = AsUnsigned(in[1].value);
  const Expr shifted = Select(by < width, Apply(Direction, x, by & (width - 1)), x.Like(0));
  return Bitcast(shifted, in[0].value.type());
}

Element ArithmeticShift(ExprBuilder& /*builder*/, const Op& op, ElementSpan in) {
  const int width = BitWidth(op.type().element);
  const int unused = BitWidth(in[0].value.type()) - width;
  const Expr x = (AsSigned(in[0].value) << unused) >> unused;
  const Expr by = AsUnsigned(in[1].value);
  return Bitcast(Apply(Primitive::kShiftRight, x, AsSigned(Min(by, by.Like(width - 1)))),
                 in[0].value.type());
}

Element CountLeadingZeros(ExprBuilder& /*builder*/, const Op& op, ElementSpan in) {
  const int unused = BitWidth(in[0].value.type()) - BitWidth(op.type().element);
  const Expr count = Apply(Primitive::kCountLeadingZeros, OwnBits(op, in[0].value)) - unused;
  return Bitcast(count, in[0].value.type());
}

template <Primitive Which>
Element Direct(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  return Apply(Which, in[0].value, in.size() > 1 ? in[1].value : Expr{});
}

// `Logical` is what the op means for bools.
template <Primitive Real, Primitive Logical, auto Complex>
Element Arithmetic(ExprBuilder& /*builder*/, const Op& /*op*/, ElementSpan in) {
  if (in[0].imaginary) return Complex(in[0], in[1]);
  return Apply(IsBool(in[0]) ? Logical : Real, in[0].value, in[1].value);
}

constexpr auto kCompareAttributes =
    std::to_array<AttributeSpec>({attr::kCompareType, attr::kComparisonDirection});

constexpr auto kArithmeticOps = std::to_array<OpDef>({
    Elementwise(kAbs, "abs", 1, CheckAbs,
                [](ExprBuilder&, const Op&, ElementSpan in) -> Element {
                  if (in[0].imaginary) return complex::Abs(in[0]);
                  return IsUnsigned(in[0].value.type()) ? in[0].value : Abs(in[0].value);
                }),
    Elementwise(kAdd, "add", 2, CheckUniform<kAnyData>,
                Arithmetic<Primitive::kAdd, Primitive::kOr, complex::Add>),
    Elementwise(kAnd, "and", 2, CheckUniform<kLogical>, Direct<Primitive::kAnd>),
    Elementwise(kCeil, "ceil", 1, CheckUniform<kFloats>, Direct<Primitive::kCeil>),
    Elementwise(kClamp, "clamp", 3, CheckClamp,
                [](ExprBuilder&, const Op&, ElementSpan in) {
                  return Smaller(Larger(in[1], in[0]), in[2]);
                }),
    Elementwise(kCompare, "compare", 2, CheckCompare, Compare, Cost::kCheap, kCompareAttributes),
    Elementwise(
        kComplex, "complex", 2, CheckComplex,
        [](ExprBuilder&, const Op&, ElementSpan in) { return Element(in[0].value, in[1].value); }),
    Elementwise(kCountLeadingZeros, "count_leading_zeros", 1, CheckUniform<kIntegers>,
                CountLeadingZeros),
    Elementwise(kDivide, "divide", 2, CheckUniform<kNumbers>, Divide, Cost::kExpensive),
    Elementwise(kFloor, "floor", 1, CheckUniform<kFloats>, Direct<Primitive::kFloor>),
    Elementwise(kFma, "fma", 3, CheckUniform<kFloats>,
                [](ExprBuilder&, const Op&, ElementSpan in) -> Element {
                  return ExactMulAdd(in[0].value, in[1].value, in[2].value);
                }),
    Elementwise(kImag, "imag", 1, CheckPart,
                [](ExprBuilder&, const Op&, ElementSpan in) -> Element {
                  return in[0].imaginary ? in[0].imaginary : in[0].value.Like(0);
                }),
    Elementwise(kIsFinite, "is_finite", 1, CheckIsFinite,
                [](ExprBuilder&, const Op&, ElementSpan in) -> Element {
                  return Abs(in[0].value) < std::numeric_limits<double>::infinity();
                }),
    Elementwise(kMaximum, "maximum", 2, CheckUniform<kAnyData>,
                [](ExprBuilder&, const Op&, ElementSpan in) { return Larger(in[0], in[1]); }),
    Elementwise(kMinimum, "minimum", 2, CheckUniform<kAnyData>,
                [](ExprBuilder&, const Op&, ElementSpan in) { return Smaller(in[0], in[1]); }),
    Elementwise(kMultiply, "multiply", 2, CheckUniform<kAnyData>,
                Arithmetic<Primitive::kMultiply, Primitive::kAnd, complex::Multiply>),
    Elementwise(kNegate, "negate", 1, CheckUniform<kNumbers>,
                [](ExprBuilder&, const Op&, ElementSpan in) -> Element {
                  return in[0].imaginary ? complex::Negate(in[0]) : -in[0].value;
                }),
    Elementwise(kNot, "not", 1, CheckUniform<kLogical>,
                [](ExprBuilder&, const Op&, ElementSpan in) -> Element { return ~in[0].value; }),
    Elementwise(kOr, "or", 2, CheckUniform<kLogical>, Direct<Primitive::kOr>),
    Elementwise(kPopcnt, "popcnt", 1, CheckUniform<kIntegers>,
                [](ExprBuilder&, const Op& op, ElementSpan in) -> Element {
                  return Bitcast(Apply(Primitive::kPopcount, OwnBits(op, in[0].value)),
                                 in[0].value.type());
                }),
    Elementwise(kReal, "real", 1, CheckPart,
                [](ExprBuilder&, const Op&, ElementSpan in) -> Element { return in[0].value; }),
    Elementwise(kRemainder, "remainder", 2, CheckUniform<kIntegers | kFloats>, Remainder,
                Cost::kExpensive),
    Elementwise(kRoundNearestAfz, "round_nearest_afz", 1, CheckUniform<kFloats>, RoundAwayFromZero),
    Elementwise(kRoundNearestEven, "round_nearest_even", 1, CheckUniform<kFloats>,
                Direct<Primitive::kRoundEven>),
    Elementwise(
        kSelect, "select", 3, CheckSelect,
        [](ExprBuilder&, const Op&, ElementSpan in) { return Select(in[0].value, in[1], in[2]); }),
    Elementwise(kShiftLeft, "shift_left", 2, CheckUniform<kIntegers>,
                LogicalShift<Primitive::kShiftLeft>),
    Elementwise(kShiftRightArithmetic, "shift_right_arithmetic", 2, CheckUniform<kIntegers>,
                ArithmeticShift),
    Elementwise(kShiftRightLogical, "shift_right_logical", 2, CheckUniform<kIntegers>,
                LogicalShift<Primitive::kShiftRight>),
    Elementwise(kSign, "sign", 1, CheckUniform<kNumbers>, Sign),
    Elementwise(kSubtract, "subtract", 2, CheckUniform<kNumbers>,
                Arithmetic<Primitive::kSubtract, Primitive::kXor, complex::Subtract>),
    Elementwise(kXor, "xor", 2, CheckUniform<kLogical>, Direct<Primitive::kXor>),
});

}  // namespace

std::span<const OpDef> ArithmeticOps() { return kArithmeticOps; }

}  // namespace keel::ir
