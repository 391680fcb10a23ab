#include "compile/fuse/updates.h"

#include <set>

#include "absl/container/flat_hash_map.h"
#include "ir/editing.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using ir::OpKind;
using ir::Value;

// Takes ops in their old order as they become ready, but passes over an update while its target
// has readers to come and anything else can be taken.
class Reordering {
 public:
  explicit Reordering(const ir::Block& block) : ops_(block.ops.size()) {
    absl::flat_hash_map<const ir::Op*, int> numbers;
    int last_effect = -1;
    for (int i = 0; i < std::ssize(ops_); ++i) {
      const ir::Op& op = *block.ops[i];
      numbers[&op] = i;
      for (const Value* input : InputsOf(op)) {
        if (const auto found = numbers.find(input->op); found != numbers.end())
          Depend(i, found->second);
        ops_[i].reads.push_back(Underlying(input));
        ++targets_[Underlying(input)].readers;
      }
      for (const auto& [result, operand] : UpdatedOperands(op)) {
        if (AsConstant(op.operands[operand]) != nullptr) continue;
        ops_[i].overwrites.push_back(Underlying(op.operands[operand]));
      }
      if (HasSideEffect(op) && last_effect >= 0) Depend(i, last_effect);
      if (HasSideEffect(op)) last_effect = i;
      if (ops_[i].waits_for == 0) ready_.insert(i);
    }
  }

  std::vector<int> Order() {
    std::vector<int> order;
    while (order.size() < ops_.size()) {
      const bool forced = ready_.empty();
      std::set<int>& source = forced ? postponed_ : ready_;
      const int next = source.extract(source.begin()).value();
      if (!forced && Postpone(next)) continue;
      order.push_back(next);
      Take(next);
    }
    return order;
  }

 private:
  struct Entry {
    std::vector<int> users;
    std::vector<const Value*> reads;
    std::vector<const Value*> overwrites;
    int waits_for = 0;
  };

  struct Target {
    int readers = 0;
    int postponed = -1;
  };

  void Depend(int user, int on) {
    ops_[on].users.push_back(user);
    ++ops_[user].waits_for;
  }

  bool Postpone(int op) {
    for (const Value* value : ops_[op].overwrites) {
      Target& target = targets_[value];
      // Of two updates of one tensor, one must copy whatever the order.
      if (target.readers == 1 || target.postponed >= 0) continue;
      target.postponed = op;
      postponed_.insert(op);
      return true;
    }
    return false;
  }

  void Take(int op) {
    for (const Value* value : ops_[op].reads) {
      Target& target = targets_[value];
      if (--target.readers == 1 && postponed_.erase(target.postponed) != 0)
        ready_.insert(target.postponed);
    }
    for (const int user : ops_[op].users) {
      if (--ops_[user].waits_for == 0) ready_.insert(user);
    }
  }

  std::vector<Entry> ops_;
  absl::flat_hash_map<const Value*, Target> targets_;
  std::set<int> ready_;
  std::set<int> postponed_;
};

}  // namespace

std::vector<std::pair<int, int>> UpdatedOperands(const ir::Op& op) {
  std::vector<std::pair<int, int>> pairs;
  if (op.kind == OpKind::kDynamicUpdateSlice || op.kind == OpKind::kScatter) {
    for (const Value& result : op.results) pairs.emplace_back(result.index, result.index);
  } else if (op.kind == OpKind::kScatterToSelected) {
    pairs.emplace_back(0, 2);
  } else if (op.kind == OpKind::kCustomCall) {
    for (const ir::Ints& alias : op.Get(ir::attr::kOutputOperandAliases))
      pairs.emplace_back(alias[0], alias[1]);
  }
  return pairs;
}

void ReadBeforeUpdating(ir::Block& block) {
  bool updates = false;
  for (const auto& op : block.ops) {
    updates = updates || !UpdatedOperands(*op).empty();
    for (ir::Block& region : op->regions) ReadBeforeUpdating(region);
  }
  if (!updates) return;
  std::vector<std::unique_ptr<ir::Op>> reordered;
  for (const int i : Reordering(block).Order()) reordered.push_back(std::move(block.ops[i]));
  block.ops = std::move(reordered);
}

}  // namespace keel::compile
