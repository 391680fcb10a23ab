#include "compile/rewrite/combiner.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ir/expansion.h"
#include "ir/expr/estimate.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::ElementType;
using ir::Expr;
using ir::Literal;

// Three terms in a row. A function that treats its second argument in a way of its own, by taking
// its magnitude, clipping it or skipping NaN, shows it on one of these.
using Terms = std::array<double, 3>;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::array<Terms, 10> kSamples = {{{2, 3, 4},
                                             {3, 4, 2},
                                             {4, 2, 3},
                                             {2, -7, 3},
                                             {2, 3, -7},
                                             {-2, -3, -7},
                                             {0.25, 0.375, 0.75},
                                             {2, 0, 3},
                                             {2, 3e4, 5e4},
                                             {2, kNan, 3}}};

ir::Elements Sample(ir::ExprBuilder& exprs, const ir::Block& region, const Terms& terms,
                    int which) {
  ir::Elements sample;
  for (const ir::Value* result : region.results) {
    const ElementType type = result->type.element;
    const Expr value = exprs.Number(ElementType::kF32, terms[(which + (2 * sample.size())) % 3]);
    sample.push_back(ConvertTo({value, IsComplex(type) ? value.Like(which - 1) : Expr{}}, type));
  }
  return sample;
}

bool AreKnownToDiffer(const ir::Block& region, const ir::Elements& a, const ir::Elements& b) {
  const auto differ = [](Expr left, Expr right) {
    constexpr double kFarBeyondRounding = 1e-3;
    const std::optional<double> x = left ? Estimate(left) : std::nullopt;
    const std::optional<double> y = right ? Estimate(right) : std::nullopt;
    if (!x || !y) return false;
    return std::isnan(*x) != std::isnan(*y) ||
           std::abs(*x - *y) >
               kFarBeyondRounding * std::max(std::min(std::abs(*x), std::abs(*y)), 1.0);
  };
  for (size_t i = 0; i < a.size(); ++i) {
    const ir::Element x = Decode(a[i], region.results[i]->type.element);
    const ir::Element y = Decode(b[i], region.results[i]->type.element);
    if (differ(x.value, y.value) || differ(x.imaginary, y.imaginary)) return true;
  }
  return false;
}

std::optional<ir::Element> ConstantScalar(ir::ExprBuilder& exprs, const ir::Value* value) {
  const ir::Value* source = IsResultOf(value, kConvert) ? value->op->operands[0] : value;
  const Literal* literal = AsConstant(source);
  if (literal == nullptr || !literal->is_splat()) return std::nullopt;
  return ConvertTo(Decode(ConstantElement(exprs, *literal), source->type.element),
                   value->type.element);
}

}  // namespace

std::optional<ir::OpKind> SimpleCombiner(const ir::Block& region) {
  if (region.arguments.size() != 2 || region.results[0]->op == nullptr) return std::nullopt;
  const ir::Op& op = *region.results[0]->op;
  ir::Value* left = region.arguments[0].get();
  ir::Value* right = region.arguments[1].get();
  if (op.operands != ir::Values{left, right} && op.operands != ir::Values{right, left})
    return std::nullopt;
  for (const ir::OpKind kind : {kAdd, kMultiply, kMinimum, kMaximum, kAnd, kOr, kXor}) {
    if (op.kind == kind) return kind;
  }
  return std::nullopt;
}

std::optional<ir::OpKind> OpOfCombiner(const ir::Block& region) {
  const bool subtracts = IsResultOf(region.results[0], kSubtract) &&
                         region.results[0]->op->operands == ArgumentsOf(region);
  return subtracts ? kSubtract : SimpleCombiner(region);
}

std::optional<Literal> Identity(ir::OpKind kind, ElementType type) {
  const ir::Type scalar = {type, {}};
  const bool orders = kind == kMinimum || kind == kMaximum;
  if (IsNarrowFloat(type) || (orders && IsComplex(type))) return std::nullopt;
  if (kind == kMultiply) return Literal::Of(scalar, 1);
  if (orders && IsFloat(type)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return Literal::Of(scalar, kind == kMinimum ? kInfinity : -kInfinity);
  }
  if (!orders && kind != kAnd) return Literal::Of(scalar, 0);
  const uint64_t ones = ~uint64_t{0} >> (64 - BitWidth(type));
  const uint64_t highest = orders && IsSigned(type) ? ones >> 1 : ones;
  return Literal::OfBits(scalar, kind == kMaximum ? ones ^ highest : highest);
}

ir::Value* NeutralValues(ir::Builder& builder, ir::OpKind kind, const ir::Type& type) {
  // Only -0 can be added to -0 without a change.
  if (kind == ir::OpKind::kAdd && IsFloat(PartType(type.element)))
    return builder.Unary(ir::OpKind::kNegate, builder.Splat(type, 0));
  const std::optional<ir::Literal> identity = Identity(kind, type.element);
  return identity ? builder.Constant(identity->Reshaped(type.dims)) : builder.Splat(type, 0);
}

bool StartsFromIdentity(const ir::Op& op) {
  const std::optional<ir::OpKind> kind = SimpleCombiner(op.regions[0]);
  const std::optional<Literal> identity = kind ? Identity(*kind, op.type().element) : std::nullopt;
  if (!identity) return false;
  if (const Literal* initial = AsConstant(op.operands.back())) return *identity == *initial;
  // The conversion of a narrow float is left to generated code.
  ir::ExprBuilder exprs;
  const std::optional<ir::Element> initial = ConstantScalar(exprs, op.operands.back());
  return initial && IsFloat(op.type().element) &&
         Estimate(initial->value) == Estimate(ConstantElement(exprs, *identity).value);
}

ir::Elements Combine(const ir::Block& region, const ir::Elements& left, const ir::Elements& right) {
  ir::Elements arguments = left;
  arguments.insert(arguments.end(), right.begin(), right.end());
  return ApplyRegion(*left[0].value.builder, region, arguments);
}

bool MayRound(const ir::Block& region) {
  return std::ranges::any_of(region.results, [](const ir::Value* result) {
    return IsFloat(PartType(result->type.element));
  });
}

bool SeemsAssociative(const ir::Block& region) {
  if (!IsScalarRegion(region)) return false;
  for (const Terms& terms : kSamples) {
    ir::ExprBuilder exprs;
    const ir::Elements a = Sample(exprs, region, terms, 0);
    const ir::Elements b = Sample(exprs, region, terms, 1);
    const ir::Elements c = Sample(exprs, region, terms, 2);
    if (AreKnownToDiffer(region, Combine(region, Combine(region, a, b), c),
                         Combine(region, a, Combine(region, b, c)))) {
      return false;
    }
  }
  return true;
}

bool SeemsIdentity(const ir::Block& region, ir::ValueSpan initial) {
  if (!IsScalarRegion(region)) return false;
  ir::ExprBuilder exprs;
  ir::Elements identity;
  for (const ir::Value* value : initial) {
    const std::optional<ir::Element> element = ConstantScalar(exprs, value);
    if (!element) return false;
    identity.push_back(*element);
  }
  const ir::Elements x = Sample(exprs, region, kSamples[0], 0);
  return !AreKnownToDiffer(region, Combine(region, identity, x), x);
}

}  // namespace keel::compile
