#include "compile/rewrite/induction.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "compile/rewrite/ranges.h"

namespace keel::compile {
namespace {

using ir::Direction;
// Holds every sum of a few integers of any type.
__extension__ using Wide = __int128;

// What is added to `base` to give `value`.
std::optional<int64_t> OffsetFrom(const ir::Value* base, const ir::Value* value) {
  if (value == base) return 0;
  if (!IsInteger(base->type.element) || !IsResultOf(value, ir::OpKind::kAdd) ||
      value->op->operands[0] != base || AsSplat(value->op->operands[1]) == nullptr) {
    return std::nullopt;
  }
  // An unsigned counter goes down by wrapping.
  const int unused = 64 - BitWidth(base->type.element);
  return static_cast<int64_t>(AsSplat(value->op->operands[1])->Bits(0) << unused) >> unused;
}

bool Fits(Wide number, ir::ElementType type) {
  return number >= BoundsOf(type).low && number <= BoundsOf(type).high;
}

Direction Mirrored(Direction direction) {
  using enum Direction;
  return std::array{kEq, kNe, kGt, kGe, kLt, kLe}[static_cast<size_t>(direction)];
}

Direction Negated(Direction direction) {
  using enum Direction;
  return std::array{kNe, kEq, kGe, kGt, kLe, kLt}[static_cast<size_t>(direction)];
}

// The loop goes on while `state[member] + offset` stands to `limit` as the direction says.
struct ExitTest {
  size_t member;
  int64_t offset;
  Direction direction;
  const ir::Value* limit;
};

std::optional<ExitTest> ExitTestOf(const ir::Op& loop) {
  const ir::Block& condition = loop.regions[0];
  const ir::Value* test = condition.results[0];
  const bool is_negated = IsResultOf(test, ir::OpKind::kNot);
  if (is_negated) test = test->op->operands[0];
  if (!IsResultOf(test, ir::OpKind::kCompare)) return std::nullopt;
  Direction direction = test->op->Get(ir::attr::kComparisonDirection);
  if (is_negated) direction = Negated(direction);
  for (const int side : {0, 1}) {
    const ir::Value* tested = test->op->operands[side];
    const size_t member =
        (IsResultOf(tested, ir::OpKind::kAdd) ? tested->op->operands[0] : tested)->index;
    if (member >= loop.operands.size() || !StepOf(loop, member)) continue;
    if (const auto offset = OffsetFrom(condition.arguments[member].get(), tested)) {
      return ExitTest{member, *offset, side == 0 ? direction : Mirrored(direction),
                      test->op->operands[1 - side]};
    }
  }
  return std::nullopt;
}

// For a counter that starts `gap` below the limit and goes up.
std::optional<Wide> TripsUpwards(Direction direction, Wide gap, Wide step) {
  switch (direction) {
    case Direction::kLe:
      ++gap;
      [[fallthrough]];
    case Direction::kLt:
      return gap <= 0 ? 0 : (gap + step - 1) / step;
    case Direction::kNe:
      return gap >= 0 && gap % step == 0 ? std::optional(gap / step) : std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<int64_t> StepOf(const ir::Op& loop, size_t member) {
  const ir::Block& body = loop.regions[1];
  const std::optional<int64_t> step =
      OffsetFrom(body.arguments[member].get(), body.results[member]);
  return step != 0 ? step : std::nullopt;
}

std::optional<int64_t> CountTrips(const ir::Op& loop) {
  if (const ir::Literal* always = AsConstant(loop.regions[0].results[0]))
    return always->Bits(0) == 0 ? std::optional<int64_t>(0) : std::nullopt;
  const std::optional<ExitTest> test = ExitTestOf(loop);
  if (!test) return std::nullopt;
  const std::optional<int64_t> initial = IntegerIn(loop.operands[test->member]);
  const std::optional<int64_t> limit = IntegerIn(test->limit);
  if (!initial || !limit) return std::nullopt;
  const Wide first = Wide{*initial} + test->offset;
  const Wide step = StepOf(loop, test->member).value_or(1);
  const std::optional<Wide> trips =
      step > 0 ? TripsUpwards(test->direction, *limit - first, step)
               : TripsUpwards(Mirrored(test->direction), first - *limit, -step);
  const ir::ElementType type = test->limit->type.element;
  if (!trips || !Fits(first, type) || !Fits(first + (*trips * step), type)) return std::nullopt;
  return static_cast<int64_t>(std::min<Wide>(*trips, kSaturated));
}

std::optional<ir::Bounds> BoundsInBody(const ir::Op& loop, size_t member) {
  const std::optional<int64_t> first = IntegerIn(loop.operands[member]);
  const std::optional<int64_t> step = StepOf(loop, member);
  if (!first || !step) return std::nullopt;
  const ir::ElementType type = loop.operands[member]->type.element;
  if (const std::optional<int64_t> trips = CountTrips(loop)) {
    const Wide last = *first + (Wide{*step} * (*trips - 1));
    if (*trips == 0 || *trips == kSaturated || !Fits(last, type)) return std::nullopt;
    return ir::Bounds{std::min(*first, static_cast<int64_t>(last)),
                      std::max(*first, static_cast<int64_t>(last))};
  }
  // Whatever the limit, a counter that is below it cannot wrap by going up by one.
  const std::optional<ExitTest> test = ExitTestOf(loop);
  const bool stays_below = test && test->member == member && test->offset == 0 &&
                           test->direction == Direction::kLt && step == 1 && IsSigned(type);
  return stays_below ? std::optional(ir::Bounds{*first, BoundsOf(type).high}) : std::nullopt;
}

}  // namespace keel::compile
