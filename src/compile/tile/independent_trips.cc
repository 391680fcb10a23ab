#include "compile/tile/independent_trips.h"

#include <algorithm>
#include <cstdlib>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/arithmetic.h"
#include "compile/rewrite/induction.h"
#include "compile/rewrite/overwritten_state.h"
#include "compile/rewrite/ranges.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using ir::OpKind;
using ir::Value;

// The number of a trip, or its quotient or its remainder by a constant.
struct Digit {
  enum class Kind : uint8_t { kWhole, kQuotient, kRemainder };

  Kind kind = Kind::kWhole;
  int64_t divisor = 1;
  bool operator==(const Digit&) const = default;

  int64_t Last(int64_t trips) const {
    return kind == Kind::kRemainder ? std::min(divisor, trips) - 1 : (trips - 1) / divisor;
  }
};

// An integer that changes by the same amount from each value of a digit to the next.
struct Progression {
  int64_t first = 0;
  int64_t last = 0;
  Digit digit;

  bool IsConstant() const { return first == last; }
  bool IsWithin(int64_t low, int64_t high) const {
    return std::min(first, last) >= low && std::max(first, last) <= high;
  }
};

class Progressions {
 public:
  explicit Progressions(int64_t trips) : trips_(trips) {}

  // Products of two such numbers do not overflow.
  void Define(const Value* value, Progression progression) {
    const ir::Bounds bounds = BoundsOf(value->type.element);
    if (progression.IsWithin(std::max<int64_t>(bounds.low, INT32_MIN),
                             std::min<int64_t>(bounds.high, INT32_MAX)))
      known_[value] = progression;
  }

  void Follow(const ir::Op& op) {
    if (op.results.size() != 1 || op.operands.empty() || op.type().rank() != 0 ||
        !IsInteger(op.type().element))
      return;
    const std::optional<Progression> a = Of(op.operands.front());
    const std::optional<Progression> b = Of(op.operands.back());
    if (!a || !b) return;
    if (const std::optional<Progression> result = Combine(op.kind, *a, *b))
      Define(op.result(), *result);
  }

  // Whether the update's window is elsewhere in each trip. A start that is out of range would be
  // clamped, and could then meet another.
  bool NeverOverlaps(const ir::Op& update) {
    std::vector<Digit> telling;
    for (int d = 0; d < update.type().rank(); ++d) {
      const int64_t width = update.operand_type(1).dims[d];
      const std::optional<Progression> start = Of(update.operands[2 + d]);
      if (start && !start->IsConstant() && start->IsWithin(0, update.type().dims[d] - width) &&
          std::abs(start->last - start->first) / start->digit.Last(trips_) >= width)
        telling.push_back(start->digit);
    }
    return std::ranges::any_of(telling, [&](const Digit& digit) {
      return digit == Digit{} ||
             (digit.kind == Digit::Kind::kQuotient &&
              std::ranges::count(telling, Digit{Digit::Kind::kRemainder, digit.divisor}) > 0);
    });
  }

 private:
  std::optional<Progression> Of(const Value* value) {
    if (const std::optional<int64_t> number = IntegerIn(value)) Define(value, {*number, *number});
    const auto found = known_.find(value);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  std::optional<Progression> Combine(OpKind kind, const Progression& a,
                                     const Progression& b) const {
    if (kind == OpKind::kConvert) return a;
    if (!a.IsConstant() && !b.IsConstant()) return std::nullopt;
    const Digit digit = a.IsConstant() ? b.digit : a.digit;
    if (kind == OpKind::kAdd) return {{a.first + b.first, a.last + b.last, digit}};
    if (kind == OpKind::kSubtract) return {{a.first - b.first, a.last - b.last, digit}};
    if (kind == OpKind::kMultiply) return {{a.first * b.first, a.last * b.last, digit}};
    const bool is_number = a.first == 0 && a.last == trips_ - 1 && a.digit == Digit{};
    if ((kind != OpKind::kDivide && kind != OpKind::kRemainder) || !is_number || b.first < 1)
      return std::nullopt;
    const Digit part = {kind == OpKind::kDivide ? Digit::Kind::kQuotient : Digit::Kind::kRemainder,
                        b.first};
    return {{0, part.Last(trips_), part}};
  }

  int64_t trips_;
  absl::flat_hash_map<const Value*, Progression> known_;
};

int64_t BytesReadWhole(const ir::Op& loop) {
  absl::flat_hash_set<const Value*> uncounted;
  for (const Value* outer : Captures(loop)) uncounted.insert(Underlying(outer));
  int64_t bytes = 0;
  ForEachOp(loop.regions[1], [&](const ir::Op& op) {
    if (op.kind == OpKind::kReshape || op.kind == OpKind::kDynamicSlice ||
        op.kind == OpKind::kGather)
      return;
    for (const Value* operand : op.operands) {
      if (AsSplat(operand) == nullptr && uncounted.erase(Underlying(operand)) > 0)
        bytes = SaturatingAdd(bytes, operand->type.bytes());
    }
  });
  return bytes;
}

}  // namespace

std::optional<IndependentTrips> IndependentTrips::Of(const ir::Op& loop) {
  const int64_t trips = CountTrips(loop).value_or(0);
  if (trips < 2 || HasSideEffect(loop)) return std::nullopt;
  const ir::Block& body = loop.regions[1];
  const std::vector<const ir::Op*> updates = UnreadUpdates(loop);
  IndependentTrips found;
  Progressions progressions(trips);
  for (size_t member = 0; member < updates.size(); ++member) {
    if (updates[member] != nullptr) continue;
    const Value* before = body.arguments[member].get();
    const auto bounds = before->type.rank() == 0 ? BoundsInBody(loop, member) : std::nullopt;
    if (!bounds) return std::nullopt;
    const int64_t step = StepOf(loop, member).value_or(0);
    const Progression counter =
        step > 0 ? Progression{bounds->low, bounds->high} : Progression{bounds->high, bounds->low};
    progressions.Define(before, counter);
    found.counters.push_back({member, counter.first, step});
  }
  for (const auto& op : body.ops) progressions.Follow(*op);
  for (const ir::Op* update : updates) {
    if (update != nullptr && !progressions.NeverOverlaps(*update)) return std::nullopt;
  }
  found.common_bytes = BytesReadWhole(loop);
  return found;
}

}  // namespace keel::compile
