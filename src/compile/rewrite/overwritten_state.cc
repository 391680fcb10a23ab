#include "compile/rewrite/overwritten_state.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compile/rewrite/induction.h"
#include "compile/rewrite/ranges.h"
#include "ir/editing.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Op;
using ir::Value;

// The ends of the run of integers that the value goes through, one on each trip.
std::optional<ir::Bounds> RunOf(const Op& loop, const Value* value) {
  const auto is_small = [](int64_t number) { return number > INT32_MIN && number < INT32_MAX; };
  if (BitWidth(value->type.element) < 32) return std::nullopt;
  if (value->op == nullptr) {
    const auto& state = loop.regions[1].arguments;
    if (value->index >= std::ssize(state) || state[value->index].get() != value)
      return std::nullopt;
    const int64_t step = StepOf(loop, value->index).value_or(0);
    const auto run = step == 1 || step == -1 ? BoundsInBody(loop, value->index) : std::nullopt;
    return run && is_small(run->low) && is_small(run->high) ? run : std::nullopt;
  }
  const bool adds = value->op->kind == kAdd;
  if (!adds && value->op->kind != kSubtract) return std::nullopt;
  // The simplifier leaves `x + c`, `c - x` and `(c - x) + d`.
  const Value* inner = value->op->operands[adds ? 0 : 1];
  const std::optional<int64_t> number = IntegerIn(value->op->operands[adds ? 1 : 0]);
  const bool is_flat = inner->op == nullptr || (adds && inner->op->kind == kSubtract);
  const auto run = number && is_small(*number) && is_flat ? RunOf(loop, inner) : std::nullopt;
  if (!run) return std::nullopt;
  return adds ? ir::Bounds{run->low + *number, run->high + *number}
              : ir::Bounds{*number - run->high, *number - run->low};
}

bool OverwritesAll(const Op& loop, const Op& update) {
  const ir::Ints& whole = update.type().dims;
  const ir::Ints& part = update.operand_type(1).dims;
  const auto dim = std::ranges::mismatch(whole, part).in1 - whole.begin();
  if (dim == std::ssize(whole) || whole[dim] > INT32_MAX ||
      !std::equal(whole.begin() + dim + 1, whole.end(), part.begin() + dim + 1) || part[dim] != 1) {
    return false;
  }
  const std::optional<ir::Bounds> run = RunOf(loop, update.operands[2 + dim]);
  return run && run->low == 0 && run->high == whole[dim] - 1;
}

}  // namespace

std::vector<const Op*> UnreadUpdates(const Op& loop) {
  absl::flat_hash_map<const Value*, int> uses;
  for (const ir::Block& region : loop.regions) {
    for (const auto& op : region.ops) {
      for (const Value* input : InputsOf(*op)) ++uses[input];
    }
    for (const Value* result : region.results) ++uses[result];
  }
  std::vector<const Op*> updates;
  for (const auto& before : loop.regions[1].arguments) {
    const Value* after = loop.regions[1].results[before->index];
    const bool is_unread = IsResultOf(after, kDynamicUpdateSlice) &&
                           after->op->operands[0] == before.get() && uses.at(before.get()) == 1 &&
                           uses.at(after) == 1 &&
                           !uses.contains(loop.regions[0].arguments[before->index].get());
    updates.push_back(is_unread ? after->op : nullptr);
  }
  return updates;
}

void DropOverwrittenStarts(ir::Block& program) {
  ir::Builder builder(program);
  for (std::unique_ptr<Op>& op : std::exchange(program.ops, {})) {
    for (ir::Block& region : op->regions) DropOverwrittenStarts(region);
    if (op->kind == kWhile && CountTrips(*op) > 0) {
      const std::vector<const Op*> updates = UnreadUpdates(*op);
      builder.set_location(op->location);
      for (size_t i = 0; i < op->operands.size(); ++i) {
        if (updates[i] != nullptr && OverwritesAll(*op, *updates[i]))
          op->operands[i] = builder.AddOne(kUninitialized, {}, op->operands[i]->type);
      }
    }
    builder.Insert(std::move(op));
  }
}

}  // namespace keel::compile
