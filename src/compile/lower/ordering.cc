// A sort becomes three steps: compute keys, have the library find their order, and gather. The
// first and the last fuse with their neighbours.

#include <algorithm>

#include "compile/lower/lowerings.h"
#include "ir/expansion.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Block;
using ir::Builder;
using ir::ElementType;
using ir::Ints;
using ir::Op;
using ir::Value;
using ir::Values;

// Unsigned integers in the order of `x`. Unless `total`, the two zeros are equal.
Value* UnsignedKey(Builder& builder, Value* x, bool total) {
  ElementType type = x->type.element;
  if (type == ElementType::kBool || IsUnsigned(type)) {
    return builder.Convert(x, ir::UnsignedType(8 * ByteWidth(type)));
  }
  if (IsFloat(type) && !total) {
    x = builder.Convert(x, std::max(type, ElementType::kF32));
    x = builder.Binary(kAdd, x, builder.Splat(x->type, 0));
  } else if (BitWidth(type) < 8 || type == ElementType::kF8E8M0FNU) {
    x = builder.Convert(x, IsFloat(type) ? ElementType::kF32 : ElementType::kI8);
  }
  const int width = BitWidth(x->type.element);
  Value* bits = builder.Bitcast(x, ir::UnsignedType(width));
  Value* sign = builder.Constant(ir::Literal::OfBits(bits->type, uint64_t{1} << (width - 1)));
  Value* flipped = builder.Binary(kXor, bits, sign);
  if (!IsFloat(type)) return flipped;
  return builder.Select(builder.Compare(ir::Direction::kLt, bits, sign), flipped,
                        builder.Unary(kNot, bits));
}

// Finds the comparisons in `a < b || (a == b && ...)`, where each compares one function of the left
// elements with the same function of the right ones.
class KeyFinder {
 public:
  explicit KeyFinder(const Block& comparator) : comparator_(comparator) {}

  std::vector<const Op*> Find() const {
    const auto is_plain = [](const auto& op) {
      return op->type().rank() == 0 && (DefOf(op->kind).is_elementwise() || op->kind == kConstant ||
                                        op->kind == kBitcastConvert);
    };
    if (!IsScalarRegion(comparator_) || !std::ranges::all_of(comparator_.ops, is_plain)) return {};
    std::vector<const Op*> keys;
    const Value* rest = comparator_.results[0];
    while (IsResultOf(rest, kOr)) {
      const Value* less = rest->op->operands[0];
      const Value* tie = rest->op->operands[1];
      if (!IsKey(less) || !IsResultOf(tie, kAnd) || !IsTie(tie->op->operands[0], *less->op))
        return {};
      keys.push_back(less->op);
      rest = tie->op->operands[1];
    }
    if (!IsKey(rest)) return {};
    keys.push_back(rest->op);
    return keys;
  }

 private:
  static bool IsTie(const Value* equal, const Op& less) {
    return IsResultOf(equal, kCompare) &&
           equal->op->Get(ir::attr::kComparisonDirection) == ir::Direction::kEq &&
           equal->op->operands == less.operands &&
           equal->op->Get(ir::attr::kCompareType) == less.Get(ir::attr::kCompareType);
  }

  bool IsKey(const Value* test) const {
    if (!IsResultOf(test, kCompare) || IsComplex(test->op->operand_type(0).element)) return false;
    const ir::Direction direction = test->op->Get(ir::attr::kComparisonDirection);
    if (direction != ir::Direction::kLt && direction != ir::Direction::kGt) return false;
    ir::ExprBuilder exprs;
    return Evaluate(exprs, test->op->operands[0], 0, 1).id ==
           Evaluate(exprs, test->op->operands[1], 2, 0).id;
  }

  // With the left and the right elements taken from two of three sets of unknowns.
  ir::Expr Evaluate(ir::ExprBuilder& exprs, const Value* value, int left, int right) const {
    ir::ValueMap map;
    Block copy = Clone(comparator_, map);
    copy.results = {map.at(value)};
    ir::Elements arguments;
    for (const auto& argument : comparator_.arguments) {
      const int64_t number =
          (3L * (argument->index / 2)) + (argument->index % 2 == 0 ? left : right);
      const ElementType type = argument->type.element;
      arguments.emplace_back(
          exprs.Variable(CarrierType(type), 2 * number),
          IsComplex(type) ? exprs.Variable(CarrierType(type), (2 * number) + 1) : ir::Expr{});
    }
    return ApplyRegion(exprs, copy, arguments)[0].value;
  }

