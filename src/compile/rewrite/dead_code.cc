#include "compile/rewrite/dead_code.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/editing.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using ir::Block;
using ir::Op;
using ir::OpKind;
using ir::Value;

bool IsControlFlow(const Op& op) { return op.kind == OpKind::kWhile || op.kind == OpKind::kCase; }

// Everything is dead until something live needs it, so state that only feeds itself stays dead.
class Collector {
 public:
  void Mark(const Block& program) {
    Survey(program);
    Need(program.results);
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      Follow(value);
    }
  }

  void Sweep(Block& block) {
    for (std::unique_ptr<Op>& op : block.ops) {
      if (!live_ops_.contains(op.get())) {
        op.reset();
        continue;
      }
      if (IsControlFlow(*op)) Shrink(op);
      op->operands = Remap(op->operands, replaced_);
      for (Block& region : op->regions) Sweep(region);
    }
    std::erase(block.ops, nullptr);
    block.results = Remap(block.results, replaced_);
  }

 private:
  // Finds the loop of each argument, and keeps the effects. Returns whether there are any.
  bool Survey(const Block& block) {
    bool has_effects = false;
    for (const auto& op : block.ops) {
      bool is_effect = op->regions.empty() && HasSideEffect(*op);
      for (const Block& region : op->regions) {
        is_effect = Survey(region) || is_effect;
        if (op->kind != OpKind::kWhile) continue;
        for (const auto& argument : region.arguments) loop_of_[argument.get()] = op.get();
      }
      if (is_effect) Keep(*op);
      has_effects = has_effects || is_effect;
    }
    return has_effects;
  }

  void Need(ir::ValueSpan values) { pending_.insert(pending_.end(), values.begin(), values.end()); }

  void Keep(const Op& op) {
    if (!live_ops_.insert(&op).second) return;
    if (op.kind == OpKind::kWhile) return Need(op.regions[0].results);
    Need(op.operands);
    if (op.kind == OpKind::kCase) return;
    for (const Block& region : op.regions) Need(region.results);
  }

  void Follow(const Value* value) {
    const Op* op = value->op;
    if (op == nullptr) {
      const auto loop = loop_of_.find(value);
      if (loop == loop_of_.end()) return;
      op = loop->second;
    }
    Keep(*op);
    const int i = value->index;
    if (!IsControlFlow(*op) || !live_results_.insert(op->result(i)).second) return;
    if (op->kind == OpKind::kWhile)
      return Need(ir::Values{op->operands[i], op->regions[1].results[i]});
    for (const Block& branch : op->regions) pending_.push_back(branch.results[i]);
  }

  void Shrink(std::unique_ptr<Op>& op) {
    std::vector<bool> keep;
    for (const Value& result : op->results) keep.push_back(live_results_.contains(&result));
    if (std::ranges::count(keep, false) == 0) return;
    removed_.push_back(std::exchange(op, WithFewerResults(*op, keep, replaced_)));
  }

  absl::flat_hash_map<const Value*, const Op*> loop_of_;
  std::vector<const Value*> pending_;
  absl::flat_hash_set<const Op*> live_ops_;
  absl::flat_hash_set<const Value*> live_results_;  // Of loops and branches.
  ir::ValueMap replaced_;
  std::vector<std::unique_ptr<Op>> removed_;
};

}  // namespace

void RemoveDeadCode(Block& program) {
  Collector collector;
  collector.Mark(program);
  collector.Sweep(program);
}

}  // namespace keel::compile
