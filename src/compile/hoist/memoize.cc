#include "compile/hoist/memoize.h"

#include <algorithm>
#include <utility>

#include "ir/editing.h"

namespace keel::compile {

using ir::Block;
using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

void Memoizer::Run(Block& block, int64_t& allowance) {
  Builder builder(block);
  for (std::unique_ptr<Op>& op : std::exchange(block.ops, {})) {
    if (op->kind == OpKind::kWhile) {
      const size_t known = replaced_.size();
      for (const Memo& memo : ThroughLoop(op, Variance(*op), false, allowance)) {
        const ir::Type& type = memo.before->type;
        replaced_[memo.before] = memo.is_flag ? builder.Integer(type, 0)
                                              : builder.AddOne(OpKind::kUninitialized, {}, type);
      }
      for (Block& region : op->regions) {
        if (replaced_.size() > known) Finish(region);
      }
    }
    for (Block& region : op->regions) Run(region, allowance);
    builder.Insert(std::move(op));
  }
}

void Memoizer::Finish(Block& program) {
  // An op that has grown twice leaves a chain.
  for (auto& [old_value, value] : replaced_) {
    for (auto next = replaced_.find(value); next != replaced_.end(); next = replaced_.find(value))
      value = next->second;
  }
  ReplaceUses(program, replaced_);
}

Memoizer::Memos Memoizer::Remember(Block& block, const Invariants& invariants) {
  std::vector<Block> branches(2);
  Builder first_time(branches[0]);
  branches[0].results = invariants.Compute(first_time);
  const std::vector<ir::Type> types = TypesOf(invariants.values);
  for (const ir::Type& type : types) branches[1].results.push_back(removed_.AddArgument(type));
  const ir::Values kept = branches[1].results;

  std::vector<std::unique_ptr<Op>> rest = std::exchange(block.ops, {});
  Builder builder(block);
  builder.set_location(invariants.ops.back()->location);
  Value* is_known = removed_.AddArgument({ir::ElementType::kI32, {}});
  const ir::Values values = builder.Add(OpKind::kCase, {is_known}, types, {}, std::move(branches));
  run_once_.insert(block.ops.back()->regions.data());
  Memos memos = {{is_known, builder.Integer(is_known->type, 1), true}};
  for (size_t i = 0; i < values.size(); ++i) memos.push_back({kept[i], values[i]});
  for (std::unique_ptr<Op>& op : rest) builder.Insert(std::move(op));
  ReplaceUses(block, invariants.Replacements(values));
  return memos;
}

Memoizer::Memos Memoizer::Within(Block& block, const Variance& variance, bool is_conditional,
                                 int64_t& allowance) {
  if (run_once_.contains(&block)) return {};
  Memos memos;
  if (is_conditional) {
    const Invariants invariants = variance.Choose(block, allowance);
    if (invariants.bytes > 0 && !invariants.is_slight) {
      allowance -= invariants.bytes;
      memos = Remember(block, invariants);
    }
  }
  for (std::unique_ptr<Op>& op : block.ops) {
    if (!variance.Varies(*op) || (op->kind != OpKind::kCase && op->kind != OpKind::kWhile))
      continue;
    const Memos inner = op->kind == OpKind::kCase ? ThroughCase(op, variance, allowance)
                                                  : ThroughLoop(op, variance, true, allowance);
    memos.insert(memos.end(), inner.begin(), inner.end());
  }
  return memos;
}

Memoizer::Memos Memoizer::ThroughCase(std::unique_ptr<Op>& choice, const Variance& variance,
                                      int64_t& allowance) {
  Memos memos;
  Memos among_results;
  for (Block& branch : choice->regions) {
    for (const Memo& memo : Within(branch, variance, true, allowance)) {
      // A guard of hoisted work gives anything when it does not run, and so can give the memo.
      const size_t i = std::ranges::find(branch.results, memo.after) - branch.results.begin();
      const bool is_guarded =
          i < choice->results.size() &&
          std::ranges::all_of(
              choice->regions,
              [&](const Block& other) {
                return &other == &branch || IsResultOf(other.results[i], OpKind::kUninitialized);
              });
      for (Block& other : choice->regions) {
        Value* kept = &other == &branch ? memo.after : memo.before;
        if (is_guarded) other.results[i] = kept;
        if (!is_guarded) other.results.push_back(kept);
      }
      if (is_guarded) among_results.push_back({memo.before, choice->result(static_cast<int>(i))});
      if (!is_guarded) memos.push_back(memo);
    }
  }
  Grow(choice, memos);
  memos.insert(memos.end(), among_results.begin(), among_results.end());
  return memos;
}

Memoizer::Memos Memoizer::ThroughLoop(std::unique_ptr<Op>& loop, const Variance& variance,
                                      bool is_conditional, int64_t& allowance) {
  Block& body = loop->regions[1];
  Memos memos = Within(body, variance, is_conditional, allowance);
  for (Memo& memo : memos) {
    const ir::Type type = memo.before->type;
    loop->regions[0].AddArgument(type);
    replaced_[memo.before] = body.AddArgument(type);
    body.results.push_back(memo.after);
    loop->operands.push_back(memo.before = removed_.AddArgument(type));
  }
  Grow(loop, memos);
  return memos;
}

// The memos are the last results of the op's regions, and become those of the op.
void Memoizer::Grow(std::unique_ptr<Op>& op, Memos& memos) {
  if (memos.empty()) return;
  int result = static_cast<int>(op->results.size());
  removed_.ops.push_back(std::exchange(op, WithMoreResults(*op, replaced_)));
  for (Memo& memo : memos) memo.after = op->result(result++);
}

}  // namespace keel::compile
