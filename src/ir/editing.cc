#include "ir/editing.h"

#include <utility>

namespace keel::ir {
namespace {

void Keep(Values& values, const std::vector<bool>& keep) {
  size_t kept = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (keep[i]) values[kept++] = values[i];
  }
  values.resize(kept);
}

// Takes over the regions of `op`, and has the results that they give.
std::unique_ptr<Op> Successor(Op& op) {
  auto next = std::make_unique<Op>(op.kind, op.operands, TypesOf(op.regions.back().results));
  next->regions = std::exchange(op.regions, {});
  next->location = op.location;
  return next;
}

}  // namespace

Values InputsOf(const Op& op) {
  if (op.regions.empty()) return op.operands;
  Values inputs = Captures(op);
  inputs.insert(inputs.begin(), op.operands.begin(), op.operands.end());
  return inputs;
}

void ReplaceUses(Block& block, const ValueMap& map) {
  if (map.empty()) return;
  for (const auto& op : block.ops) {
    op->operands = Remap(op->operands, map);
    for (Block& region : op->regions) ReplaceUses(region, map);
  }
  block.results = Remap(block.results, map);
}

std::unique_ptr<Op> WithFewerResults(Op& op, const std::vector<bool>& keep, ValueMap& map) {
  const bool is_loop = op.kind == OpKind::kWhile;
  if (is_loop) Keep(op.operands, keep);
  Block dropped;
  for (Block& region : op.regions) {
    if (!is_loop || &region == &op.regions.back()) Keep(region.results, keep);
    for (auto& argument : std::exchange(region.arguments, {})) {
      auto& arguments = keep[argument->index] ? region.arguments : dropped.arguments;
      argument->index = static_cast<int>(arguments.size());
      arguments.push_back(std::move(argument));
    }
  }
  std::unique_ptr<Op> fewer = Successor(op);
  op.regions.push_back(std::move(dropped));
  int kept = 0;
  for (const Value& result : op.results) {
    if (keep[result.index]) map[&result] = fewer->result(kept++);
  }
  return fewer;
}

std::unique_ptr<Op> WithMoreResults(Op& op, ValueMap& map) {
  std::unique_ptr<Op> more = Successor(op);
  for (const Value& result : op.results) map[&result] = more->result(result.index);
  return more;
}

}  // namespace keel::ir
