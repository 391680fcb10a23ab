// Matrix products: their element types, their layouts, and who runs them.

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "compile/lower/lowerings.h"
#include "compile/lower/matmul_shape.h"
#include "ir/contraction_dims.h"

namespace keel::compile {
namespace {

using ir::Builder;
using ir::DotSide;
using ir::ElementType;
using ir::Ints;
using ir::Op;
using ir::Value;
using ir::Values;

// Up to these numbers of multiplications for each matrix, a generated kernel is better: in a loop,
// which can then be one native function; and in a large batch, which would pay for each call.
constexpr int64_t kSmallInLoop = 64 * 1024;
constexpr int64_t kSmallInBatch = 8 * 1024;
constexpr int64_t kLargeBatch = 64;
// Points and quaternions: with so few terms and columns, packing would be all of the work.
constexpr int64_t kShortAxis = 4;

// A narrow left operand changes sides if it is so much the larger.
constexpr int64_t kWorthExchanging = 8;
// An integer product is cut into at most so many, whose sums f32 holds exactly.
constexpr int64_t kMostExactParts = 64;
constexpr int64_t kLargestExactFloat = int64_t{1} << 24;

// For bool and integers of up to 8 bits, the largest magnitude. Otherwise 0.
int64_t LargestOf(ElementType type) {
  if (type == ElementType::kBool) return 1;
  if (!IsInteger(type) || BitWidth(type) > 8) return 0;
  return IsSigned(type) ? int64_t{1} << (BitWidth(type) - 1) : (int64_t{1} << BitWidth(type)) - 1;
}

bool KeepsEveryValue(const Op& convert) {
  const ElementType from = convert.operand_type(0).element;
  const ElementType to = convert.type().element;
  if (to == ElementType::kF32) return library::WidensOperand(from);
  const bool holds_bytes =
      to == ElementType::kBF16 || to == ElementType::kF16 || (IsSigned(to) && BitWidth(to) > 8);
  return holds_bytes && LargestOf(from) > 0;
}

// The same numbers before they were widened, if the library can read those. Otherwise null.
Value* BeforeWidening(Builder& builder, const Value* value, int depth = 0) {
  constexpr int kLongestChain = 8;
  const Op* op = value->op;
  if (op == nullptr || depth == kLongestChain) return nullptr;
  const bool widens = op->kind == ir::OpKind::kConvert && KeepsEveryValue(*op);
  const bool is_view = op->kind == ir::OpKind::kReshape || op->kind == ir::OpKind::kTranspose ||
                       op->kind == ir::OpKind::kSlice;
  Value* narrow = widens || is_view ? BeforeWidening(builder, op->operands[0], depth + 1) : nullptr;
  if (widens && narrow == nullptr && library::WidensOperand(op->operand_type(0).element))
    return op->operands[0];
  if (widens || narrow == nullptr) return narrow;
  const ir::Type type = value->type.WithElement(narrow->type.element);
  return builder.Insert(CloneOnto(*op, {narrow}, {&type, 1}))[0];
}

struct Operand {
  Value* value;
  DotSide side;

  int64_t Size(const Ints& dims) const {
    return SaturatingProduct(ir::Pick(value->type.dims, dims));
  }

  // Reads through a transpose, if that keeps the order of the result's dimensions.
  void AbsorbTranspose() {
    if (!IsResultOf(value, ir::OpKind::kTranspose)) return;
    const Ints& permutation = value->op->Get(ir::attr::kPermutation);
    if (!std::ranges::is_sorted(ir::Pick(permutation, side.free))) return;
    for (Ints* dims : {&side.batch, &side.contracting, &side.free})
      *dims = ir::Pick(permutation, *dims);
    value = value->op->operands[0];
  }

  void Arrange(Builder& builder, bool contracting_last) {
    const Ints order = contracting_last ? ir::Join(side.batch, side.free, side.contracting)
                                        : ir::Join(side.batch, side.contracting, side.free);
    value = builder.Transpose(value, order);
    const Ints moved = ir::InversePermutation(order);
    for (Ints* dims : {&side.batch, &side.contracting, &side.free}) *dims = ir::Pick(moved, *dims);
  }

