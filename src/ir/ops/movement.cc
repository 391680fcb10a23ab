// Ops that make tensors from nothing, or move elements in a way known at compile time.

#include <array>
#include <numeric>

#include "base/arithmetic.h"
#include "ir/expansion.h"
#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

absl::Status CheckResultDims(const Op& op, Ints dims) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), kAnyData));
  return CheckType("the result", op.type(), op.operand_type(0).WithDims(std::move(dims)));
}

// The dimensions for which `untouched` holds are shared; along the others, elements move.
template <typename Predicate>
FactorRule SharedWhere(const Op& op, const Predicate& untouched) {
  Ints dims;
  for (int d = 0; d < op.type().rank(); ++d) {
    if (untouched(d)) dims.push_back(d);
  }
  return ShiftingFactors(op, dims);
}

// constant

absl::Status CheckConstant(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), kAnyData));
  return CheckType("the value", op.Get(attr::kValue).type(), op.type());
}

// Only for a splat: any other constant is in memory.
Element ExpandConstant(Expansion& expansion, const Op& op, const Position& /*position*/) {
  return ConstantElement(expansion.builder(), op.Get(attr::kValue));
}

FactorRule ConstantFactors(const Op& op) {
  return op.Get(attr::kValue).is_splat() ? ElementwiseFactors(op) : EmptyRule(op);
}

// iota

absl::Status CheckIota(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckClass(op.type(), kNumbers));
  return CheckDim("iota_dimension", op.Get(attr::kIotaDimension), op.type().rank());
}

Element ExpandIota(Expansion& /*expansion*/, const Op& op, const Position& position) {
  const int64_t dim = op.Get(attr::kIotaDimension);
  const bool wide = op.type().dims[dim] > INT32_MAX;
  return ConvertTo(ValueOf(position[dim], wide ? ElementType::kI64 : ElementType::kI32),
                   op.type().element);
}

// broadcast_in_dim

absl::Status CheckBroadcast(const Op& op) {
  const Type& in = op.operand_type(0);
  const Ints& mapping = op.Get(attr::kBroadcastDimensions);
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kBroadcastDimensions, in.rank(), 0));
  KEEL_RETURN_IF_ERROR(CheckDims("broadcast_dimensions", mapping, op.type().rank()));
  for (int d = 0; d < in.rank(); ++d) {
    KEEL_REQUIRE(in.dims[d] == 1 || in.dims[d] == op.type().dims[mapping[d]], "dimension ", d,
                 " of ", in.ToString(), " does not fit dimension ", mapping[d], " of ",
                 op.type().ToString());
  }
  return CheckResultDims(op, op.type().dims);
}

FactorRule BroadcastFactors(const Op& op) {
  FactorRule rule = EmptyRule(op);
  for (int d = 0; d < op.type().rank(); ++d) rule.results[0][d] = {rule.Add(op.type().dims[d])};
  const Ints& mapping = op.Get(attr::kBroadcastDimensions);
  for (size_t d = 0; d < mapping.size(); ++d) {
    if (op.operand_type(0).dims[d] == op.type().dims[mapping[d]])
      rule.operands[0][d] = {mapping[d]};
  }
  return rule;
}

Element ExpandBroadcast(Expansion& expansion, const Op& op, const Position& position) {
  Position source;
  for (const int64_t dim : op.Get(attr::kBroadcastDimensions)) {
    const bool stretched = op.operand_type(0).dims[source.size()] == 1;
    source.push_back(stretched ? expansion.builder().Constant(0) : position[dim]);
  }
  return expansion.At(op.operands[0], source);
}

// reshape

absl::Status CheckReshape(const Op& op) {
  KEEL_REQUIRE(op.type().elements() == op.operand_type(0).elements(), "it cannot make ",
               op.type().ToString(), " from ", op.operand_type(0).ToString());
  return CheckResultDims(op, op.type().dims);
}

// Walks both shapes from the major end and shares what their dimensions have in common.
FactorRule ReshapeFactors(const Op& op) {
  FactorRule rule = EmptyRule(op);
  if (op.type().elements() == 0 || op.type().elements() == kSaturated) return rule;
  struct Side {
    Ints left;
    TensorFactors* factors;
    size_t dim = 0;
    int64_t taken = 1;
  };
  Side in = {op.operand_type(0).dims, rule.operands.data()};
  Side out = {op.type().dims, rule.results.data()};
  const auto next = [](Side& side) {
    while (side.left[side.dim] == 1) ++side.dim;
    return side.left[side.dim];
  };
  const auto take = [&](Side& side, int64_t factor) {
    (*side.factors)[side.dim].push_back(factor);
    side.left[side.dim] /= rule.factors[factor].size;
    side.taken *= rule.factors[factor].size;
  };
  while (std::min(in.taken, out.taken) < op.type().elements()) {
    const int64_t common = in.taken == out.taken ? std::gcd(next(in), next(out)) : 1;
    if (common > 1) {
      const int64_t factor = rule.Add(common);
      take(in, factor);
      take(out, factor);
    } else {
      Side& behind = in.taken <= out.taken ? in : out;
      take(behind, rule.Add(next(behind), Factor::Kind::kWhole));
    }
  }
  return rule;
}

