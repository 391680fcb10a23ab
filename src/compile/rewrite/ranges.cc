#include "compile/rewrite/ranges.h"

#include <algorithm>

namespace keel::compile {
namespace {

// Far enough from the ends of int64_t that a sum or a product of two is within them.
constexpr int64_t kLargestTerm = int64_t{1} << 61;
constexpr int64_t kLargestFactor = int64_t{1} << 31;

bool IsWithin(ir::Bounds bounds, int64_t size) {
  return bounds.low >= -size && bounds.high <= size;
}

std::optional<ir::Bounds> Join(ir::OpKind kind, ir::Bounds a, ir::Bounds b) {
  const int64_t largest = kind == ir::OpKind::kMultiply ? kLargestFactor : kLargestTerm;
  if (!IsWithin(a, largest) || !IsWithin(b, largest)) return std::nullopt;
  if (kind == ir::OpKind::kAdd) return ir::Bounds{a.low + b.low, a.high + b.high};
  if (kind == ir::OpKind::kSubtract) return ir::Bounds{a.low - b.high, a.high - b.low};
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return ir::Bounds{low, high};
}

}  // namespace

ir::Bounds BoundsOf(ir::ElementType type) {
  const int64_t highest =
      INT64_MAX >> (63 - std::min(BitWidth(type) - (IsSigned(type) ? 1 : 0), 63));
  return {IsSigned(type) ? -highest - 1 : 0, highest};
}

std::optional<int64_t> IntegerIn(const ir::Value* value) {
  const ir::Literal* literal = IsInteger(value->type.element) ? AsSplat(value) : nullptr;
  if (literal == nullptr || (literal->Int(0) < 0 && IsUnsigned(value->type.element)))
    return std::nullopt;
  return literal->Int(0);
}

std::optional<ir::Bounds> Ranges::Of(const ir::Value* value) const {
  if (const std::optional<int64_t> number = IntegerIn(value)) return ir::Bounds{*number, *number};
  const auto found = known_.find(value);
  return found == known_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<ir::Bounds> Ranges::OfResult(const ir::Op& op) const {
  using enum ir::OpKind;
  switch (op.kind) {
    case kIota:
      return ir::Bounds{0, op.type().dims[op.Get(ir::attr::kIotaDimension)] - 1};
    case kBroadcastInDim:
    case kConvert:
    case kDynamicSlice:
    case kReshape:
    case kReverse:
    case kSlice:
    case kTranspose:
      return Of(op.operands[0]);
    case kAdd:
    case kSubtract:
    case kMultiply: {
      const std::optional<ir::Bounds> a = Of(op.operands[0]);
      const std::optional<ir::Bounds> b = a ? Of(op.operands[1]) : a;
      return a && b ? Join(op.kind, *a, *b) : std::nullopt;
    }
    // JAX spells `//` and `%` with these, and mends their results for a negative operand.
    case kDivide:
    case kRemainder: {
      const std::optional<ir::Bounds> a = Of(op.operands[0]);
      const int64_t divisor = IntegerIn(op.operands[1]).value_or(0);
      if (!a || a->low < 0 || divisor <= 0) return std::nullopt;
      return op.kind == kDivide ? ir::Bounds{a->low / divisor, a->high / divisor}
                                : ir::Bounds{0, std::min(a->high, divisor - 1)};
    }
    case kSign: {
      const std::optional<ir::Bounds> a = Of(op.operands[0]);
      const auto sign = [](int64_t number) { return std::clamp<int64_t>(number, -1, 1); };
      return a ? std::optional(ir::Bounds{sign(a->low), sign(a->high)}) : a;
    }
    default:
      return std::nullopt;
  }
}

void Ranges::Infer(const ir::Op& op) {
  if (op.results.size() != 1 || !IsInteger(op.type().element)) return;
  const std::optional<ir::Bounds> bounds = OfResult(op);
  const ir::Bounds type = BoundsOf(op.type().element);
  if (bounds && bounds->low >= type.low && bounds->high <= type.high) Assume(op.result(), *bounds);
}

std::optional<bool> Ranges::Decide(const ir::Op& compare) const {
  using enum ir::Direction;
  const ir::Direction direction = compare.Get(ir::attr::kComparisonDirection);
  const bool swaps = direction == kGt || direction == kLe;
  const std::optional<ir::Bounds> a = Of(compare.operands[swaps ? 1 : 0]);
  const std::optional<ir::Bounds> b = Of(compare.operands[swaps ? 0 : 1]);
  if (!a || !b) return std::nullopt;
  if (direction == kEq || direction == kNe) {
    if (a->low == b->high && a->high == b->low) return direction == kEq;
    const bool are_apart = a->high < b->low || b->high < a->low;
    return are_apart ? std::optional(direction == kNe) : std::nullopt;
  }
  const bool asks_if_less = direction == kLt || direction == kGt;
  if (a->high < b->low) return asks_if_less;
  return a->low >= b->high ? std::optional(!asks_if_less) : std::nullopt;
}

}  // namespace keel::compile
