#include "compile/hoist/small_products.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/arithmetic.h"
#include "ir/contraction_dims.h"

namespace keel::compile {
namespace {

constexpr int64_t kLeastRows = 8;
// With more terms, the sum across lanes is a small part of the work.
constexpr int64_t kMostTerms = 128;

// Of the operand that gives the result its last dimension.
bool GainsFromTransposing(const ir::Op& dot, int operand) {
  const ir::Type& type = dot.operand_type(operand);
  const ir::DotSide side(dot, operand);
  return type.rank() == 2 && side.batch.empty() && side.contracting == ir::Ints{1} &&
         type.dims[0] >= kLeastRows && type.dims[1] <= kMostTerms;
}

}  // namespace

void TransposeSmallMatrices(ir::Op& loop, ir::Builder& before, int64_t& allowance) {
  ir::Block& body = loop.regions[1];
  absl::flat_hash_set<const ir::Value*> inside;
  for (const auto& argument : body.arguments) inside.insert(argument.get());
  absl::flat_hash_map<const ir::Value*, ir::Value*> copies;
  for (const auto& op : body.ops) {
    for (const ir::Value& result : op->results) inside.insert(&result);
    if (op->kind != ir::OpKind::kDotGeneral) continue;
    const ir::Ints free = ir::Pick(op->operand_type(1).dims, ir::DotSide(*op, 1).free);
    const int operand = SaturatingProduct(free) > 1 ? 1 : 0;
    ir::Value*& matrix = op->operands[operand];
    if (inside.contains(matrix) || !GainsFromTransposing(*op, operand)) continue;
    ir::Value*& copy = copies[matrix];
    if (copy == nullptr) {
      if (matrix->type.bytes() > allowance) continue;
      allowance -= matrix->type.bytes();
      copy = before.Transpose(matrix, {1, 0});
    }
    matrix = copy;
    op->Set(
        operand == 0 ? ir::attr::kLhsContractingDimensions : ir::attr::kRhsContractingDimensions,
        ir::Ints{0});
  }
}

}  // namespace keel::compile
