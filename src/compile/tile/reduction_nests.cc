#include "compile/tile/reduction_nests.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "codegen/target.h"
#include "compile/rewrite/combiner.h"
#include "compile/rewrite/selection.h"
#include "ir/contraction_dims.h"

namespace keel::compile {
namespace {

using ir::Element;
using ir::Elements;
using ir::ElementType;
using ir::Ints;
using ir::Op;
using ir::OpKind;
using ir::Position;
using Kind = NestBuilder::LoopKind;

// Up to this many elements, a combiner of the user's is applied from the first to the last.
constexpr int64_t kLongestFold = 32;
constexpr int64_t kWorthKeys = 16;

bool IsInexactSumOrProduct(OpKind kind, ElementType type) {
  return IsFloat(PartType(type)) && (kind == OpKind::kAdd || kind == OpKind::kMultiply);
}

// For a combiner whose identity is unknown. A last accumulator says whether a run has begun.
Elements ReduceInOrder(NestBuilder& nest, const ir::Block& region, const Elements& inputs) {
  const auto merge = [&](Elements earlier, Elements later) {
    const ir::Expr has_begun = earlier.back().value;
    earlier.pop_back();
    later.resize(inputs.size());
    Elements joined = Combine(region, earlier, later);
    for (size_t i = 0; i < joined.size(); ++i) joined[i] = Select(has_begun, joined[i], later[i]);
    joined.emplace_back(nest.builder().Bool(true));
    return joined;
  };
  Elements start;
  for (const ir::Value* result : region.results)
    start.push_back(ConstantElement(nest.builder(), ir::Literal::Of(result->type, 0)));
  start.emplace_back(nest.builder().Bool(false));
  Elements total =
      nest.Accumulate(start, [&](const Elements& running) { return merge(running, inputs); }, merge,
                      {.rounds = true});
  total.pop_back();
  return total;
}

// Whether the indexes of an argmax ascend from its initial one.
bool CountsPositions(const Op& op) {
  if (op.kind != OpKind::kReduce || op.Get(ir::attr::kDimensions).size() != 1 ||
      !IsResultOf(op.operands[1], OpKind::kIota)) {
    return false;
  }
  const int64_t dim = op.Get(ir::attr::kDimensions)[0];
  const ir::Type& indexes = op.operand_type(1);
  const ir::Literal* initial = AsConstant(op.operands[3]);
  return op.operands[1]->op->Get(ir::attr::kIotaDimension) == dim && initial != nullptr &&
         *initial == ir::Literal::Of(indexes.WithDims({}), 0) &&
         static_cast<int>(std::bit_width(static_cast<uint64_t>(indexes.dims[dim]))) <
             BitWidth(indexes.element);
}

// A minimum or maximum of f32 that keeps NaN and tells the zeros apart is five instructions on x86,
// each waiting for the one before. So this compares integers that have the order of the floats,
// turned round so far that the NaNs of both signs win.
ir::Expr ExtremeByKeys(NestBuilder& nest, OpKind kind, ir::Expr input) {
  const bool is_maximum = kind == OpKind::kMaximum;
  const auto mirrored = [](ir::Expr bits) { return Select(bits < 0, INT32_MAX - bits, bits); };
  const double turn = is_maximum ? -0x7fffff : 0x7fffff;
  const Elements key = {mirrored(AsSigned(input)) + turn};
  const auto better = [&](const Elements& a, const Elements& b) {
    return Elements{Compute(kind, ElementType::kI32, a[0], b[0])};
  };
  const Elements best = nest.Accumulate(
      {key[0].value.Like(is_maximum ? INT32_MIN : INT32_MAX)},
      [&](const Elements& running) { return better(running, key); }, better, {.commutes = true});
  return Bitcast(mirrored(best[0].value - turn), ElementType::kF32);
}

// Joins the inputs' elements at `source` over the reduction loops, and the initial values once.
Elements Reduce(NestBuilder& nest, const Op& op, const Position& source, int64_t length) {
  const ir::Block& region = op.regions[0];
  Elements inputs;
  Elements initial;
  for (size_t i = 0; i < op.results.size(); ++i) {
    inputs.push_back(nest.At(op.operands[i], source));
    initial.push_back(nest.At(op.operands[op.results.size() + i], {}));
  }
  NestBuilder::Combine combine = [&](const Elements& a, const Elements& b) {
    return Combine(region, a, b);
  };
  const auto step = [&](const Elements& running) { return combine(running, inputs); };

  // Joining an initial value twice gives what joining it once does.
  if (const std::optional<OpKind> kind = ArgCombiner(region)) {
    combine = [&, kind](const Elements& a, const Elements& b) {
      return CombineArg(*kind, op.type().element, a, b);
    };
    if (!CountsPositions(op)) return nest.Accumulate(initial, step, combine, {.commutes = true});
    const auto later = [&](const Elements& best) {
      return CombineLaterArg(*kind, op.type().element, best, inputs);
    };
    return nest.Accumulate(initial, later, combine, {.commutes = true, .ascends = true});
  }
  const std::optional<OpKind> kind = SimpleCombiner(region);
  const std::optional<ir::Literal> identity =
      kind ? Identity(*kind, op.type().element) : std::nullopt;
  if (!kind || !identity) {
    if (ChoosesInAnyOrder(region))
      return nest.Accumulate(initial, step, combine, {.commutes = true});
    return length > kLongestFold && MayRound(region) && SeemsAssociative(region)
               ? combine(initial, ReduceInOrder(nest, region, inputs))
               : nest.Accumulate(initial, step);
  }
  const bool by_keys = (kind == OpKind::kMinimum || kind == OpKind::kMaximum) &&
                       op.type().element == ElementType::kF32 && length >= kWorthKeys &&
                       !codegen::HostTarget().has_float_extremes;
  const Elements total =
      by_keys ? Elements{ExtremeByKeys(nest, *kind, inputs[0].value)}
              : nest.Accumulate(
                    {ConstantElement(nest.builder(), *identity)}, step, combine,
                    {.commutes = true, .rounds = IsInexactSumOrProduct(*kind, op.type().element)});
  return StartsFromIdentity(op) ? total : combine(initial, total);
}

Element SumOfProducts(NestBuilder& nest, ElementType type, const Element& a, const Element& b) {
  const auto add = [&](const Elements& x, const Elements& y) {
    return Elements{Compute(OpKind::kAdd, type, x[0], y[0])};
  };
  const auto step = [&](const Elements& sum) -> Elements {
    if (IsFloat(type)) return {MulAdd(a.value, b.value, sum[0].value)};
    return add(sum, {Compute(OpKind::kMultiply, type, a, b)});
  };
  return nest.Accumulate({ConstantElement(nest.builder(), ir::Literal::Of({type, {}}, 0))}, step,
                         add, {.commutes = true, .rounds = IsFloat(PartType(type))})[0];
}

// At the element `source` of the reduction's first operand.
void StoreInnerResults(NestBuilder& nest, const Group& group, const Position& source) {
  for (const ir::Value* value : group.inner_results) {
    const Position at =
        nest.Reshape(source, group.reduction->operand_type(0).dims, value->type.dims);
    nest.Store(value, at, nest.At(value, at), NestBuilder::Level::kInner);
  }
}

Elements BuildReduce(NestBuilder& nest, const Group& group, const Position& position) {
  const Op& op = *group.reduction;
  const Ints& dims = op.operand_type(0).dims;
  Position source;
  size_t kept = 0;
  for (int64_t d = 0; d < std::ssize(dims); ++d) {
    const bool reduced = ir::Contains(op.Get(ir::attr::kDimensions), d);
    source.push_back(reduced ? nest.Loop(dims[d], Kind::kReduction) : position[kept++]);
  }
  Elements results =
      Reduce(nest, op, source, SaturatingProduct(ir::Pick(dims, op.Get(ir::attr::kDimensions))));
  StoreInnerResults(nest, group, source);
  return results;
}

Elements BuildReduceWindow(NestBuilder& nest, const Op& op, const Position& position) {
  Position source = nest.Loops(op.Get(ir::attr::kWindowDimensions), Kind::kReduction);
  for (size_t d = 0; d < source.size(); ++d) {
    source[d] = (position[d] * op.Get(ir::attr::kWindowStrides)[d]) +
                (source[d] * op.Get(ir::attr::kWindowDilations)[d]);
  }
  return Reduce(nest, op, source, SaturatingProduct(op.Get(ir::attr::kWindowDimensions)));
}

Elements BuildDot(NestBuilder& nest, const Group& group, const Position& position) {
  const Op& op = *group.reduction;
  const Position contracted =
      nest.Loops(ir::Pick(op.operand_type(0).dims, op.Get(ir::attr::kLhsContractingDimensions)),
                 Kind::kReduction);
  size_t next_free = op.Get(ir::attr::kLhsBatchingDimensions).size();
  Elements factors;
  for (int operand = 0; operand < 2; ++operand) {
    const ir::DotSide side(op, operand);
    Position source(op.operand_type(operand).rank());
    for (size_t i = 0; i < side.batch.size(); ++i) source[side.batch[i]] = position[i];
    for (size_t i = 0; i < side.contracting.size(); ++i)
      source[side.contracting[i]] = contracted[i];
    for (const int64_t d : side.free) source[d] = position[next_free++];
    factors.push_back(nest.At(op.operands[operand], source));
    if (operand == 0) StoreInnerResults(nest, group, source);
  }
  return {SumOfProducts(nest, op.type().element, factors[0], factors[1])};
}

// Writes the results of a cumulative op at the position at hand.
using Store = std::function<void(const Elements&)>;

void AddUp(NestBuilder& nest, ir::Expr initial, ir::Expr term, const Store& store) {
  const auto step = [&](const Elements& running) {
    const auto sum = [&](int64_t of_all_lanes) {
      return Elements{nest.builder().Make(ir::Primitive::kRunningSum, term.type(), running[0].value,
                                          term, {}, of_all_lanes)};
    };
    store(sum(0));
    return sum(1);
  };
  nest.Accumulate({initial}, step, {}, {.ascends = true, .is_running_sum = true});
}

// Sums and products of f32 and complex64 run in twice the precision.
void AccumulateWide(NestBuilder& nest, OpKind kind, ElementType type, const Element& initial,
                    const Element& input, const Store& store) {
  const ElementType wide = IsComplex(type) ? ElementType::kC128 : ElementType::kF64;
  nest.Accumulate({ConvertTo(initial, wide)}, [&](const Elements& running) {
    const Element next = Compute(kind, wide, running[0], ConvertTo(input, wide));
    store({ConvertTo(next, type)});
    return Elements{next};
  });
}

// There is no type wider than f64, so a second accumulator gathers what each addition rounds off.
void SumWithCompensation(NestBuilder& nest, const Element& initial, const Element& input,
                         const Store& store) {
  const ir::Expr zero = initial.value.Like(0);
  const Element nothing = {zero, initial.imaginary ? zero : ir::Expr{}};
  nest.Accumulate({initial, nothing}, [&](const Elements& running) {
    Element sum;
    Element lost;
    Element result;
    for (const auto part : {&Element::value, &Element::imaginary}) {
      if (!(input.*part)) continue;
      const ir::Expr before = running[0].*part;
      sum.*part = before + input.*part;
      const ir::Expr added = sum.*part - before;
      lost.*part = running[1].*part + ((before - (sum.*part - added)) + (input.*part - added));
      // An infinity turns what is lost into NaN.
      result.*part = Select(IsNan(lost.*part), sum.*part, sum.*part + lost.*part);
    }
    store({result});
    return Elements{sum, lost};
  });
}

}  // namespace

Elements BuildReduction(NestBuilder& nest, const Group& group, const Position& position) {
  const Op& op = *group.reduction;
  if (op.kind == OpKind::kReduce) return BuildReduce(nest, group, position);
  return op.kind == OpKind::kReduceWindow ? BuildReduceWindow(nest, op, position)
                                          : BuildDot(nest, group, position);
}

// In the canonical layout, on an input that is already padded.
void BuildConvolution(NestBuilder& nest, const Op& op) {
  const Ints& dims = op.type().dims;
  const Ints& kernel_dims = op.operand_type(1).dims;
  const size_t spatial = dims.size() - 2;
  const int64_t groups = op.Get(ir::attr::kFeatureGroupCount);
  Position output = nest.Loops(std::span(dims).first(spatial + 1), Kind::kParallel);
  const ir::Index group = nest.Loop(groups, Kind::kParallel);
  output.push_back((group * (dims.back() / groups)) +
                   nest.Loop(dims.back() / groups, Kind::kParallel));

  Position kernel = nest.Loops(std::span(kernel_dims).first(spatial + 1), Kind::kReduction);
  Position input = {output[0]};
  for (size_t d = 0; d < spatial; ++d) {
    input.push_back((output[d + 1] * op.Get(ir::attr::kWindowStrides)[d]) +
                    (kernel[d] * op.Get(ir::attr::kRhsDilation)[d]));
  }
  input.push_back((group * kernel_dims[spatial]) + kernel.back());
  kernel.push_back(output.back());
  const Element left = nest.At(op.operands[0], input);
  const Element sum = SumOfProducts(nest, op.type().element, left, nest.At(op.operands[1], kernel));
  nest.Store(op.result(), output, sum);
}

void BuildCumulative(NestBuilder& nest, const Op& op) {
  const Ints& dims = op.type().dims;
  const int64_t dim = op.Get(ir::attr::kDimension);
  const bool reverse = op.Get(ir::attr::kReverse) != 0;
  const Position line =
      nest.Loops(ir::Pick(dims, ir::Complement(op.type().rank(), Ints{dim})), Kind::kParallel);
  const ir::Index step = nest.Loop(dims[dim], Kind::kReduction);
  Position position = line;
  position.insert(position.begin() + dim, reverse ? (step * -1) + (dims[dim] - 1) : step);

  Elements inputs;
  Elements initial;
  for (size_t i = 0; i < op.results.size(); ++i) {
    const ir::Value* start = op.operands[op.results.size() + i];
    inputs.push_back(nest.At(op.operands[i], position));
    initial.push_back(nest.At(start, start->type.rank() == 0 ? Position{} : line));
  }
  const Store store = [&](const Elements& results) {
    for (const ir::Value& result : op.results) {
      nest.Store(&result, position, results[result.index], NestBuilder::Level::kInner);
    }
  };

  const ir::Block& region = op.regions[0];
  const ElementType type = op.type().element;
  const std::optional<OpKind> kind = SimpleCombiner(region);
  if (kind == OpKind::kAdd && IsInteger(type) && BitWidth(type) >= 8)
    return AddUp(nest, initial[0].value, inputs[0].value, store);
  if (kind == OpKind::kAdd && type == ElementType::kF32) {
    return AddUp(nest, Convert(initial[0].value, ElementType::kF64),
                 Convert(inputs[0].value, ElementType::kF64),
                 [&](const Elements& sum) { store({Convert(sum[0].value, type)}); });
  }
  if (kind && IsInexactSumOrProduct(*kind, type)) {
    if (PartType(type) == ElementType::kF32)
      return AccumulateWide(nest, *kind, type, initial[0], inputs[0], store);
    if (kind == OpKind::kAdd) return SumWithCompensation(nest, initial[0], inputs[0], store);
  }
  nest.Accumulate(initial, [&](const Elements& running) {
    Elements next = reverse ? Combine(region, inputs, running) : Combine(region, running, inputs);
    store(next);
    return next;
  });
}

}  // namespace keel::compile