Element ExpandReshape(Expansion& expansion, const Op& op, const Position& position) {
  return expansion.At(op.operands[0],
                      expansion.Reshape(position, op.type().dims, op.operand_type(0).dims));
}

// transpose

absl::Status CheckTranspose(const Op& op) {
  const Type& in = op.operand_type(0);
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kPermutation, in.rank(), 0));
  KEEL_RETURN_IF_ERROR(CheckDims("permutation", op.Get(attr::kPermutation), in.rank()));
  return CheckResultDims(op, Pick(in.dims, op.Get(attr::kPermutation)));
}

FactorRule TransposeFactors(const Op& op) {
  FactorRule rule = ElementwiseFactors(op);
  const Ints& permutation = op.Get(attr::kPermutation);
  for (int d = 0; d < op.type().rank(); ++d) rule.operands[0][permutation[d]] = {d};
  return rule;
}

Element ExpandTranspose(Expansion& expansion, const Op& op, const Position& position) {
  const Ints& permutation = op.Get(attr::kPermutation);
  Position source(position.size());
  for (size_t d = 0; d < position.size(); ++d) source[permutation[d]] = position[d];
  return expansion.At(op.operands[0], source);
}

// reverse

absl::Status CheckReverse(const Op& op) {
  KEEL_RETURN_IF_ERROR(CheckDims("dimensions", op.Get(attr::kDimensions), op.type().rank()));
  return CheckUniform(op, kAnyData);
}

FactorRule ReverseFactors(const Op& op) {
  return ShiftingFactors(op, Complement(op.type().rank(), op.Get(attr::kDimensions)));
}

Element ExpandReverse(Expansion& expansion, const Op& op, const Position& position) {
  Position source = position;
  for (const int64_t d : op.Get(attr::kDimensions)) {
    source[d] = (position[d] * -1) + (op.type().dims[d] - 1);
  }
  return expansion.At(op.operands[0], source);
}

// slice

absl::Status CheckSlice(const Op& op) {
  Ints dims = op.operand_type(0).dims;
  const int rank = op.operand_type(0).rank();
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kStartIndices, rank, 0));
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kLimitIndices, rank, 0));
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kStrides, rank, 1));
  for (int d = 0; d < rank; ++d) {
    const int64_t start = op.Get(attr::kStartIndices)[d];
    const int64_t limit = op.Get(attr::kLimitIndices)[d];
    KEEL_REQUIRE(start <= limit && limit <= dims[d], "the range ", start, " to ", limit,
                 " does not lie in dimension ", d, " of ", op.operand_type(0).ToString());
    dims[d] = CeilDiv(limit - start, op.Get(attr::kStrides)[d]);
  }
  return CheckResultDims(op, dims);
}

FactorRule SliceFactors(const Op& op) {
  return SharedWhere(op, [&](int d) { return op.type().dims[d] == op.operand_type(0).dims[d]; });
}

Element ExpandSlice(Expansion& expansion, const Op& op, const Position& position) {
  const Ints& starts = op.Get(attr::kStartIndices);
  const Ints& strides = op.Get(attr::kStrides);
  Position source = position;
  for (size_t d = 0; d < position.size(); ++d) source[d] = (position[d] * strides[d]) + starts[d];
  return expansion.At(op.operands[0], source);
}

// pad

absl::Status CheckPad(const Op& op) {
  const Type& in = op.operand_type(0);
  KEEL_RETURN_IF_ERROR(CheckType("the padding value", op.operand_type(1), in.WithDims({})));
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kEdgePaddingLow, in.rank(), -kMaxStep));
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kEdgePaddingHigh, in.rank(), -kMaxStep));
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kInteriorPadding, in.rank(), 0));
  Ints dims = in.dims;
  for (int d = 0; d < in.rank(); ++d) {
    const int64_t gaps =
        SaturatingMul(std::max<int64_t>(dims[d] - 1, 0), op.Get(attr::kInteriorPadding)[d]);
    const int64_t spread = SaturatingAdd(dims[d], gaps);
    KEEL_REQUIRE(spread != kSaturated, "the size of dimension ", d, " overflows");
    dims[d] =
        SaturatingAdd(spread, op.Get(attr::kEdgePaddingLow)[d] + op.Get(attr::kEdgePaddingHigh)[d]);
  }
  return CheckResultDims(op, dims);
}

FactorRule PadFactors(const Op& op) {
  return SharedWhere(op, [&](int d) {
    return op.Get(attr::kEdgePaddingLow)[d] == 0 && op.Get(attr::kEdgePaddingHigh)[d] == 0 &&
           op.Get(attr::kInteriorPadding)[d] == 0;
  });
}

