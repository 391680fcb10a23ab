// Sorting and selection.

#include <array>

#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

absl::Status CheckSort(const Op& op) {
  KEEL_REQUIRE(!op.operands.empty(), "it has no operands");
  const Type& first = op.operand_type(0);
  const int64_t dim = op.Get(attr::kDimension);
  KEEL_RETURN_IF_ERROR(CheckDim("dimension", dim < 0 ? dim + first.rank() : dim, first.rank()));
  std::vector<Type> pairs;
  for (const Value* operand : op.operands) {
    KEEL_RETURN_IF_ERROR(CheckClass(operand->type, kAnyData));
    KEEL_RETURN_IF_ERROR(
        CheckType("an operand", operand->type, operand->type.WithDims(first.dims)));
    pairs.insert(pairs.end(), 2, operand->type.WithDims({}));
  }
  KEEL_RETURN_IF_ERROR(CheckTypes("the results", ResultTypes(op), TypesOf(op.operands)));
  return CheckRegion(op.regions[0], pairs, {{ElementType::kBool, {}}});
}

FactorRule SortFactors(const Op& op) {
  const int rank = op.type().rank();
  return ShiftingFactors(op, Complement(rank, Ints{(op.Get(attr::kDimension) + rank) % rank}));
}

absl::Status CheckTopK(const Op& op) {
  const Type& in = op.operand_type(0);
  KEEL_RETURN_IF_ERROR(CheckClass(in, kLogical | kFloats));
  KEEL_REQUIRE(in.rank() > 0 && op.Get(attr::kK) >= 0 && op.Get(attr::kK) <= in.dims.back(),
               "it cannot take ", op.Get(attr::kK), " elements from each row of ", in.ToString());
  Type top = in;
  top.dims.back() = op.Get(attr::kK);
  return CheckTypes("the results", ResultTypes(op), {top, top.WithElement(ElementType::kI32)});
}

absl::Status CheckSortedOrder(const Op& op) {
  KEEL_REQUIRE(!op.operands.empty() && op.operand_type(0).rank() == 2, "it needs rows of keys");
  return CheckType("the result", op.type(),
                   {ElementType::kI32, {op.operand_type(0).dims[0], op.Get(attr::kCount)}});
}

constexpr auto kSortAttributes = std::to_array<AttributeSpec>({attr::kDimension});
constexpr auto kTopKAttributes = std::to_array<AttributeSpec>({attr::kK});
constexpr auto kSortedOrderAttributes =
    std::to_array<AttributeSpec>({attr::kCount, attr::kLargestFirst});

constexpr auto kOrderingOps = std::to_array<OpDef>({
    // Always stable.
    {.kind = OpKind::kSort,
     .name = "sort",
     .results = OpDef::kAnyCount,
     .regions = 1,
     .attributes = kSortAttributes,
     .check = CheckSort,
     .factors = SortFactors},
    {.kind = OpKind::kTopK,
     .name = "top_k",
     .operands = 1,
     .results = 2,
     .attributes = kTopKAttributes,
     .check = CheckTopK,
     .factors = [](const Op& op) { return SharedFactors(op, Sequence(op.type().rank() - 1)); }},
    // The positions of each row's first `count` elements in order. The operands are
    // unsigned keys, or anything if there is a comparator.
    {.kind = OpKind::kSortedOrder,
     .name = "sorted_order",
     .regions = OpDef::kAnyCount,
     .attributes = kSortedOrderAttributes,
     .check = CheckSortedOrder,
     .is_own = true},
});

}  // namespace

std::span<const OpDef> OrderingOps() { return kOrderingOps; }

}  // namespace keel::ir
