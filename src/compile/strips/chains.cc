#include "compile/strips/chains.h"

#include <algorithm>
#include <ranges>

#include "ir/editing.h"
#include "ir/op_def.h"
#include "library/matmul/matmul.h"

namespace keel::compile {

using ir::Op;
using ir::Value;

namespace {

// A product widens narrow weights itself.
bool ReadsAsItIs(const Op& op, const Value* operand) {
  if (IsResultOf(operand, ir::OpKind::kTranspose)) operand = operand->op->operands[0];
  return op.kind == ir::OpKind::kDotGeneral && IsResultOf(operand, ir::OpKind::kConvert) &&
         BitWidth(operand->type.element) <= 32 &&
         library::WidensOperand(ir::ElementType::kF32, operand->op->operand_type(0).element);
}

}  // namespace

LargeValues::LargeValues(const ir::Block& block, int64_t least_bytes) : least_bytes_(least_bytes) {
  for (const auto& op : block.ops) {
    const ir::OpDef& def = DefOf(op->kind);
    // An update works in place, and strips would only copy its target.
    if (def.factors != nullptr && !def.updates && op->kind != ir::OpKind::kCustomCall &&
        !Derives(*op))
      Link(*op);
  }
  absl::flat_hash_map<const Op*, size_t> numbers;
  for (const auto& op : block.ops) {
    if (!towards_head_.contains(op.get())) continue;
    const size_t number = numbers.try_emplace(HeadOf(op.get()), chains_.size()).first->second;
    if (number == chains_.size()) chains_.emplace_back();
    chains_[number].push_back(op.get());
  }
  const auto reads_stored = [&](const Op* op) {
    return std::ranges::any_of(op->operands,
                               [&](const Value* operand) { return IsStored(operand); });
  };
  std::erase_if(chains_,
                [&](const Ops& chain) { return std::ranges::none_of(chain, reads_stored); });
}

bool LargeValues::Derives(const Op& op) {
  const ir::OpDef& def = DefOf(op.kind);
  if (!def.is_fusable() || def.cost == ir::Cost::kExpensive) return false;
  // A mask is as large as the floats that it chooses between.
  const ir::Type& type = op.type();
  const bool is_mask = type.element == ir::ElementType::kBool;
  if ((is_mask ? type.WithElement(ir::ElementType::kF32) : type).bytes() < least_bytes_)
    return false;
  bool from_large = false;
  for (const Value* operand : op.operands) {
    if (uses_.contains(operand)) return false;
    from_large |= IsDerived(operand) ? derived_.at(operand) : IsLarge(operand);
  }
  derived_[op.result()] = from_large;
  return true;
}

void LargeValues::Link(const Op& op) {
  const bool is_fusable = DefOf(op.kind).is_fusable();
  const bool reads_memory = !is_fusable && op.kind != ir::OpKind::kReduce;
  for (const Value& result : op.results) {
    if (!IsLarge(&result)) continue;
    HeadOf(&op);
    uses_[&result] = 0;
    if (!is_fusable) stored_.insert(&result);
  }
  for (const Value* operand : op.operands) {
    if (const auto uses = uses_.find(operand); uses != uses_.end()) {
      if (++uses->second > 1 || reads_memory) stored_.insert(operand);
      const Op* head = HeadOf(operand->op);
      const Op* own = HeadOf(&op);
      towards_head_[own] = head;
    } else if (reads_memory && IsDerived(operand) && !derived_.at(operand) &&
               !ReadsAsItIs(op, operand)) {
      HeadOf(&op);
      stored_.insert(operand);
    }
  }
}

const Op* LargeValues::HeadOf(const Op* op) {
  towards_head_.try_emplace(op, op);
  while (towards_head_.at(op) != op)
    op = towards_head_.at(op) = towards_head_.at(towards_head_.at(op));
  return op;
}

Region::Region(const ir::Block& block, const Ops& chain) : members(chain.begin(), chain.end()) {
  // Ops that cannot move keep their order, so one that waits makes the later ones wait.
  Ops later;
  bool holds_back = false;
  size_t left = chain.size();
  for (const auto& op : block.ops) {
    if (left == 0) break;
    if (members.contains(op.get())) {
      --left;
    } else if (later.empty() || !((holds_back && !IsMovable(*op)) ||
                                  std::ranges::any_of(InputsOf(*op), [&](const Value* input) {
                                    return waiting.contains(input->op);
                                  }))) {
      continue;
    }
    holds_back = holds_back || !IsMovable(*op);
    waiting.insert(later.emplace_back(op.get()));
  }
  if (left > 0) return;
  for (Op* op : later | std::views::reverse) {
    if (!members.contains(op)) continue;
    ops.push_back(op);
    for (const Value* input : InputsOf(*op)) {
      if (waiting.contains(input->op)) members.insert(input->op);
    }
  }
  std::ranges::reverse(ops);
  for (const Op* op : ops) waiting.erase(op);

  absl::flat_hash_set<const Value*> seen;
  const auto need = [&](const ir::Values& values) {
    for (Value* value : values) {
      if (Makes(value) && seen.insert(value).second) outputs.push_back(value);
    }
  };
  for (const auto& op : block.ops) {
    if (!members.contains(op.get())) need(InputsOf(*op));
  }
  need(block.results);
}

}  // namespace keel::compile
