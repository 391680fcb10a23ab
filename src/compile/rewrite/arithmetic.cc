#include <algorithm>

#include "compile/rewrite/rules.h"
#include "ir/expansion.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::Ints;
using ir::Literal;
using ir::Op;
using ir::Value;

bool Is(const Value* value, double number) {
  const Literal* literal = AsSplat(value);
  return literal != nullptr && !IsNarrowFloat(value->type.element) &&
         *literal == Literal::Of(value->type, number);
}

// Serves the elements of constants, where the position is known.
class ConstantElements final : public ir::Expansion {
 public:
  using Expansion::Expansion;

  ir::Element At(const Value* value, const ir::Position& position) override {
    const int64_t offset = builder().bounds(Flatten(position, value->type.dims).id).low;
    return ConstantElement(builder(), *AsConstant(value),
                           std::clamp<int64_t>(offset, 0, value->type.elements() - 1));
  }
};

// Folds only what takes no time whatever the size: splats, and single elements.
Value* FoldConstants(Builder& builder, const Op& op) {
  const ir::OpDef& def = DefOf(op.kind);
  if (op.kind == kConstant || !def.is_fusable() ||
      !std::ranges::all_of(op.operands, ir::AsConstant))
    return nullptr;
  if (!op.operands.empty() && def.cost == ir::Cost::kFree && AsSplat(op.operands[0]) != nullptr) {
    return builder.Constant(AsSplat(op.operands[0])->Reshaped(op.type().dims));
  }
  if (op.kind == kReshape)
    return builder.Constant(AsConstant(op.operands[0])->Reshaped(op.type().dims));
  const bool uniform = def.is_elementwise() && std::ranges::all_of(op.operands, ir::AsSplat);
  if ((!uniform && op.type().elements() != 1) || IsComplex(op.type().element)) return nullptr;
  ir::ExprBuilder exprs;
  const ir::Element element =
      ConstantElements(exprs).Expand(op, ir::Position(op.type().rank(), exprs.Constant(0)));
  const std::optional<uint64_t> bits = element.value.bits();
  return bits ? builder.Constant(Literal::OfBits(op.type(), *bits)) : nullptr;
}

// An elementwise op on stretched operands is done once for each distinct element.
Value* ComputeBeforeBroadcast(Builder& builder, const Op& op) {
  const Op* pattern = nullptr;
  for (const Value* operand : op.operands) {
    if (AsSplat(operand) != nullptr) continue;
    if (!IsResultOf(operand, kBroadcastInDim)) return nullptr;
    if (pattern == nullptr) pattern = operand->op;
    if (operand->op->attributes != pattern->attributes ||
        operand->op->operand_type(0).dims != pattern->operand_type(0).dims) {
      return nullptr;
    }
  }
  if (pattern == nullptr) return nullptr;
  const Ints& dims = pattern->operand_type(0).dims;
  ir::Values operands;
  for (const Value* operand : op.operands) {
    const Literal* splat = AsSplat(operand);
    operands.push_back(splat != nullptr ? builder.Constant(splat->Reshaped(dims))
                                        : operand->op->operands[0]);
  }
  Value* small =
      builder.AddOne(op.kind, std::move(operands), op.type().WithDims(dims), op.attributes);
  return builder.Broadcast(small, op.type().dims, pattern->Get(ir::attr::kBroadcastDimensions));
}

// Dividing by a power of two is multiplying by another, exactly.
Value* SimplifyDivide(Builder& builder, const Op& op) {
  const Literal* divisor = AsSplat(op.operands[1]);
  if (Is(op.operands[1], 1)) return op.operands[0];
  if (divisor == nullptr || op.type().element != ir::ElementType::kF32) return nullptr;
  const uint64_t exponent = divisor->Bits(0) >> 23;
  if (divisor->Bits(0) != exponent << 23 || exponent == 0 || exponent >= 254) return nullptr;
  return builder.Binary(kMultiply, op.operands[0],
                        builder.Constant(Literal::OfBits(op.type(), (254 - exponent) << 23)));
}

Value* SimplifySelect(Builder& builder, const Op& op) {
  Value* condition = op.operands[0];
  Value* if_true = op.operands[1];
  Value* if_false = op.operands[2];
  if (const Literal* known = AsSplat(condition)) return known->Bits(0) != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  if (IsResultOf(condition, kNot))
    return builder.Select(condition->op->operands[0], if_false, if_true);
  return nullptr;
}

// A sum of an integer and constants becomes `x + c`, which is how loops are known to count.
Value* SimplifyIntegerSum(Builder& builder, const Op& op) {
  Value* x = op.operands[0];
  const Literal* term = AsSplat(op.operands[1]);
  if (term == nullptr) {
    return op.kind == kAdd && AsSplat(x) != nullptr ? builder.Binary(kAdd, op.operands[1], x)
                                                    : nullptr;
  }
  const auto plus = [&](Value* base, uint64_t bits) {
    return builder.Binary(kAdd, base, builder.Integer(op.type(), static_cast<int64_t>(bits)));
  };
  if (term->Int(0) == 0) return x;
  if (op.kind == kSubtract) return plus(x, -term->Bits(0));
  const Literal* earlier = IsResultOf(x, kAdd) ? AsSplat(x->op->operands[1]) : nullptr;
  return earlier != nullptr ? plus(x->op->operands[0], earlier->Bits(0) + term->Bits(0)) : nullptr;
}

Value* SimplifyLogic(const Op& op) {
  if (op.operands[0] == op.operands[1]) return op.operands[0];
  if (op.type().element != ir::ElementType::kBool) return nullptr;
  for (const int side : {0, 1}) {
    const Literal* known = AsSplat(op.operands[side]);
    if (known == nullptr) continue;
    return op.operands[(known->Bits(0) != 0) == (op.kind == kOr) ? side : 1 - side];
  }
  return nullptr;
}

}  // namespace

Value* SimplifyArithmetic(Builder& builder, const Op& op) {
  if (Value* folded = FoldConstants(builder, op)) return folded;
  if (!DefOf(op.kind).is_elementwise()) return nullptr;
  if (Value* moved = ComputeBeforeBroadcast(builder, op)) return moved;
  Value* x = op.operands[0];
  switch (op.kind) {
    case kSelect:
      return SimplifySelect(builder, op);
    case kAdd:
    case kSubtract:
      return IsInteger(op.type().element) ? SimplifyIntegerSum(builder, op) : nullptr;
    case kAnd:
    case kOr:
      return SimplifyLogic(op);
    case kNot:
    case kNegate:
      return IsResultOf(x, op.kind) && !IsNarrowFloat(x->type.element) ? x->op->operands[0]
                                                                       : nullptr;
    case kMultiply:
      if (IsComplex(op.type().element)) return nullptr;
      if (Is(x, 1)) return op.operands[1];
      return Is(op.operands[1], 1) ? x : nullptr;
    case kDivide:
      return IsComplex(op.type().element) ? nullptr : SimplifyDivide(builder, op);
    default:
      return nullptr;
  }
}

}  // namespace keel::compile
