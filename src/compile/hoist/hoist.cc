#include "compile/hoist/hoist.h"

#include <algorithm>
#include <utility>

#include "compile/hoist/invariants.h"
#include "compile/hoist/memoize.h"
#include "compile/hoist/small_products.h"
#include "compile/lower/packing.h"
#include "compile/rewrite/induction.h"
#include "ir/editing.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using ir::Block;
using ir::Builder;
using ir::Op;
using ir::OpKind;

constexpr int64_t kLeastTripsToPack = 4;

ir::Values ComputeIfEntered(Builder& builder, const Op& loop, const Invariants& invariants) {
  ir::Value* is_entered = builder.Inline(loop.regions[0], loop.operands)[0];
  const std::vector<ir::Type> types = TypesOf(invariants.values);
  std::vector<Block> branches(2);
  for (const ir::Type& type : types)
    branches[0].results.push_back(Builder(branches[0]).AddOne(OpKind::kUninitialized, {}, type));
  Builder entered(branches[1]);
  branches[1].results = invariants.Compute(entered);
  return builder.Add(OpKind::kCase, {builder.Convert(is_entered, ir::ElementType::kI32)}, types, {},
                     std::move(branches));
}

// Gives products on an invariant operand ops that pack it, as far as those can be hoisted.
bool PackInvariantOperands(Op& loop, const Variance& variance, int64_t allowance) {
  Block& body = loop.regions[1];
  Builder builder(body);
  ir::ValueMap packed;
  std::vector<std::unique_ptr<Op>> replaced;
  for (std::unique_ptr<Op>& op : std::exchange(body.ops, {})) {
    if (op->kind != OpKind::kMatmul || variance.Varies(op->operands[1]) || !GainsFromPacking(*op) ||
        PackedBytes(*op) > allowance) {
      builder.Insert(std::move(op));
      continue;
    }
    allowance -= PackedBytes(*op);
    builder.set_location(op->location);
    packed[op->result()] = WithPackedOperand(builder, *op);
    replaced.push_back(std::move(op));
  }
  if (!packed.empty()) ReplaceUses(body, packed);
  return !packed.empty();
}

void HoistOutOf(Op& loop, Builder& before, int64_t& allowance) {
  before.set_location(loop.location);
  const bool may_ask_twice =
      std::ranges::all_of(loop.regions[0].ops, [](const auto& op) { return IsMovable(*op); });
  const std::optional<int64_t> trips = CountTrips(loop);
  const auto hoist = [&](const Variance& variance, int r) {
    const Invariants invariants = variance.Choose(loop.regions[r], allowance);
    const bool always_runs = r == 0 || trips > 0;
    if (invariants.bytes == 0 || (!always_runs && (invariants.is_slight || !may_ask_twice))) return;
    allowance -= invariants.bytes;
    const ir::Values computed =
        always_runs ? invariants.Compute(before) : ComputeIfEntered(before, loop, invariants);
    ReplaceUses(loop.regions[r], invariants.Replacements(computed));
  };
  const Variance variance(loop);
  // The body first, whose guard has a copy of the condition as it is now.
  hoist(variance, 1);
  hoist(variance, 0);
  if (!trips || *trips >= kLeastTripsToPack) TransposeSmallMatrices(loop, before, allowance);
  if ((trips ? *trips >= kLeastTripsToPack : may_ask_twice) &&
      PackInvariantOperands(loop, variance, allowance)) {
    hoist(Variance(loop), 1);
  }
}

// Inner loops first, so that their work can go on outwards.
void HoistWithin(Block& block, int64_t& allowance) {
  Builder builder(block);
  for (std::unique_ptr<Op>& op : std::exchange(block.ops, {})) {
    for (Block& region : op->regions) HoistWithin(region, allowance);
    if (op->kind == OpKind::kWhile) HoistOutOf(*op, builder, allowance);
    builder.Insert(std::move(op));
  }
}

}  // namespace

int64_t HoistInvariants(Block& program, int64_t allowance) {
  int64_t least_left = allowance;
  Builder builder(program);
  Memoizer memoizer;
  for (std::unique_ptr<Op>& op : std::exchange(program.ops, {})) {
    if (op->kind != OpKind::kWhile && op->kind != OpKind::kCase) {
      builder.Insert(std::move(op));
      continue;
    }
    int64_t left = allowance;
    Block nest;
    nest.ops.push_back(std::move(op));
    HoistWithin(nest, left);
    memoizer.Run(nest, left);
    least_left = std::min(least_left, left);
    for (std::unique_ptr<Op>& each : nest.ops) builder.Insert(std::move(each));
  }
  memoizer.Finish(program);
  return allowance - least_left;
}

}  // namespace keel::compile
