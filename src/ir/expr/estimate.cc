#include "ir/expr/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "ir/expr/folding.h"

namespace keel::ir {
namespace {

std::optional<double> Calculate(const Node& node, double a, double b, double c) {
  // clang-format off
  switch (node.primitive) {
    case Primitive::kAdd: return a + b;
    case Primitive::kSubtract: return a - b;
    case Primitive::kMultiply: return a * b;
    case Primitive::kDivide: return a / b;
    case Primitive::kMultiplyAdd: return (a * b) + c;
    case Primitive::kNegate: return -a;
    case Primitive::kAbs: return std::abs(a);
    case Primitive::kMinimum: return std::isnan(b) ? b : std::min(a, b);
    case Primitive::kMaximum: return std::isnan(b) ? b : std::max(a, b);
    case Primitive::kEqual: return a == b;
    case Primitive::kLess: return a < b;
    case Primitive::kLessEqual: return a <= b;
    case Primitive::kConvert: return a;
    case Primitive::kSqrt: return std::sqrt(a);
    case Primitive::kFloor: return std::floor(a);
    case Primitive::kCeil: return std::ceil(a);
    case Primitive::kRoundEven: return std::nearbyint(a);
    case Primitive::kCall: break;
    default: return std::nullopt;
  }
  switch (static_cast<MathFunction>(node.payload)) {
    case MathFunction::kExp: return std::exp(a);
    case MathFunction::kLog: return std::log(a);
    case MathFunction::kLog1p: return std::log1p(a);
    case MathFunction::kPow: return std::pow(a, b);
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace

std::optional<double> Estimate(Expr root) {
  ExprBuilder known;
  std::vector<Expr> values(root.id + 1);
  for (NodeId id = 0; id <= root.id; ++id) {
    const Node& node = root.builder->node(id);
    if (node.primitive == Primitive::kConstant) {
      values[id] = known.Bits(node.type, node.payload);
      continue;
    }
    if (node.primitive <= Primitive::kVariable) {
      values[id] = known.Variable(node.type, id);
      continue;
    }
    const auto input = [&](int i) {
      return node.inputs[i] == kNoNode ? Expr{} : values[node.inputs[i]];
    };
    // The builder folds all that is exact, which leaves the floats.
    values[id] = known.Make(node.primitive, node.type, input(0), input(1), input(2), node.payload);
    const auto number = [&](int i) { return input(i) ? NumberIn(input(i)) : 0.0; };
    const auto [a, b, c] = std::array{number(0), number(1), number(2)};
    if (values[id].bits() || !a || !b || !c) continue;
    const std::optional<double> result = Calculate(node, *a, *b, *c);
    if (result && (IsFloat(node.type) || std::abs(*result) < 0x1p62))
      values[id] = known.Number(node.type, *result);
  }
  return NumberIn(values.back());
}

}  // namespace keel::ir
