// Matrix products: their element types, their layouts, and who runs them.

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "compile/lower/lowerings.h"
#include "compile/lower/matmul_shape.h"
#include "compile/lower/packing.h"
#include "ir/contraction_dims.h"
#include "ir/op_def.h"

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

// The left operand of a thin product changes sides if it is so much the larger.
constexpr int64_t kWorthExchanging = 8;

constexpr int kLongestChain = 8;

// For bool and integers of up to 8 bits, the largest magnitude. Otherwise 0.
int64_t LargestOf(ElementType type) {
  if (type == ElementType::kBool) return 1;
  if (!IsInteger(type) || BitWidth(type) > 8) return 0;
  return IsSigned(type) ? int64_t{1} << (BitWidth(type) - 1) : (int64_t{1} << BitWidth(type)) - 1;
}

bool KeepsEveryValue(const Op& convert) {
  const ElementType from = convert.operand_type(0).element;
  const ElementType to = convert.type().element;
  if (to == ElementType::kF32) return library::WidensOperand(to, from);
  if (to == ElementType::kBF16 || to == ElementType::kF16)
    return BitWidth(from) <= 8 && library::WidensOperand(ElementType::kF32, from);
  return IsSigned(to) && BitWidth(to) > 8 && LargestOf(from) > 0;
}

// The same numbers before they were widened, if the library can read those. Otherwise null.
Value* BeforeWidening(Builder& builder, const Value* value, int depth = 0) {
  const Op* op = value->op;
  if (op == nullptr || depth == kLongestChain) return nullptr;
  const bool widens = op->kind == ir::OpKind::kConvert && KeepsEveryValue(*op);
  const bool is_view = op->kind == ir::OpKind::kReshape || op->kind == ir::OpKind::kTranspose ||
                       op->kind == ir::OpKind::kSlice || op->kind == ir::OpKind::kDynamicSlice;
  Value* narrow = widens || is_view ? BeforeWidening(builder, op->operands[0], depth + 1) : nullptr;
  if (widens && narrow == nullptr &&
      library::WidensOperand(ElementType::kF32, op->operand_type(0).element))
    return op->operands[0];
  if (widens || narrow == nullptr) return narrow;
  const ir::Type type = value->type.WithElement(narrow->type.element);
  Values operands = op->operands;
  operands[0] = narrow;
  return builder.Insert(CloneOnto(*op, std::move(operands), {&type, 1}))[0];
}

struct Operand {
  Value* value;
  DotSide side;
  // Of its free and batch dimensions in the result.
  Ints places;
  Ints batch_places = ir::Sequence(std::ssize(side.batch));

  int64_t Size(const Ints& dims) const {
    return SaturatingProduct(ir::Pick(value->type.dims, dims));
  }

  // Whether the library would have to transpose it, were it the left operand or the right.
  bool LiesCrosswise(bool as_left) const {
    const auto layout = AsMatrix(value->type, side, as_left);
    return layout && layout->column_stride != 1 && Size(side.free) > 1;
  }

  bool EndsInFreeDimension() const {
    const Ints& dims = value->type.dims;
    const auto last =
        std::find_if(dims.rbegin(), dims.rend(), [](int64_t size) { return size > 1; });
    return ir::Contains(side.free, dims.rend() - last - 1);
  }

