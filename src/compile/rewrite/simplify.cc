#include "compile/rewrite/simplify.h"

#include <algorithm>
#include <utility>

#include "compile/rewrite/induction.h"
#include "ir/editing.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using ir::Block;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

// About what one kernel holds.
constexpr int64_t kMaxUnrolledOps = 400;
constexpr int64_t kMaxUnrolledTrips = 8;

// Unrolling pays where the iterations then fuse, as the rounds of a random number generator do.
bool ShouldUnroll(const Op& loop, int64_t trips) {
  if (!std::ranges::all_of(loop.regions[0].ops, [](const auto& op) { return IsMovable(*op); }))
    return false;
  const auto& ops = loop.regions[1].ops;
  return trips <= 1 ||
         (trips <= kMaxUnrolledTrips && trips * std::ssize(ops) <= kMaxUnrolledOps &&
          std::ranges::all_of(ops, [](const auto& op) { return DefOf(op->kind).is_fusable(); }));
}

// Finds the state that is none: what never changes, and a counter that repeats another. Returns
// which members stay, and tells `map` what stands for the others, within the loop and after it.
std::vector<bool> FindRealState(Op& loop, ir::ValueMap& map) {
  std::vector<bool> stays(loop.operands.size(), true);
  absl::flat_hash_map<std::pair<const Value*, int64_t>, int> counters;
  const Block& body = loop.regions[1];
  for (int i = 0; i < std::ssize(stays); ++i) {
    Value* initial = loop.operands[i];
    const bool is_fixed = body.results[i] == body.arguments[i].get() || body.results[i] == initial;
    const std::optional<int64_t> step = StepOf(loop, i);
    const int twin = step ? counters.try_emplace({initial, *step}, i).first->second : i;
    stays[i] = !is_fixed && twin == i;
    if (stays[i]) continue;
    for (const Block& region : loop.regions)
      map[region.arguments[i].get()] = is_fixed ? initial : region.arguments[twin].get();
    map[loop.result(i)] = is_fixed ? initial : loop.result(twin);
  }
  return stays;
}

}  // namespace

Simplifier::Simplifier(Block& block, Context& context, const Simplifier* outer, bool in_loop)
    : Builder(block), context_(context), outer_(outer), in_loop_(in_loop) {}

Values Simplifier::Adopt(Block block, ir::ValueSpan arguments) {
  for (const auto& argument : block.arguments)
    context_.replaced[argument.get()] = arguments[argument->index];
  return TakeOps(context_.removed_blocks.emplace_back(std::move(block)));
}

Values Simplifier::TakeOps(Block& source) {
  for (std::unique_ptr<Op>& op : std::exchange(source.ops, {})) {
    const Op& original = *op;
    set_location(op->location);
    op->operands = Remap(op->operands, context_.replaced);
    const Values results = Take(std::move(op));
    for (const Value& result : original.results) {
      if (results[result.index] != &result) context_.replaced[&result] = results[result.index];
    }
  }
  return Remap(source.results, context_.replaced);
}

Values Simplifier::Take(std::unique_ptr<Op> op) {
  if (op->kind == OpKind::kWhile) return TakeWhile(std::move(op));
  if (op->kind == OpKind::kCase) return TakeCase(std::move(op));
  for (Block& region : op->regions) ReplaceUses(region, context_.replaced);
  Replacement rewritten = RemoveEmpty(*this, *op);
  if (!rewritten && context_.rewrite != nullptr) rewritten = context_.rewrite(*this, *op);
  return rewritten ? Remove(std::move(op), *std::move(rewritten)) : Insert(std::move(op));
}

Values Simplifier::Insert(std::unique_ptr<Op> op) {
  if (Replacement empty = RemoveEmpty(*this, *op)) return Remove(std::move(op), *std::move(empty));
  if (Value* simpler = ApplyRules(*op)) return Remove(std::move(op), {simpler});
  if (Op* earlier = FindEqual(*op)) return Remove(std::move(op), ResultsOf(*earlier));
  context_.ranges.Infer(*op);
  return Builder::Insert(std::move(op));
}

