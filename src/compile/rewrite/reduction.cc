// Reductions, windows and scatters: operands get the combiner's types, sums get wide ones, and
// edges become pads.
#include <algorithm>

#include "base/arithmetic.h"
#include "compile/combiner.h"
#include "compile/rewrite/cumulative.h"
#include "compile/rewrite/rules.h"
#include "ir/slicing.h"
#include "ir/widening.h"

namespace keel::compile {
namespace {

using ir::Builder;
using ir::ElementType;
using ir::Ints;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

// A scatter adds one slice after the other. It does so in f64 if an element of a narrower float
// gets more terms than the first of these on average, or could get more than the second.
constexpr int64_t kManyTermsOnAverage = 256;
constexpr int64_t kManyTermsAtWorst = int64_t{1} << 17;
// With a target this many times larger than its updates, only what they touch is converted.
constexpr int64_t kSparseScatter = 8;

std::unique_ptr<Op> Promoted(Builder& builder, const Op& op) {
  std::unique_ptr<Op> promoted = Lowered(op, op.operands, ResultTypes(op));
  Widen(builder, *promoted);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    promoted->operands[i] = builder.Convert(promoted->operands[i],
                                            promoted->results[i % op.results.size()].type.element);
  }
  return promoted;
}

Values WithTypesOf(Builder& builder, const Op& original, Values results) {
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = builder.Convert(results[i], original.results[i].type.element);
  }
  return results;
}

// Whether applying the combiner again and again loses more than applying it once.
bool Accumulates(const ir::Block& combiner) {
  const std::optional<OpKind> kind = SimpleCombiner(combiner);
  return kind != OpKind::kMinimum && kind != OpKind::kMaximum &&
         std::ranges::any_of(combiner.results, [](const Value* x) { return x->op != nullptr; });
}

// How many slices of a scatter can meet in one element.
int64_t MostTerms(const ir::Slicing& slicing) {
  return SaturatingProduct(ir::Pick(slicing.slices->type.dims, slicing.BatchDims())) /
         SaturatingProduct(ir::Pick(slicing.operand->type.dims, slicing.operand_batching));
}

// For narrower terms that are added or subtracted: the same in double precision.
std::optional<ir::Block> InDoublePrecision(const Op& scatter) {
  const ir::Block& combiner = scatter.regions[0];
  const ElementType type = scatter.type().element;
  const Op* op = combiner.results[0]->op;
  const bool subtracts =
      op != nullptr && op->kind == OpKind::kSubtract && op->operands == ArgumentsOf(combiner);
  if (ir::Widened(PartType(type)) != ElementType::kF32 ||
      !(subtracts || SimpleCombiner(combiner) == OpKind::kAdd))
    return std::nullopt;
  return Combiner(op->kind, IsComplex(type) ? ElementType::kC128 : ElementType::kF64);
}

// The combiner on types in which the scatter's sums do not stall, if its own types will not do.
std::optional<ir::Block> WideCombiner(const Op& scatter) {
  const ir::Slicing slicing(scatter);
  const int64_t most_terms = MostTerms(slicing);
  if (most_terms < 2 || !Accumulates(scatter.regions[0])) return std::nullopt;
  const int64_t average_terms = slicing.slices->type.elements() / scatter.type().elements();
  if (average_terms > kManyTermsOnAverage ||
      (average_terms > 0 && most_terms > kManyTermsAtWorst)) {
    if (std::optional<ir::Block> combiner = InDoublePrecision(scatter)) return combiner;
  }
  const auto is_narrow = [](const Value& result) { return IsNarrowFloat(result.type.element); };
  if (std::ranges::any_of(scatter.results, is_narrow)) return ir::Widened(scatter.regions[0]);
  return std::nullopt;
}

// The ops that work on the same slices as a scatter.
class SameSlices {
 public:
  SameSlices(Builder& builder, const Op& scatter)
      : builder_(builder), scatter_(scatter), indices_(scatter.operands[scatter.results.size()]) {}

  // Converts the targets and the updates to the types of the combiner.
  Values Scatter(ir::ValueSpan targets, ir::ValueSpan updates, ir::Block combiner) const {
    Values operands;
    for (size_t i = 0; i < targets.size(); ++i)
      operands.push_back(builder_.Convert(targets[i], combiner.results[i]->type.element));
    const std::vector<ir::Type> types = TypesOf(operands);
    operands.push_back(indices_);
    for (size_t i = 0; i < updates.size(); ++i)
      operands.push_back(builder_.Convert(updates[i], types[i].element));
    std::unique_ptr<Op> lowered = Lowered(scatter_, std::move(operands), types);
    lowered->regions[0] = std::move(combiner);
    return builder_.Insert(std::move(lowered));
  }

