// Ops whose addresses depend on data. A start that is out of bounds is moved inside, except in a
// scatter, which drops that whole slice.

#include <array>

#include "ir/ops/parts.h"
#include "ir/slicing.h"

namespace keel::ir {
namespace {

// The operands from `first` on are the start of a `slice` of operand 0.
absl::Status CheckStarts(const Op& op, size_t first, const Type& slice) {
  const Type& whole = op.operand_type(0);
  KEEL_RETURN_IF_ERROR(CheckClass(whole, kAnyData));
  KEEL_REQUIRE(op.operands.size() == first + whole.rank(), "it has ", op.operands.size() - first,
               " start indices for rank ", whole.rank());
  KEEL_REQUIRE(slice.rank() == whole.rank() && slice.element == whole.element, slice.ToString(),
               " is no slice of ", whole.ToString());
  for (int d = 0; d < whole.rank(); ++d) {
    const Type& start = op.operands[first + d]->type;
    KEEL_REQUIRE(start.rank() == 0 && IsInteger(start.element), "a start index is ",
                 start.ToString(), ", but must be an integer scalar");
    KEEL_REQUIRE(slice.dims[d] <= whole.dims[d], slice.ToString(), " does not fit in ",
                 whole.ToString());
  }
  return absl::OkStatus();
}

FactorRule DynamicSliceFactors(const Op& op, const Type& slice) {
  Ints dims;
  for (int d = 0; d < slice.rank(); ++d) {
    if (slice.dims[d] == op.operand_type(0).dims[d]) dims.push_back(d);
  }
  FactorRule rule = SharedFactors(op, dims);
  for (const int64_t d : Complement(slice.rank(), dims)) {
    if (slice.dims[d] == 0) continue;
    rule.operands[0][d] = {rule.Add(op.operand_type(0).dims[d], Factor::Kind::kIndexed)};
    if (op.kind == OpKind::kDynamicUpdateSlice) rule.results[0][d] = rule.operands[0][d];
  }
  return rule;
}

absl::Status CheckDynamicSlice(const Op& op) {
  KEEL_REQUIRE(!op.operands.empty(), "it has no operands");
  KEEL_RETURN_IF_ERROR(
      CheckType("the result", op.type(), op.type().WithDims(op.Get(attr::kSliceSizes))));
  return CheckStarts(op, 1, op.type());
}

Element ExpandDynamicSlice(Expansion& expansion, const Op& op, const Position& position) {
  Position source = position;
  for (size_t d = 0; d < position.size(); ++d) {
    const int64_t room = op.operand_type(0).dims[d] - op.type().dims[d];
    source[d] = position[d] + expansion.ClampedIndex(op.operands[1 + d], {}, room);
  }
  return expansion.At(op.operands[0], source);
}

absl::Status CheckDynamicUpdateSlice(const Op& op) {
  KEEL_REQUIRE(op.operands.size() >= 2, "it needs an operand and an update");
  KEEL_RETURN_IF_ERROR(CheckType("the result", op.type(), op.operand_type(0)));
  return CheckStarts(op, 2, op.operand_type(1));
}

Element ExpandDynamicUpdateSlice(Expansion& expansion, const Op& op, const Position& position) {
  const Ints& sizes = op.operand_type(1).dims;
  Position in_update = position;
  Expr inside = expansion.builder().Bool(true);
  for (size_t d = 0; d < position.size(); ++d) {
    const int64_t room = op.type().dims[d] - sizes[d];
    in_update[d] = position[d] + (expansion.ClampedIndex(op.operands[2 + d], {}, room) * -1);
    inside = inside & InRange(in_update[d], sizes[d]);
  }
  const Element updated = expansion.At(op.operands[1], in_update);
  return Select(inside, updated, expansion.At(op.operands[0], position));
}

absl::Status CheckGather(const Op& op) {
  const Slicing slicing(op);
  KEEL_RETURN_IF_ERROR(slicing.Check());
  KEEL_RETURN_IF_ERROR(CheckList(op, attr::kSliceSizes, op.operand_type(0).rank(), 0));
  const Ints window = slicing.OperandWindowDims();
  KEEL_REQUIRE(Pick(op.Get(attr::kSliceSizes), window) == Pick(slicing.SliceSizes(), window),
               "slice_sizes ", ToString(op.Get(attr::kSliceSizes)), " do not fit the result ",
               op.type().ToString());
  return CheckType("the result", op.type(), op.operand_type(0).WithDims(op.type().dims));
}

struct SlicingFactors {
  TensorFactors operand;
  TensorFactors indices;
  TensorFactors slices;
};

// `chooser` is the kind of the factors that choose a slice and are not batching dimensions.
SlicingFactors AddSlicingFactors(FactorRule& rule, const Slicing& slicing, Factor::Kind chooser) {
  SlicingFactors found = {TensorFactors(slicing.operand->type.rank()),
                          TensorFactors(slicing.indices->type.rank()),
                          TensorFactors(slicing.slices->type.rank())};
  const Ints& sizes = slicing.slices->type.dims;
  const Ints batch = slicing.BatchDims();
  const Ints indices_batch = slicing.IndicesBatchDims();
  for (size_t i = 0; i < batch.size(); ++i) {
    const bool batching = Contains(slicing.indices_batching, indices_batch[i]);
    found.slices[batch[i]] = found.indices[indices_batch[i]] = {
        rule.Add(sizes[batch[i]], batching ? Factor::Kind::kParallel : chooser)};
  }
  for (size_t i = 0; i < slicing.operand_batching.size(); ++i) {
    found.operand[slicing.operand_batching[i]] = found.indices[slicing.indices_batching[i]];
  }
  const Ints window = slicing.OperandWindowDims();
  for (size_t i = 0; i < window.size(); ++i) {
    const int64_t size = sizes[slicing.window_dims[i]];
    if (size == slicing.operand->type.dims[window[i]]) {
      found.operand[window[i]] = found.slices[slicing.window_dims[i]] = {rule.Add(size)};
    }
  }
  const Ints slice = slicing.SliceSizes();
  for (const int64_t d : slicing.start_map) {
    const int64_t size = slicing.operand->type.dims[d];
    if (slice[d] == 1 && size > 1) found.operand[d] = {rule.Add(size, Factor::Kind::kIndexed)};
  }
  return found;
}

FactorRule GatherFactors(const Op& op) {
  FactorRule rule;
  const SlicingFactors found = AddSlicingFactors(rule, Slicing(op), Factor::Kind::kParallel);
  rule.operands = {found.operand, found.indices};
  rule.results = {found.slices};
  return rule;
}

Element ExpandGather(Expansion& expansion, const Op& op, const Position& position) {
  return expansion.At(op.operands[0], Slicing(op).Locate(expansion, position));
}

absl::Status CheckScatter(const Op& op) {
  const size_t count = op.results.size();
  KEEL_REQUIRE(count > 0 && op.operands.size() == (2 * count) + 1, "it has ", op.operands.size(),
               " operands for ", count, " results");
  const Slicing slicing(op);
  KEEL_RETURN_IF_ERROR(slicing.Check());
  for (size_t i = 0; i < count; ++i) {
    const Type& input = op.operands[i]->type;
    KEEL_RETURN_IF_ERROR(CheckType("an input", input, input.WithDims(op.operand_type(0).dims)));
    KEEL_RETURN_IF_ERROR(CheckType("an update", op.operands[count + 1 + i]->type,
                                   input.WithDims(slicing.slices->type.dims)));
    const Type& result = op.results[i].type;
    KEEL_RETURN_IF_ERROR(CheckType("a result", result, result.WithDims(input.dims)));
  }
  return CheckCombiner(op, ValueSpan(op.operands).first(count));
}

FactorRule ScatterFactors(const Op& op) {
  FactorRule rule;
  const SlicingFactors found = AddSlicingFactors(rule, Slicing(op), Factor::Kind::kReduced);
  rule.results.assign(op.results.size(), found.operand);
  rule.operands = rule.results;
  rule.operands.push_back(found.indices);
  rule.operands.resize(op.operands.size(), found.slices);
  return rule;
}

constexpr auto kDynamicSliceAttributes = std::to_array<AttributeSpec>({attr::kSliceSizes});
constexpr auto kGatherAttributes = std::to_array<AttributeSpec>({
    attr::kCollapsedSliceDims,
    attr::kIndexVectorDim,
    attr::kOffsetDims,
    attr::kOperandBatchingDims,
    attr::kSliceSizes,
    attr::kStartIndexMap,
    attr::kStartIndicesBatchingDims,
});
constexpr auto kScatterAttributes = std::to_array<AttributeSpec>({
    attr::kIndexVectorDim,
    attr::kInputBatchingDims,
    attr::kInsertedWindowDims,
    attr::kScatterDimsToOperandDims,
    attr::kScatterIndicesBatchingDims,
    attr::kUpdateWindowDims,
});

constexpr auto kIndexingOps = std::to_array<OpDef>({
    {.kind = OpKind::kDynamicSlice,
     .name = "dynamic_slice",
     .attributes = kDynamicSliceAttributes,
     .check = CheckDynamicSlice,
     .factors = [](const Op& op) { return DynamicSliceFactors(op, op.type()); },
     .expand = ExpandDynamicSlice,
     .cost = Cost::kFree},
    {.kind = OpKind::kDynamicUpdateSlice,
     .name = "dynamic_update_slice",
     .check = CheckDynamicUpdateSlice,
     .factors = [](const Op& op) { return DynamicSliceFactors(op, op.operand_type(1)); },
     .expand = ExpandDynamicUpdateSlice,
     .updates = true},
    {.kind = OpKind::kGather,
     .name = "gather",
     .operands = 2,
     .attributes = kGatherAttributes,
     .check = CheckGather,
     .factors = GatherFactors,
     .expand = ExpandGather,
     .cost = Cost::kExpensive},
    {.kind = OpKind::kScatter,
     .name = "scatter",
     .results = OpDef::kAnyCount,
     .regions = 1,
     .attributes = kScatterAttributes,
     .check = CheckScatter,
     .factors = ScatterFactors},
});

}  // namespace

std::span<const OpDef> IndexingOps() { return kIndexingOps; }

}  // namespace keel::ir
