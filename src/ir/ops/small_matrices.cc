// LAPACK's potrf, getrf and trsm on a batch of small real matrices, [batch, rows, columns].

#include <array>

#include "ir/ops/parts.h"

namespace keel::ir {
namespace {

absl::Status CheckSquares(const Type& a) {
  KEEL_REQUIRE(a.rank() == 3 && a.dims[1] == a.dims[2], a.ToString(), " holds no square matrices");
  return CheckClass(a, kFloats);
}

absl::Status CheckFactorization(const Op& op) {
  const Type& a = op.operand_type(0);
  KEEL_RETURN_IF_ERROR(CheckSquares(a));
  std::vector<Type> types = {a, {ElementType::kI32, {a.dims[0]}}};
  if (op.kind == OpKind::kSmallLu)
    types.insert(types.begin() + 1, {ElementType::kI32, {a.dims[0], a.dims[1]}});
  return CheckTypes("the results", ResultTypes(op), types);
}

absl::Status CheckSolve(const Op& op) {
  const Type& a = op.operand_type(0);
  const Type& b = op.operand_type(1);
  KEEL_RETURN_IF_ERROR(CheckSquares(a));
  KEEL_REQUIRE(b.rank() == 3 && b.element == a.element && b.dims[0] == a.dims[0] &&
                   b.dims[op.Get(attr::kLeftSide) != 0 ? 1 : 2] == a.dims[1],
               b.ToString(), " does not fit ", a.ToString());
  return CheckType("the result", op.type(), b);
}

constexpr auto kSolveAttributes = std::to_array<AttributeSpec>(
    {attr::kLeftSide, attr::kLower, attr::kTransposeA, attr::kUnitDiagonal});

constexpr OpDef OnMatrices(OpKind kind, const char* name, int operands, int results,
                           decltype(OpDef::check) check,
                           std::span<const AttributeSpec> attributes = {}) {
  return {.kind = kind,
          .name = name,
          .operands = operands,
          .results = results,
          .attributes = attributes,
          .check = check,
          .takes_any_arrangement = true,
          .is_own = true};
}

constexpr auto kSmallMatrixOps = std::to_array<OpDef>({
    // The lower factor, and LAPACK's status.
    OnMatrices(OpKind::kSmallCholesky, "small_cholesky", 1, 2, CheckFactorization),
    // Both factors, the pivots counted from 1, and the status.
    OnMatrices(OpKind::kSmallLu, "small_lu", 1, 3, CheckFactorization),
    OnMatrices(OpKind::kSmallSolve, "small_solve", 2, 1, CheckSolve, kSolveAttributes),
});

}  // namespace

std::span<const OpDef> SmallMatrixOps() { return kSmallMatrixOps; }

}  // namespace keel::ir