  const Block& comparator_;
};

// Runs the comparator's ops on whole tensors, as both its left and its right elements.
Values ComputeKeys(Builder& builder, const Block& comparator, const std::vector<const Op*>& tests,
                   const Values& rows) {
  const Ints& dims = rows[0]->type.dims;
  ir::ValueMap map;
  for (const auto& argument : comparator.arguments) map[argument.get()] = rows[argument->index / 2];
  for (const auto& op : comparator.ops) {
    const ir::Literal* literal = AsConstant(op->result());
    map[op->result()] = literal != nullptr
                            ? builder.Constant(literal->Reshaped(dims))
                            : builder.AddOne(op->kind, Remap(op->operands, map),
                                             op->type().WithDims(dims), op->attributes);
  }
  Values keys;
  for (const Op* test : tests) {
    Value* key = UnsignedKey(builder, map.at(test->operands[0]),
                             test->Get(ir::attr::kCompareType) == ir::FloatOrder::kTotal);
    keys.push_back(test->Get(ir::attr::kComparisonDirection) == ir::Direction::kGt
                       ? builder.Unary(kNot, key)
                       : key);
  }
  return keys;
}

Value* AsRows(Builder& builder, Value* x) {
  const int64_t length = x->type.dims.back();
  return builder.Reshape(x, {x->type.elements() / length, length});
}

Value* SortedOrder(Builder& builder, Values operands, int64_t count, bool largest_first,
                   std::vector<Block> comparator = {}) {
  const ir::Type type = {ElementType::kI32, {operands[0]->type.dims[0], count}};
  return builder.Add(kSortedOrder, std::move(operands), {&type, 1},
                     {{ir::attr::kCount, count}, {ir::attr::kLargestFirst, int64_t{largest_first}}},
                     std::move(comparator))[0];
}

Value* TakeFromRows(Builder& builder, Value* rows, Value* positions) {
  return builder.AddOne(kGather, {rows, positions}, rows->type.WithDims(positions->type.dims),
                        {{ir::attr::kCollapsedSliceDims, Ints{1}},
                         {ir::attr::kIndexVectorDim, int64_t{2}},
                         {ir::attr::kOffsetDims, Ints{}},
                         {ir::attr::kOperandBatchingDims, Ints{0}},
                         {ir::attr::kSliceSizes, Ints{1, 1}},
                         {ir::attr::kStartIndexMap, Ints{1}},
                         {ir::attr::kStartIndicesBatchingDims, Ints{0}}});
}

}  // namespace

Replacement LowerSort(Builder& builder, const Op& op) {
  const int rank = op.type().rank();
  const Ints dim = {(op.Get(ir::attr::kDimension) + rank) % rank};
  if (op.type().dims[dim[0]] == 1) return op.operands;
  const Ints order = ir::Join(ir::Complement(rank, dim), dim);
  Values rows;
  for (Value* operand : op.operands)
    rows.push_back(AsRows(builder, builder.Transpose(operand, order)));

  const std::vector<const Op*> tests = KeyFinder(op.regions[0]).Find();
  std::vector<Block> comparator;
  if (tests.empty()) comparator.push_back(Clone(op.regions[0]));
  Values keys = tests.empty() ? rows : ComputeKeys(builder, op.regions[0], tests, rows);
  Value* positions =
      SortedOrder(builder, std::move(keys), rows[0]->type.dims[1], false, std::move(comparator));

  Values results;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Value* operand = op.operands[i];
    const bool counts =
        IsResultOf(operand, kIota) && operand->op->Get(ir::attr::kIotaDimension) == dim[0];
    Value* sorted = counts ? builder.Convert(positions, operand->type.element)
                           : TakeFromRows(builder, rows[i], positions);
    results.push_back(builder.Transpose(builder.Reshape(sorted, ir::Pick(op.type().dims, order)),
                                        ir::InversePermutation(order)));
  }
  return results;
}

Replacement LowerTopK(Builder& builder, const Op& op) {
  Value* rows = AsRows(builder, op.operands[0]);
  Value* positions =
      SortedOrder(builder, {UnsignedKey(builder, rows, true)}, op.Get(ir::attr::kK), true);
  return Values{builder.Reshape(TakeFromRows(builder, rows, positions), op.type().dims),
                builder.Reshape(positions, op.type().dims)};
}

}  // namespace keel::compile