Element ExpandPad(Expansion& expansion, const Op& op, const Position& position) {
  const Ints& low = op.Get(attr::kEdgePaddingLow);
  const Ints& high = op.Get(attr::kEdgePaddingHigh);
  const Ints& interior = op.Get(attr::kInteriorPadding);
  Position source = position;
  Expr inside = expansion.builder().Bool(true);
  for (size_t d = 0; d < position.size(); ++d) {
    if (low[d] == 0 && high[d] == 0 && interior[d] == 0) continue;
    const auto [index, gap] = expansion.builder().DivMod(position[d] - low[d], interior[d] + 1);
    source[d] = index;
    inside = inside & InRange(index, op.operand_type(0).dims[d]) & InRange(gap, 1);
  }
  const Element fill = expansion.At(op.operands[1], {});
  return inside.bits() == 0 ? fill : Select(inside, expansion.At(op.operands[0], source), fill);
}

// concatenate

absl::Status CheckConcatenate(const Op& op) {
  const int64_t dim = op.Get(attr::kDimension);
  KEEL_REQUIRE(!op.operands.empty(), "it has no operands");
  KEEL_RETURN_IF_ERROR(CheckDim("dimension", dim, op.type().rank()));
  Ints dims = op.type().dims;
  dims[dim] = 0;
  for (const Value* operand : op.operands) {
    Type part = op.type();
    if (operand->type.rank() == part.rank()) part.dims[dim] = operand->type.dims[dim];
    KEEL_RETURN_IF_ERROR(CheckType("an operand", operand->type, part));
    dims[dim] = SaturatingAdd(dims[dim], part.dims[dim]);
  }
  return CheckResultDims(op, dims);
}

FactorRule ConcatenateFactors(const Op& op) {
  return SharedWhere(op, [&](int d) { return d != op.Get(attr::kDimension); });
}

Element ExpandConcatenate(Expansion& expansion, const Op& op, const Position& position) {
  const int64_t dim = op.Get(attr::kDimension);
  Element result = ConstantElement(expansion.builder(), Literal::OfBits(op.type(), 0));
  bool first = true;
  Position source = position;
  for (const Value* part : op.operands) {
    const Expr inside = InRange(source[dim], part->type.dims[dim]);
    if (inside.bits() != 0) {
      const Element element = expansion.At(part, source);
      result = first ? element : Select(inside, element, result);
      first = false;
    }
    source[dim] = source[dim] - part->type.dims[dim];
  }
  return result;
}

constexpr auto kConstantAttributes = std::to_array<AttributeSpec>({attr::kValue});
constexpr auto kIotaAttributes = std::to_array<AttributeSpec>({attr::kIotaDimension});
constexpr auto kBroadcastInDimAttributes =
    std::to_array<AttributeSpec>({attr::kBroadcastDimensions});
constexpr auto kTransposeAttributes = std::to_array<AttributeSpec>({attr::kPermutation});
constexpr auto kReverseAttributes = std::to_array<AttributeSpec>({attr::kDimensions});
constexpr auto kSliceAttributes =
    std::to_array<AttributeSpec>({attr::kLimitIndices, attr::kStartIndices, attr::kStrides});
constexpr auto kPadAttributes = std::to_array<AttributeSpec>(
    {attr::kEdgePaddingHigh, attr::kEdgePaddingLow, attr::kInteriorPadding});
constexpr auto kConcatenateAttributes = std::to_array<AttributeSpec>({attr::kDimension});

constexpr OpDef Movement(OpKind kind, const char* name, int operands,
                         std::span<const AttributeSpec> attributes, decltype(OpDef::check) check,
                         decltype(OpDef::factors) factors, decltype(OpDef::expand) expand,
                         Cost cost = Cost::kFree) {
  return {.kind = kind,
          .name = name,
          .operands = operands,
          .attributes = attributes,
          .check = check,
          .factors = factors,
          .expand = expand,
          .cost = cost};
}

constexpr auto kMovementOps = std::to_array<OpDef>({
    Movement(OpKind::kConstant, "constant", 0, kConstantAttributes, CheckConstant, ConstantFactors,
             ExpandConstant),
    Movement(OpKind::kIota, "iota", 0, kIotaAttributes, CheckIota, ElementwiseFactors, ExpandIota),
    Movement(OpKind::kBroadcastInDim, "broadcast_in_dim", 1, kBroadcastInDimAttributes,
             CheckBroadcast, BroadcastFactors, ExpandBroadcast),
    Movement(OpKind::kReshape, "reshape", 1, {}, CheckReshape, ReshapeFactors, ExpandReshape),
    Movement(OpKind::kTranspose, "transpose", 1, kTransposeAttributes, CheckTranspose,
             TransposeFactors, ExpandTranspose),
    Movement(OpKind::kReverse, "reverse", 1, kReverseAttributes, CheckReverse, ReverseFactors,
             ExpandReverse),
    Movement(OpKind::kSlice, "slice", 1, kSliceAttributes, CheckSlice, SliceFactors, ExpandSlice),
    Movement(OpKind::kPad, "pad", 2, kPadAttributes, CheckPad, PadFactors, ExpandPad, Cost::kCheap),
    Movement(OpKind::kConcatenate, "concatenate", OpDef::kAnyCount, kConcatenateAttributes,
             CheckConcatenate, ConcatenateFactors, ExpandConcatenate, Cost::kCheap),
});

}  // namespace

std::span<const OpDef> MovementOps() { return kMovementOps; }

}  // namespace keel::ir