  // Stretched to the result's dimensions, of which its free ones start at `first_free`.
  Value* Stretch(Builder& builder, const Ints& dims, int64_t first_free) {
    Arrange(builder, true);
    Ints mapping = ir::Sequence(std::ssize(side.batch));
    for (int64_t i = 0; i < std::ssize(side.free); ++i) mapping.push_back(first_free + i);
    return builder.Broadcast(builder.Reshape(value, ir::Pick(dims, mapping)), dims, mapping);
  }
};

bool WantsLibrary(const Operand& lhs, const Operand& rhs, bool in_loop) {
  const int64_t outputs = SaturatingMul(lhs.Size(lhs.side.free), rhs.Size(rhs.side.free));
  const int64_t products = SaturatingMul(outputs, lhs.Size(lhs.side.contracting));
  const int64_t batch = lhs.Size(lhs.side.batch);
  if (outputs == 1) return false;
  const int64_t narrow_side = std::min(lhs.Size(lhs.side.free), rhs.Size(rhs.side.free));
  if (lhs.Size(lhs.side.contracting) <= kShortAxis && narrow_side <= kShortAxis) return false;
  if (in_loop && SaturatingMul(products, batch) <= kSmallInLoop) return false;
  return batch < kLargeBatch || products > kSmallInBatch;
}

Value* Multiply(Builder& builder, ir::OpKind kind, const Operand& lhs, const Operand& rhs) {
  const Ints& left = lhs.value->type.dims;
  const Ints dims = ir::Join(ir::Pick(left, lhs.side.batch), ir::Pick(left, lhs.side.free),
                             ir::Pick(rhs.value->type.dims, rhs.side.free));
  return builder.AddOne(kind, {lhs.value, rhs.value}, lhs.value->type.WithDims(dims),
                        {{ir::attr::kLhsBatchingDimensions, lhs.side.batch},
                         {ir::attr::kLhsContractingDimensions, lhs.side.contracting},
                         {ir::attr::kRhsBatchingDimensions, rhs.side.batch},
                         {ir::attr::kRhsContractingDimensions, rhs.side.contracting}});
}

Value* MultiplyInLibrary(Builder& builder, Operand lhs, Operand rhs, ElementType sum) {
  const auto stays_narrow = [&](const Operand& operand) {
    return sum == ElementType::kF32 && library::WidensOperand(operand.value->type.element);
  };
  const bool exchanges =
      stays_narrow(lhs) && lhs.Size(lhs.side.free) / kWorthExchanging > rhs.Size(rhs.side.free) &&
      lhs.Size(lhs.side.contracting) / kWorthExchanging > rhs.Size(rhs.side.free);
  if (exchanges) std::swap(lhs, rhs);
  lhs.value = builder.Convert(lhs.value, sum);
  if (!stays_narrow(rhs)) rhs.value = builder.Convert(rhs.value, sum);
  if (!AsMatrix(lhs.value->type, lhs.side, true)) lhs.Arrange(builder, true);
  if (!AsMatrix(rhs.value->type, rhs.side, false)) rhs.Arrange(builder, false);
  Value* product = Multiply(builder, ir::OpKind::kMatmul, lhs, rhs);
  if (!exchanges) return product;
  Ints order = ir::Sequence(product->type.rank());
  auto* const first_free = order.begin() + std::ssize(lhs.side.batch);
  std::rotate(first_free, first_free + std::ssize(lhs.side.free), order.end());
  return builder.Transpose(product, order);
}

// Small integers as floats, in runs of terms so short that nothing rounds. Null for other types.
Value* MultiplyExactly(Builder& builder, const Operand& lhs, const Operand& rhs,
                       ElementType result) {
  const int64_t largest = LargestOf(lhs.value->type.element) * LargestOf(rhs.value->type.element);
  if (largest == 0 || (result == ElementType::kBool ? largest > 1 : !IsInteger(result)))
    return nullptr;
  const int64_t length = lhs.value->type.dims[lhs.side.contracting[0]];
  const int64_t run = kLargestExactFloat / largest / (lhs.Size(lhs.side.contracting) / length);
  if (run == 0 || CeilDiv(length, run) > kMostExactParts) return nullptr;
  Value* total = nullptr;
  for (int64_t first = 0; first < length; first += run) {
    const auto part = [&](Operand operand) {
      operand.value = builder.SliceInDim(operand.value, operand.side.contracting[0], first,
                                         std::min(first + run, length));
      return operand;
    };
    Value* sums = builder.Convert(
        MultiplyInLibrary(builder, part(lhs), part(rhs), ElementType::kF32), ElementType::kI32);
    total = total == nullptr ? sums : builder.Binary(ir::OpKind::kAdd, total, sums);
  }
  return builder.Convert(total, result);
}

}  // namespace

ElementType SumType(const Op& op) {
  const auto is = [&](ElementType type) {
    return op.operand_type(0).element == type || op.operand_type(1).element == type;
  };
  if (!IsFloat(op.type().element)) return op.type().element;
  return op.type().element == ElementType::kF64 || is(ElementType::kF64) ? ElementType::kF64
                                                                         : ElementType::kF32;
}

Replacement LowerDot(Builder& builder, const Op& op, bool in_loop) {
  Operand lhs = {op.operands[0], DotSide(op, 0)};
  Operand rhs = {op.operands[1], DotSide(op, 1)};
  const ir::Type type = op.type().WithElement(SumType(op));
  for (Operand* operand : {&lhs, &rhs}) {
    // From floats, a conversion to integers would saturate where one from integers wraps.
    const bool saturates = IsFloat(operand->value->type.element) && IsInteger(type.element);
    if (Value* narrow = saturates ? nullptr : BeforeWidening(builder, operand->value))
      operand->value = narrow;
    operand->AbsorbTranspose();
  }
  const bool is_outer = lhs.Size(lhs.side.contracting) == 1;

  // Both sides may list the contracted dimensions in any one order; take that of the left's memory.
  Ints order = ir::Sequence(std::ssize(lhs.side.contracting));
  std::ranges::sort(order, {}, [&](int64_t i) { return lhs.side.contracting[i]; });
  for (Operand* operand : {&lhs, &rhs})
    operand->side.contracting = ir::Pick(operand->side.contracting, order);

  Value* product = nullptr;
  if (!is_outer && WantsLibrary(lhs, rhs, in_loop)) {
    product = library::HasMatmul(type.element) ? MultiplyInLibrary(builder, lhs, rhs, type.element)
                                               : MultiplyExactly(builder, lhs, rhs, type.element);
  }
  if (product != nullptr) return Values{builder.Convert(product, op.type().element)};
  for (Operand* operand : {&lhs, &rhs})
    operand->value = builder.Convert(operand->value, type.element);
  if (is_outer) {
    const int64_t batch = std::ssize(lhs.side.batch);
    Value* left = lhs.Stretch(builder, type.dims, batch);
    product = builder.Binary(ir::OpKind::kMultiply, left,
                             rhs.Stretch(builder, type.dims, batch + std::ssize(lhs.side.free)));
  } else {
    product = Multiply(builder, ir::OpKind::kDotGeneral, lhs, rhs);
  }
  return Values{builder.Convert(product, op.type().element)};
}

}  // namespace keel::compile