Value* Simplifier::ApplyRules(const Op& op) {
  if (op.kind == OpKind::kCompare) {
    if (const std::optional<bool> known = context_.ranges.Decide(op))
      return Splat(op.type(), *known ? 1 : 0);
  }
  Value* simpler = SimplifyArithmetic(*this, op);
  return simpler != nullptr ? simpler : SimplifyMovement(*this, op);
}

// What could be fused here is not taken from an outer block, which would have to store it.
Op* Simplifier::FindEqual(Op& op) {
  const bool is_stored_anyway = !DefOf(op.kind).is_fusable();
  for (const Simplifier* at = outer_; at != nullptr && is_stored_anyway; at = at->outer_) {
    if (Op* earlier = at->computations_.Find(op)) return earlier;
  }
  return computations_.FindOrAdd(op);
}

Values Simplifier::Remove(std::unique_ptr<Op> op, Values replacement) {
  context_.removed_ops.push_back(std::move(op));
  return replacement;
}

Values Simplifier::TakeCase(std::unique_ptr<Op> op) {
  if (const ir::Literal* known = AsConstant(op->operands[0])) {
    const size_t chosen = std::min(static_cast<size_t>(known->Int(0)), op->regions.size() - 1);
    Values results = Adopt(std::move(op->regions[chosen]));
    return Remove(std::move(op), std::move(results));
  }
  for (Block& branch : op->regions) Simplifier(branch, context_, this, in_loop_).Run();
  const Op& choice = *op;
  Values results = Insert(std::move(op));
  for (size_t i = 0; i < results.size(); ++i) {
    Value* first = choice.regions[0].results[i];
    const auto agrees = [&](const Block& branch) { return branch.results[i] == first; };
    if (choice.regions.size() > 1 && std::ranges::all_of(choice.regions, agrees))
      results[i] = first;
  }
  return results;
}

Values Simplifier::TakeWhile(std::unique_ptr<Op> op) {
  Block& body = op->regions[1];
  for (size_t i = 0; i < op->operands.size(); ++i) {
    if (const auto bounds = BoundsInBody(*op, i))
      context_.ranges.Assume(body.arguments[i].get(), *bounds);
    if (body.results[i] != body.arguments[i].get()) continue;
    for (const Block& region : op->regions)
      context_.replaced[region.arguments[i].get()] = op->operands[i];
  }
  for (Block& region : op->regions) Simplifier(region, context_, this, true).Run();

  Values results = ResultsOf(*op);
  ir::ValueMap dropped;
  const std::vector<bool> stays = FindRealState(*op, dropped);
  if (!dropped.empty()) {
    for (Block& region : op->regions) ReplaceUses(region, dropped);
    ir::ValueMap kept;
    std::unique_ptr<Op> fewer = WithFewerResults(*op, stays, kept);
    results = Remap(Remap(results, dropped), kept);
    context_.removed_ops.push_back(std::exchange(op, std::move(fewer)));
  }

  const Op& loop = *op;
  const std::optional<int64_t> trips = CountTrips(loop);
  const Values last = trips && ShouldUnroll(loop, *trips)
                          ? Remove(std::move(op), Unroll(loop, *trips))
                          : Insert(std::move(op));
  for (Value*& result : results) {
    if (result->op == &loop) result = last[result->index];
  }
  return results;
}

Values Simplifier::Unroll(const Op& loop, int64_t trips) {
  const OpRewrite done_already = std::exchange(context_.rewrite, nullptr);
  Values state = loop.operands;
  for (int64_t trip = 0; trip < trips; ++trip) state = Adopt(Clone(loop.regions[1]), state);
  context_.rewrite = done_already;
  return state;
}

void Simplify(Block& program, OpRewrite rewrite) {
  Simplifier::Context context = {rewrite};
  Simplifier(program, context, nullptr, false).Run();
}

}  // namespace keel::compile
