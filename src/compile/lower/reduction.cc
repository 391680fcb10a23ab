// Reductions, windows and scatters: operands get the combiner's types, sums get wide ones, and
// edges become pads.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "compile/lower/cumulative.h"
#include "compile/lower/lowerings.h"
#include "compile/lower/scatter_parts.h"
#include "compile/lower/windows.h"
#include "compile/rewrite/combiner.h"
#include "compile/rewrite/update.h"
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
  std::unique_ptr<Op> promoted = CloneOnto(op, op.operands, ResultTypes(op));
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

// For narrower terms that are added or subtracted: the same in double precision.
std::optional<ir::Block> InDoublePrecision(const Op& scatter) {
  const ElementType type = scatter.type().element;
  const std::optional<OpKind> kind = OpOfCombiner(scatter.regions[0]);
  if (ir::Widened(PartType(type)) != ElementType::kF32 || !kind ||
      (kind != OpKind::kAdd && kind != OpKind::kSubtract)) {
    return std::nullopt;
  }
  return Combiner(*kind, IsComplex(type) ? ElementType::kC128 : ElementType::kF64);
}

// The combiner on types in which the scatter's sums do not stall, if its own types will not do.
std::optional<ir::Block> WideCombiner(const Op& scatter) {
  const ir::Slicing slicing(scatter);
  const int64_t most_terms = MostTerms(scatter);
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

// Converts the targets and the updates to the types of the combiner.
Values ScatterWith(Builder& builder, const Op& scatter, ir::ValueSpan targets, ir::Block combiner) {
  const size_t count = targets.size();
  Values operands = scatter.operands;
  for (size_t i = 0; i < count; ++i) {
    const ElementType element = combiner.results[i]->type.element;
    operands[i] = builder.Convert(targets[i], element);
    operands[count + 1 + i] = builder.Convert(operands[count + 1 + i], element);
  }
  const std::vector<ir::Type> types = TypesOf(ir::ValueSpan(operands).first(count));
  std::unique_ptr<Op> lowered = CloneOnto(scatter, std::move(operands), types);
  lowered->regions[0] = std::move(combiner);
  if (Value* total = ScatterInParts(builder, *lowered)) return {total};
  return builder.Insert(std::move(lowered));
}

}  // namespace

Replacement LowerReduce(Builder& builder, const Op& op) {
  if (op.operand_type(0).elements() == op.type().elements() && StartsFromIdentity(op)) {
    return Values{
        builder.Convert(builder.Reshape(op.operands[0], op.type().dims), op.type().element)};
  }
  std::unique_ptr<Op> lowered = Promoted(builder, op);
  if (op.Get(ir::attr::kDimensions).size() == 1 && SimpleCombiner(lowered->regions[0]) &&
      op.type().elements() >= cost::kWorthOnePassElements &&
      op.operand_type(0).elements() / op.type().elements() <= cost::kShortAxis) {
    lowered->kind = OpKind::kShortReduce;
  }
  return WithTypesOf(builder, op, builder.Insert(std::move(lowered)));
}

Replacement LowerReduceWindow(Builder& builder, const Op& op) {
  std::unique_ptr<Op> lowered = Promoted(builder, op);
  if (Replacement results = AsCumulative(builder, *lowered))
    return WithTypesOf(builder, op, *std::move(results));
  const int rank = op.type().rank();
  std::ranges::copy(PaddedInputs(builder, *lowered), lowered->operands.begin());
  lowered->Set(ir::attr::kPadding, Ints(2L * rank, 0));
  lowered->Set(ir::attr::kBaseDilations, Ints(rank, 1));
  return WithTypesOf(builder, op, builder.Insert(std::move(lowered)));
}

Replacement LowerScatter(Builder& builder, const Op& op) {
  const size_t count = op.results.size();
  const Values targets =
      WithTypesOf(builder, op, {op.operands.begin(), op.operands.begin() + count});
  std::optional<ir::Block> wide = WideCombiner(op);
  if (!wide) return ScatterWith(builder, op, targets, Clone(op.regions[0]));
  if (op.type().elements() / kSparseScatter < op.operands.back()->type.elements())
    return WithTypesOf(builder, op, ScatterWith(builder, op, targets, *std::move(wide)));

  const auto copy_slices = [&](Value* source, Value* target) {
    return ScatterLike(builder, op, target, GatherLike(builder, op, source));
  };
  Values sums;
  for (size_t i = 0; i < count; ++i) {
    const ir::Type type = targets[i]->type.WithElement(wide->results[i]->type.element);
    sums.push_back(copy_slices(targets[i], builder.AddOne(OpKind::kUninitialized, {}, type)));
  }
  Values results = ScatterWith(builder, op, sums, *std::move(wide));
  for (size_t i = 0; i < count; ++i) results[i] = copy_slices(results[i], targets[i]);
  return results;
}

// The initial value becomes a whole tensor, which the kernel updates in place.
Replacement LowerSelectAndScatter(Builder& builder, const Op& op) {
  const Ints& window = op.Get(ir::attr::kWindowDimensions);
  const bool overlaps =
      !std::ranges::equal(window, op.Get(ir::attr::kWindowStrides), std::less_equal{});
  const ir::Type type =
      overlaps ? op.type().WithElement(ir::Widened(op.type().element)) : op.type();
  std::unique_ptr<Op> lowered =
      CloneOnto(op,
                {op.operands[0], builder.Convert(op.operands[1], type.element),
                 builder.Broadcast(builder.Convert(op.operands[2], type.element), type.dims)},
                {&type, 1});
  lowered->kind = OpKind::kScatterToSelected;
  if (type != op.type()) lowered->regions[1] = ir::Widened(op.regions[1]);
  return WithTypesOf(builder, op, builder.Insert(std::move(lowered)));
}

}  // namespace keel::compile
