#include "compile/rewrite/selection.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Expr;
using ir::Op;
using ir::Value;

// A term has a level for each member. Three terms need three levels, and floats one for NaN.
constexpr int kMostMembers = 2;
constexpr int kNan = 3;
using Term = std::array<int, kMostMembers>;

bool Holds(ir::Direction direction, int a, int b) {
  if (a == kNan || b == kNan) return direction == ir::Direction::kNe;
  return std::array{
      a == b, a != b, (a < b), a <= b, (a > b), a >= b}[static_cast<size_t>(direction)];
}

// A combiner as a function on levels.
class Selection {
 public:
  static std::optional<Selection> Of(const ir::Block& combiner) {
    Selection selection(combiner);
    return selection.OnlyChooses() ? std::optional(std::move(selection)) : std::nullopt;
  }

  std::vector<Term> AllTerms() const {
    const auto levels = [&](size_t member) {
      if (member >= block_->results.size()) return 1;
      return IsFloat(block_->results[member]->type.element) ? kNan + 1 : kNan;
    };
    std::vector<Term> terms;
    for (int i = 0; i < levels(0) * levels(1); ++i) terms.push_back({i / levels(1), i % levels(1)});
    return terms;
  }

  Term operator()(const Term& a, const Term& b) const {
    const size_t members = block_->results.size();
    absl::InlinedVector<int, 32> known(a.begin(), a.begin() + members);
    known.insert(known.end(), b.begin(), b.begin() + members);
    for (const auto& op : block_->ops) {
      std::array<int, 3> in = {};
      for (size_t i = 0; i < op->operands.size(); ++i)
        in[i] = known[places_.at(op->operands[i]).number];
      known.push_back(Evaluate(*op, in));
    }
    Term result = {};
    for (size_t i = 0; i < members; ++i) result[i] = known[places_.at(block_->results[i]).number];
    return result;
  }

 private:
  static constexpr int kTruth = -1;
  struct Place {
    int number;
    int member;  // Of which it is a value, or kTruth.
  };

  explicit Selection(const ir::Block& block) : block_(&block) {}

  static int Evaluate(const Op& op, const std::array<int, 3>& in) {
    const auto [a, b, c] = in;
    switch (op.kind) {
      case kCompare:
        return Holds(op.Get(ir::attr::kComparisonDirection), a, b) ? 1 : 0;
      case kSelect:
        return a != 0 ? b : c;
      case kMinimum:
        return a == kNan || b == kNan ? kNan : std::min(a, b);
      case kAnd:
        return a & b;
      case kNot:
        return 1 - a;
      default:  // A maximum, or an or.
        return std::max(a, b);
    }
  }

  // None if the op looks at more than the order within one member.
  std::optional<int> MemberOf(const Op& op) const {
    std::vector<int> in;
    for (const Value* operand : op.operands) {
      if (!places_.contains(operand) || operand->type.rank() != 0) return std::nullopt;
      in.push_back(places_.at(operand).member);
    }
    const bool is_logic = op.kind == kAnd || op.kind == kOr || op.kind == kNot;
    const bool orders =
        op.kind == kCompare && op.Get(ir::attr::kCompareType) == ir::FloatOrder::kPartial;
    if (is_logic && std::ranges::max(in) == kTruth) return kTruth;
    if (orders && in[0] == in[1]) return kTruth;
    if (op.kind == kSelect && in[0] == kTruth && in[1] == in[2]) return in[1];
    if ((op.kind == kMinimum || op.kind == kMaximum) && in[0] == in[1]) return in[0];
    return std::nullopt;
  }

  bool OnlyChooses() {
    const auto members = static_cast<int>(block_->results.size());
    if (members > kMostMembers) return false;
    for (const auto& argument : block_->arguments) {
      if (IsComplex(argument->type.element)) return false;
      places_[argument.get()] = {argument->index, argument->index % members};
    }
    for (const auto& op : block_->ops) {
      const std::optional<int> member = MemberOf(*op);
      if (!member) return false;
      places_.emplace(op->result(), Place{static_cast<int>(places_.size()), *member});
    }
    for (int i = 0; i < members; ++i) {
      const auto found = places_.find(block_->results[i]);
      if (found == places_.end() || found->second.member != i) return false;
    }
    return true;
  }

  const ir::Block* block_;
  absl::flat_hash_map<const Value*, Place> places_;
};

bool FindsFirst(const Selection& choose, ir::Direction better) {
  const std::vector<Term> terms = choose.AllTerms();
  return std::ranges::all_of(terms, [&](const Term& a) {
    return std::ranges::all_of(terms, [&](const Term& b) {
      const bool keeps = a[0] == kNan || Holds(better, a[0], b[0]) || (a[0] == b[0] && a[1] < b[1]);
      return choose(a, b) == (keeps ? a : b);
    });
  });
}

}  // namespace

bool ChoosesInAnyOrder(const ir::Block& combiner) {
  const std::optional<Selection> choose = Selection::Of(combiner);
  if (!choose) return false;
  const std::vector<Term> terms = choose->AllTerms();
  const size_t count = terms.size();
  std::vector<size_t> table;
  for (const Term& a : terms) {
    for (const Term& b : terms)
      table.push_back(std::ranges::find(terms, (*choose)(a, b)) - terms.begin());
  }
  const auto join = [&](size_t a, size_t b) { return table[(a * count) + b]; };
  for (size_t i = 0; i < count * count * count; ++i) {
    const auto [a, b, c] = std::array{i % count, i / count % count, i / count / count};
    if (join(a, a) != a || join(a, b) != join(b, a) || join(join(a, b), c) != join(a, join(b, c)))
      return false;
  }
  return true;
}

std::optional<ir::OpKind> ArgCombiner(const ir::Block& combiner) {
  if (combiner.results.size() != 2) return std::nullopt;
  const ir::ElementType index = combiner.results[1]->type.element;
  const std::optional<Selection> choose = Selection::Of(combiner);
  if (!choose || !IsInteger(index) || BitWidth(index) < 8) return std::nullopt;
  if (FindsFirst(*choose, ir::Direction::kGt)) return kMaximum;
  return FindsFirst(*choose, ir::Direction::kLt) ? std::optional(kMinimum) : std::nullopt;
}

ir::Elements CombineArg(ir::OpKind kind, ir::ElementType type, const ir::Elements& a,
                        const ir::Elements& b) {
  const Expr x = Decode(a[0], type).value;
  const Expr y = Decode(b[0], type).value;
  const Expr earlier = a[1].value < b[1].value;
  Expr wins = (kind == kMaximum ? x > y : x < y) | (Equal(x, y) & earlier);
  if (IsFloat(type)) wins = wins | (IsNan(x) & (Equal(y, y) | earlier));
  return {Select(wins, a[0], b[0]), Select(wins, a[1], b[1])};
}

ir::Elements CombineLaterArg(ir::OpKind kind, ir::ElementType type, const ir::Elements& best,
                             const ir::Elements& later) {
  const Expr x = Decode(best[0], type).value;
  const Expr y = Decode(later[0], type).value;
  Expr stays = kind == kMaximum ? y <= x : x <= y;
  if (IsFloat(type)) stays = stays | IsNan(x);
  return {Select(stays, best[0], later[0]), Select(stays, best[1], later[1])};
}

}  // namespace keel::compile
