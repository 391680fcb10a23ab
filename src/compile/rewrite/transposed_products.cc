#include "compile/rewrite/transposed_products.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/contraction_dims.h"

namespace keel::compile {
namespace {

bool SwapsSides(const ir::Op& transpose, const ir::Op& dot) {
  const ir::DotSide lhs(dot, 0);
  ir::Ints swapped = ir::Sequence(dot.type().rank());
  const auto first_free = swapped.begin() + std::ssize(lhs.batch);
  std::rotate(first_free, first_free + std::ssize(lhs.free), swapped.end());
  return transpose.Get(ir::attr::kPermutation) == swapped;
}

// The products in this block whose only user is a transpose that swaps their sides.
void Fold(ir::Block& block, const absl::flat_hash_map<const ir::Value*, int>& uses) {
  absl::flat_hash_set<const ir::Op*> products;
  absl::flat_hash_set<const ir::Op*> folded;
  for (const auto& op : block.ops) {
    for (ir::Block& region : op->regions) Fold(region, uses);
    if (op->kind == ir::OpKind::kDotGeneral) products.insert(op.get());
    if (op->kind != ir::OpKind::kTranspose) continue;
    const ir::Op* dot = op->operands[0]->op;
    if (!products.contains(dot) || uses.at(dot->result()) > 1 || !SwapsSides(*op, *dot)) continue;
    op->kind = dot->kind;
    op->operands = {dot->operands[1], dot->operands[0]};
    op->location = dot->location;
    op->attributes = dot->attributes;
    for (const auto& [left, right] :
         {std::pair(ir::attr::kLhsBatchingDimensions, ir::attr::kRhsBatchingDimensions),
          std::pair(ir::attr::kLhsContractingDimensions, ir::attr::kRhsContractingDimensions)}) {
      op->Set(left, dot->Get(right));
      op->Set(right, dot->Get(left));
    }
    folded.insert(dot);
  }
  std::erase_if(block.ops, [&](const auto& op) { return folded.contains(op.get()); });
}

}  // namespace

void FoldTransposedProducts(ir::Block& block) {
  absl::flat_hash_map<const ir::Value*, int> uses;
  const auto count = [&](ir::ValueSpan values) {
    for (const ir::Value* value : values) {
      if (IsResultOf(value, ir::OpKind::kDotGeneral)) ++uses[value];
    }
  };
  count(block.results);
  ForEachOp(block, [&](const ir::Op& op) {
    count(op.operands);
    for (const ir::Block& region : op.regions) count(region.results);
  });
  if (!uses.empty()) Fold(block, uses);
}

}  // namespace keel::compile