  // `target` with these slices taken from `source`. A slice out of range is read somewhere else,
  // and then dropped.
  Value* Copy(Value* source, Value* target) const {
    Value* slices = GatherLike(builder_, scatter_, source);
    ir::Block replace;
    replace.AddArgument(target->type.WithDims({}));
    replace.results = {replace.AddArgument(target->type.WithDims({}))};
    return Scatter({&target, 1}, {&slices, 1}, std::move(replace))[0];
  }

 private:
  Builder& builder_;
  const Op& scatter_;
  Value* indices_;
};

}  // namespace

Values PaddedInputs(Builder& builder, const Op& window) {
  Ints low;
  Ints high;
  Ints interior;
  for (int64_t d = 0; d < window.type().rank(); ++d) {
    low.push_back(window.List("padding")[2 * d]);
    high.push_back(window.List("padding")[(2 * d) + 1]);
    interior.push_back(window.List("base_dilations")[d] - 1);
  }
  Values inputs;
  for (size_t i = 0, count = window.results.size(); i < count; ++i)
    inputs.push_back(
        builder.Pad(window.operands[i], window.operands[count + i], low, high, interior));
  return inputs;
}

Value* GatherLike(Builder& builder, const Op& scatter, Value* source) {
  const ir::Slicing slicing(scatter);
  const auto list = [](ir::IntSpan dims) { return Ints(dims.begin(), dims.end()); };
  return builder.AddOne(OpKind::kGather, {source, scatter.operands[scatter.results.size()]},
                        source->type.WithDims(slicing.slices->type.dims),
                        {{"collapsed_slice_dims", list(slicing.collapsed_dims)},
                         {"index_vector_dim", slicing.vector_dim},
                         {"offset_dims", list(slicing.window_dims)},
                         {"operand_batching_dims", list(slicing.operand_batching)},
                         {"slice_sizes", slicing.SliceSizes()},
                         {"start_index_map", list(slicing.start_map)},
                         {"start_indices_batching_dims", list(slicing.indices_batching)}});
}

Replacement LowerReduce(Builder& builder, const Op& op) {
  if (op.operand_type(0).elements() == op.type().elements() && StartsFromIdentity(op)) {
    return Values{
        builder.Convert(builder.Reshape(op.operands[0], op.type().dims), op.type().element)};
  }
  return WithTypesOf(builder, op, builder.Insert(Promoted(builder, op)));
}

Replacement LowerReduceWindow(Builder& builder, const Op& op) {
  std::unique_ptr<Op> lowered = Promoted(builder, op);
  if (Replacement results = AsCumulative(builder, *lowered))
    return WithTypesOf(builder, op, *std::move(results));
  const int rank = op.type().rank();
  std::ranges::copy(PaddedInputs(builder, *lowered), lowered->operands.begin());
  lowered->Set("padding", Ints(2L * rank, 0));
  lowered->Set("base_dilations", Ints(rank, 1));
  return WithTypesOf(builder, op, builder.Insert(std::move(lowered)));
}

Replacement LowerScatter(Builder& builder, const Op& op) {
  const SameSlices slices(builder, op);
  const size_t count = op.results.size();
  const Values targets =
      WithTypesOf(builder, op, {op.operands.begin(), op.operands.begin() + count});
  const ir::ValueSpan updates = ir::ValueSpan(op.operands).last(count);
  std::optional<ir::Block> wide = WideCombiner(op);
  if (!wide) return slices.Scatter(targets, updates, Clone(op.regions[0]));
  if (op.type().elements() / kSparseScatter < updates[0]->type.elements())
    return WithTypesOf(builder, op, slices.Scatter(targets, updates, *std::move(wide)));

  Values sums;
  for (size_t i = 0; i < count; ++i) {
    const ir::Type type = targets[i]->type.WithElement(wide->results[i]->type.element);
    sums.push_back(slices.Copy(targets[i], builder.AddOne(OpKind::kUninitialized, {}, type)));
  }
  Values results = slices.Scatter(sums, updates, *std::move(wide));
  for (size_t i = 0; i < count; ++i) results[i] = slices.Copy(results[i], targets[i]);
  return results;
}

// The initial value becomes a whole tensor, which the kernel updates in place.
Replacement LowerSelectAndScatter(Builder& builder, const Op& op) {
  const Ints& window = op.List("window_dimensions");
  const bool overlaps = !std::ranges::equal(window, op.List("window_strides"), std::less_equal{});
  const ir::Type type =
      overlaps ? op.type().WithElement(ir::Widened(op.type().element)) : op.type();
  std::unique_ptr<Op> lowered =
      Lowered(op,
              {op.operands[0], builder.Convert(op.operands[1], type.element),
               builder.Broadcast(builder.Convert(op.operands[2], type.element), type.dims)},
              {&type, 1});
  if (type != op.type()) lowered->regions[1] = ir::Widened(op.regions[1]);
  return WithTypesOf(builder, op, builder.Insert(std::move(lowered)));
}

}  // namespace keel::compile
