#include "ir/expr/folding.h"

#include <bit>
#include <cmath>

namespace keel::ir {
namespace {

using enum Primitive;

// Sign-extends the bits of a signed type.
uint64_t Widen(uint64_t bits, ElementType type) {
  if (!IsSigned(type)) return bits;
  const int unused = 64 - BitWidth(type);
  return static_cast<uint64_t>(static_cast<int64_t>(bits << unused) >> unused);
}

std::optional<uint64_t> EvaluateIntegers(Primitive primitive, bool is_signed, uint64_t a,
                                         uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const bool less = is_signed ? signed_a < static_cast<int64_t>(b) : a < b;
  switch (primitive) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kMinimum:
      return less ? a : b;
    case kMaximum:
      return less ? b : a;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kShiftLeft:
      return a << (b % 64);
    case kShiftRight:
      return is_signed ? signed_a >> (b % 64) : a >> (b % 64);
    case kEqual:
      return a == b;
    case kLess:
      return less;
    case kLessEqual:
      return less || a == b;
    default:
      return std::nullopt;
  }
}

// Rounding is left to the generated code: the compiling thread's floating-point mode is unknown.
Expr FoldConversion(ElementType type, Expr a) {
  if (a.type() == type) return a;
  const std::optional<uint64_t> bits = a.bits();
  if (!bits) return {};
  if (!IsFloat(a.type()) && !IsFloat(type)) {
    const uint64_t value = Widen(*bits, a.type());
    return type == ElementType::kBool ? a.builder->Bool(value != 0) : a.builder->Bits(type, value);
  }
  // A subnormal may read as zero in that mode.
  constexpr double kExactInAnyFloat = 1 << 24;
  const double number = NumberIn(a).value_or(0);
  const bool is_exact = *bits == 0 || (std::abs(number) <= kExactInAnyFloat &&
                                       std::isnormal(static_cast<float>(number)) &&
                                       static_cast<float>(number) == number);
  return IsFloat(type) && is_exact ? a.builder->Number(type, number) : Expr{};
}

Expr FoldBitcast(ElementType type, Expr a) {
  if (a.type() == type) return a;
  if (const auto bits = a.bits()) return a.builder->Bits(type, *bits);
  const Node& node = a.builder->node(a.id);
  return node.primitive == kBitcast ? Bitcast({a.builder, node.inputs[0]}, type) : Expr{};
}

// `b` is a constant integer or bool.
Expr DropIdentity(Primitive primitive, Expr a, Expr b) {
  const bool zero = b.bits() == 0;
  const bool ones = b.id == b.LikeBits(~uint64_t{0}).id;
  switch (primitive) {
    case kAdd:
    case kSubtract:
    case kXor:
    case kShiftLeft:
    case kShiftRight:
      return zero ? a : Expr{};
    case kMultiply:
      return b.bits() == 1 ? a : Expr{};
    case kAnd:
      if (zero) return b;
      return ones ? a : Expr{};
    case kOr:
      if (ones) return b;
      return zero ? a : Expr{};
    default:
      return {};
  }
}

}  // namespace

std::optional<double> NumberIn(Expr x) {
  const std::optional<uint64_t> bits = x ? x.bits() : std::nullopt;
  if (!bits) return std::nullopt;
  if (x.type() == ElementType::kF64) return std::bit_cast<double>(*bits);
  if (x.type() == ElementType::kF32) return std::bit_cast<float>(static_cast<uint32_t>(*bits));
  if (!IsSigned(x.type())) return static_cast<double>(*bits);
  const int unused = 64 - BitWidth(x.type());
  return static_cast<double>(static_cast<int64_t>(*bits << unused) >> unused);
}

Expr Fold(Primitive primitive, ElementType type, Expr a, Expr b, Expr c) {
  if (primitive == kConvert) return FoldConversion(type, a);
  if (primitive == kBitcast) return FoldBitcast(type, a);
  if (primitive == kSelect) {
    if (const auto condition = a.bits()) return *condition != 0 ? b : c;
    return b.id == c.id ? b : Expr{};
  }
  if (!a || !b || c || IsFloat(a.type())) return {};

  const std::optional<uint64_t> left = a.bits();
  const std::optional<uint64_t> right = b.bits();
  if (left && right) {
    const auto bits = EvaluateIntegers(primitive, IsSigned(a.type()), Widen(*left, a.type()),
                                       Widen(*right, a.type()));
    return bits ? a.builder->Bits(type, *bits) : Expr{};
  }
  if (right) return DropIdentity(primitive, a, b);
  const bool commutes = primitive == kAnd || primitive == kOr || primitive == kAdd;
  return left && commutes ? DropIdentity(primitive, b, a) : Expr{};
}

}  // namespace keel::ir