  // Reads through a transpose, if that keeps the order of the result's dimensions, or if `result`
  // elements are sooner brought back into theirs.
  void AbsorbTranspose(int64_t result) {
    if (!IsResultOf(value, ir::OpKind::kTranspose)) return;
    const Ints& permutation = value->op->Get(ir::attr::kPermutation);
    const Ints free = ir::Pick(permutation, side.free);
    if (!std::ranges::is_sorted(free) && value->type.elements() / 2 < result) return;
    Ints order = ir::Sequence(std::ssize(free));
    std::ranges::sort(order, {}, [&](int64_t i) { return free[i]; });
    places = ir::Pick(places, order);
    side.free = ir::Pick(free, order);
    for (Ints* dims : {&side.batch, &side.contracting}) *dims = ir::Pick(permutation, *dims);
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

// Whether cheap ops make it of narrower numbers, as of quantized weights and their scales, or pick
// it from a larger tensor, as from the weights of all experts.
bool IsUnpacked(const Value* value, int depth = 0) {
  const Op* op = value->op;
  if (op == nullptr || depth == kLongestChain) return false;
  if (op->kind == ir::OpKind::kGather) return true;
  if (op->kind == ir::OpKind::kConvert && op->operand_type(0).bytes() < op->type().bytes())
    return true;
  const ir::OpDef& def = DefOf(op->kind);
  const bool is_cheap = def.is_elementwise() && def.cost != ir::Cost::kExpensive;
  return (is_cheap || op->kind == ir::OpKind::kReshape) &&
         std::ranges::any_of(op->operands, [&](const Value* operand) {
           return operand->type.elements() == value->type.elements() &&
                  IsUnpacked(operand, depth + 1);
         });
}

// With one row or column, generated code uses each element of the matrix as it comes. The library
// would need it stored first, or packed if the sums are integers.
bool SparesCopyOfMatrix(const Operand& lhs, const Operand& rhs, ElementType sum) {
  if (lhs.Size(lhs.side.free) > 1 && rhs.Size(rhs.side.free) > 1) return false;
  const Value* matrix = (lhs.Size(lhs.side.free) == 1 ? rhs : lhs).value;
  return matrix->type.WithElement(sum).bytes() > cost::kCacheBytes / 2 &&
         (IsInteger(sum) || IsUnpacked(matrix));
}

bool WantsLibrary(const Operand& lhs, const Operand& rhs, bool in_loop) {
  const int64_t outputs = SaturatingMul(lhs.Size(lhs.side.free), rhs.Size(rhs.side.free));
  const int64_t products = SaturatingMul(outputs, lhs.Size(lhs.side.contracting));
  const int64_t batch = lhs.Size(lhs.side.batch);
  if (outputs == 1) return false;
  const int64_t narrow_side = std::min(lhs.Size(lhs.side.free), rhs.Size(rhs.side.free));
  // With so few terms and columns, packing would be all of the work.
  if (std::max(lhs.Size(lhs.side.contracting), narrow_side) <= cost::kShortAxis) return false;
  if (in_loop && SaturatingMul(products, batch) <= kSmallInLoop) return false;
  return batch < kLargeBatch || products > kSmallInBatch;
}

Value* Multiply(Builder& builder, ir::OpKind kind, const Operand& lhs, const Operand& rhs,
                ElementType sum) {
  const Ints& left = lhs.value->type.dims;
  const Ints dims = ir::Join(ir::Pick(left, lhs.side.batch), ir::Pick(left, lhs.side.free),
                             ir::Pick(rhs.value->type.dims, rhs.side.free));
  Value* product = builder.AddOne(kind, {lhs.value, rhs.value}, {sum, dims},
                                  {{ir::attr::kLhsBatchingDimensions, lhs.side.batch},
                                   {ir::attr::kLhsContractingDimensions, lhs.side.contracting},
                                   {ir::attr::kRhsBatchingDimensions, rhs.side.batch},
                                   {ir::attr::kRhsContractingDimensions, rhs.side.contracting}});
  if (kind == ir::OpKind::kMatmul && AsConstant(rhs.value) != nullptr && rhs.side.batch.empty() &&
      GainsFromPacking(*product->op))
    product = WithPackedOperand(builder, *product->op);
  const Ints places = ir::Join(lhs.batch_places, lhs.places, rhs.places);
  return builder.Transpose(product, ir::InversePermutation(places));
}

// Whether the transposed product, and then a transpose, is the faster way.
bool ShouldExchange(const Operand& lhs, const Operand& rhs, ElementType sum) {
  const int64_t m = lhs.Size(lhs.side.free);
  const int64_t n = rhs.Size(rhs.side.free);
  const int64_t k = lhs.Size(lhs.side.contracting);
  if (!library::IsThick(m, n)) {
    // The library streams a right operand as it lies, and would transpose a left one.
    return (library::WidensOperand(sum, lhs.value->type.element) || lhs.EndsInFreeDimension()) &&
           std::min(2 * m, k) / kWorthExchanging > n;
  }
  // As the weights of attention are, in the order in which einsum gives them.
  const std::optional<DotSide> as_left = AsLeftMatrices(rhs.value->type, rhs.side);
  if (!as_left || k / 2 < m || AsConstant(rhs.value) != nullptr) return false;
  if (as_left->batch != rhs.side.batch) return true;
  return rhs.LiesCrosswise(false) && !rhs.LiesCrosswise(true) &&
         (lhs.LiesCrosswise(true) || n / 4 >= m);
}

// Converts the operands that the library cannot widen itself.
void Widen(Builder& builder, Operand& lhs, Operand& rhs, ElementType sum) {
  bool left_stays = library::WidensOperand(sum, lhs.value->type.element);
  bool right_stays = library::WidensOperand(sum, rhs.value->type.element);
  if (IsInteger(sum)) {
    left_stays = right_stays = left_stays && right_stays;
  } else if (!library::IsThick(lhs.Size(lhs.side.free), rhs.Size(rhs.side.free))) {
    left_stays = false;
  }
  if (!left_stays) lhs.value = builder.Convert(lhs.value, sum);
  if (!right_stays) rhs.value = builder.Convert(rhs.value, sum);
}

// Weights of [heads, terms, columns] are a batch of matrices. For few rows, repeating those is less
// work than bringing the weights into the order of one matrix.
void BatchOverHeads(Builder& builder, Operand& lhs, Operand& rhs) {
  const ir::Type& type = rhs.value->type;
  if (rhs.side.free.size() < 2 || AsMatrix(type, rhs.side, false)) return;
  DotSide side = rhs.side;
  side.batch.push_back(side.free[0]);
  side.free.erase(side.free.begin());
  const int64_t rows = lhs.Size(lhs.side.free);
  if (library::IsThick(rows, rhs.Size(rhs.side.free)) || !AsMatrix(type, side, false) ||
      rows * ByteWidth(lhs.value->type.element) > rhs.Size(side.free) * ByteWidth(type.element)) {
    return;
  }
  const Ints dims = ir::Join(Ints{type.dims[side.batch.back()]}, lhs.value->type.dims);
  Ints moved = ir::Sequence(std::ssize(dims));
  moved.erase(moved.begin());
  lhs.value = builder.Broadcast(lhs.value, dims, moved);
  for (Ints* list : {&lhs.side.batch, &lhs.side.contracting, &lhs.side.free})
    *list = ir::Pick(moved, *list);
  lhs.side.batch.push_back(0);
  lhs.batch_places.push_back(rhs.places[0]);
  rhs.places.erase(rhs.places.begin());
  rhs.side = side;
}

Value* MultiplyInLibrary(Builder& builder, Operand lhs, Operand rhs, ElementType sum) {
  if (ShouldExchange(lhs, rhs, sum)) std::swap(lhs, rhs);
  Widen(builder, lhs, rhs, sum);
  BatchOverHeads(builder, lhs, rhs);
  if (!AsLeftMatrices(lhs.value->type, lhs.side)) lhs.Arrange(builder, true);
  if (!AsMatrix(rhs.value->type, rhs.side, false)) rhs.Arrange(builder, false);
  return Multiply(builder, ir::OpKind::kMatmul, lhs, rhs, sum);
}

// Whether sums that wrap at 32 bits give what those of the result's type do.
bool SumsInWords(const Operand& lhs, const Operand& rhs, ElementType result) {
  const ElementType left = lhs.value->type.element;
  const ElementType right = rhs.value->type.element;
  const int64_t largest = LargestOf(left) * LargestOf(right);
  const bool never_wraps =
      largest > 0 && SaturatingMul(largest, lhs.Size(lhs.side.contracting)) <= INT32_MAX;
  if (result == ElementType::kBool) return never_wraps && largest == 1;
  const auto is_whole = [](ElementType type) {
    return IsInteger(type) || type == ElementType::kBool;
  };
  return IsInteger(result) && is_whole(left) && is_whole(right) &&
         (BitWidth(result) <= 32 || never_wraps);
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
  const bool is_outer = lhs.Size(lhs.side.contracting) == 1;
  int64_t place = std::ssize(lhs.side.batch);
  for (Operand* operand : {&lhs, &rhs}) {
    for (size_t i = 0; i < operand->side.free.size(); ++i) operand->places.push_back(place++);
    // From floats, a conversion to integers would saturate where one from integers wraps.
    const bool saturates = IsFloat(operand->value->type.element) && IsInteger(type.element);
    if (Value* narrow = saturates ? nullptr : BeforeWidening(builder, operand->value))
      operand->value = narrow;
    operand->AbsorbTranspose(is_outer ? kSaturated : type.elements());
  }

  // Both sides may list the contracted dimensions in any one order; take that of the left's memory.
  Ints order = ir::Sequence(std::ssize(lhs.side.contracting));
  std::ranges::sort(order, {}, [&](int64_t i) { return lhs.side.contracting[i]; });
  for (Operand* operand : {&lhs, &rhs})
    operand->side.contracting = ir::Pick(operand->side.contracting, order);

  const bool has_matmul = library::HasMatmul(type.element);
  if (!is_outer && WantsLibrary(lhs, rhs, in_loop) && !SparesCopyOfMatrix(lhs, rhs, type.element) &&
      (has_matmul || SumsInWords(lhs, rhs, type.element))) {
    const ElementType sum = has_matmul ? type.element : ElementType::kI32;
    return Values{builder.Convert(MultiplyInLibrary(builder, lhs, rhs, sum), op.type().element)};
  }
  Value* product = nullptr;
  for (Operand* operand : {&lhs, &rhs})
    operand->value = builder.Convert(operand->value, type.element);
  if (is_outer) {
    const int64_t batch = std::ssize(lhs.side.batch);
    Value* left = lhs.Stretch(builder, type.dims, batch);
    product = builder.Binary(ir::OpKind::kMultiply, left,
                             rhs.Stretch(builder, type.dims, batch + std::ssize(lhs.side.free)));
  } else {
    product = Multiply(builder, ir::OpKind::kDotGeneral, lhs, rhs, type.element);
  }
  return Values{builder.Convert(product, op.type().element)};
}

}  // namespace keel::compile
