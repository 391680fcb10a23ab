// Ops that change the type or the precision of elements.

#include <array>

#include "ir/expansion.h"
#include "ir/expr/narrow_float.h"
#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

absl::Status CheckConvert(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.operand_type(0), kAnyData));
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), kAnyData));
  return CheckType("the result", op.type(), op.operand_type(0).WithElement(op.type().element));
}

Element ComputeConvert(ExprBuilder& builder, const Op& op, ElementSpan in) {
  const ElementType from = op.operand_type(0).element;
  const Element decoded = Decode(in[0], from);
  if (!decoded.imaginary || op.type().element != ElementType::kBool) {
    return ConvertTo(decoded, op.type().element);
  }
  const Expr zero = builder.Number(PartType(from), 0);
  return ~(Equal(decoded.value, zero) & Equal(decoded.imaginary, zero));
}

absl::Status CheckBitcast(const Op& op) {
  const Type& in = op.operand_type(0);
  const int allowed = IsComplex(in.element) ? kComplexes : kLogical | kFloats;
  KEEL_RETURN_IF_ERROR(CheckClass(in, allowed));
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), allowed));
  const bool narrows = BitWidth(in.element) > BitWidth(op.type().element);
  const Type& wide = narrows ? in : op.type();
  const Type& narrow = narrows ? op.type() : in;
  Ints dims = wide.dims;
  const int pieces = BitWidth(wide.element) / BitWidth(narrow.element);
  if (pieces > 1) {
    KEEL_REQUIRE(!IsComplex(in.element), "it cannot change the width of complex numbers");
    dims.push_back(pieces);
  }
  return CheckType("the narrower side", narrow, narrow.WithDims(dims));
}

FactorRule BitcastFactors(const Op& op) {
  FactorRule rule = EmptyRule(op);
  for (int d = 0; d < std::min(op.type().rank(), op.operand_type(0).rank()); ++d) {
    rule.operands[0][d] = rule.results[0][d] = {rule.Add(op.type().dims[d])};
  }
  return rule;
}

// The pieces of a wide element lie along the last dimension, lowest first.
Element ExpandBitcast(Expansion& expansion, const Op& op, const Position& position) {
  const Value* in = op.operands[0];
  if (IsComplex(in->type.element)) return expansion.At(in, position);
  const auto bits_at = [&](const Position& where) {
    const Expr value = expansion.At(in, where).value;
    if (value.type() == ElementType::kBool) return Convert(value, ElementType::kU8);
    return AsUnsigned(value) & (~uint64_t{0} >> (64 - BitWidth(in->type.element)));
  };
  const int from = BitWidth(in->type.element);
  const int to = BitWidth(op.type().element);
  const ElementType holder = UnsignedType(std::max(to, 8));
  Expr bits = expansion.builder().Bits(holder, 0);
  Position source = position;
  if (from > to) {
    source.pop_back();
    const Expr wide = bits_at(source);
    const Expr shift = ValueOf(position.back() * to, wide.type()) & (from - 1);
    bits =
        Convert(Apply(Primitive::kShiftRight, wide, shift), holder) & (~uint64_t{0} >> (64 - to));
  } else if (from == to) {
    bits = bits_at(source);
  } else {
    source.emplace_back();
    for (int piece = 0; piece < to / from; ++piece) {
      source.back() = expansion.builder().Constant(piece);
      bits = bits | (Convert(bits_at(source), holder) << (piece * from));
    }
  }
  const ElementType carrier = CarrierType(op.type().element);
  return carrier == ElementType::kBool ? Convert(bits, carrier) : Bitcast(bits, carrier);
}

absl::Status CheckReducePrecision(const Op& op) {
  KEEL_REQUIRE(op.Get(attr::kExponentBits) >= 1 && op.Get(attr::kMantissaBits) >= 0,
               "it needs at least one bit of exponent and no fewer than none of mantissa");
  return CheckUniform(op, kFloats);
}

Element ComputeReducePrecision(ExprBuilder& /*builder*/, const Op& op, ElementSpan in) {
  const Expr x = in[0].value;
  const int mantissa = MantissaBits(x.type());
  const int sign_position = BitWidth(x.type()) - 1;
  Expr bits = AsUnsigned(x);
  if (op.Get(attr::kMantissaBits) < mantissa) {
    const int dropped = mantissa - static_cast<int>(op.Get(attr::kMantissaBits));
    const Expr under_half = bits.LikeBits((uint64_t{1} << (dropped - 1)) - 1);
    bits = (bits + under_half + ((bits >> dropped) & 1)) >> dropped << dropped;
  }
  if (op.Get(attr::kExponentBits) < ExponentBits(op.type().element)) {
    const int bias = (1 << (ExponentBits(x.type()) - 1)) - 1;
    const int reach = (1 << (op.Get(attr::kExponentBits) - 1)) - 1;
    const Expr sign = bits >> sign_position << sign_position;
    const Expr exponent = (bits ^ sign) >> mantissa;
    const Expr infinity = bits.Like((2 * bias) + 1) << mantissa;
    bits = Select(exponent > bias + reach, sign | infinity,
                  Select(exponent > bias - reach, bits, sign));
  }
  return Select(IsNan(x), x, Bitcast(bits, x.type()));
}

constexpr auto kPrecisionAttributes =
    std::to_array<AttributeSpec>({attr::kExponentBits, attr::kMantissaBits});

constexpr auto kConversionOps = std::to_array<OpDef>({
    {.kind = OpKind::kBitcastConvert,
     .name = "bitcast_convert",
     .operands = 1,
     .check = CheckBitcast,
     .factors = BitcastFactors,
     .expand = ExpandBitcast},
    Elementwise(OpKind::kConvert, "convert", 1, CheckConvert, ComputeConvert),
    Elementwise(OpKind::kReducePrecision, "reduce_precision", 1, CheckReducePrecision,
                ComputeReducePrecision, Cost::kCheap, kPrecisionAttributes),
});

}  // namespace

std::span<const OpDef> ConversionOps() { return kConversionOps; }

}  // namespace keel::ir
