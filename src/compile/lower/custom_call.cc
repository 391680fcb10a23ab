// A handler may want its tensors in another order than row-major. The lowered op keeps the
// dimensions that the handler sees, over bytes that are in its order.

#include <algorithm>
#include <array>

#include "compile/lower/lowerings.h"

namespace keel::compile {
namespace {

ir::Ints MajorToMinor(const ir::IntRows& layouts, size_t i, const ir::Type& type) {
  if (layouts.empty()) return ir::Sequence(type.rank());
  return {layouts[i].rbegin(), layouts[i].rend()};
}

// LAPACK's iterations need not end on a matrix with an infinity or a NaN. These routines take the
// matrices first and return a status for each last, by which JAX fills the results with NaN.
bool Iterates(const ir::Op& op) {
  constexpr auto kRoutines =
      std::to_array<std::string_view>({"gees_ffi", "geev_ffi", "gesdd_ffi", "gesvd_ffi"});
  const std::string_view target = op.Get(ir::attr::kCallTargetName);
  if (!target.starts_with("lapack_") || op.operands.empty() || op.results.empty()) return false;
  const ir::Type& matrices = op.operand_type(0);
  if (matrices.rank() < 2 || !IsFloat(PartType(matrices.element))) return false;
  const ir::Type status = {ir::ElementType::kI32, {matrices.dims.begin(), matrices.dims.end() - 2}};
  return op.results.back().type == status &&
         std::ranges::any_of(kRoutines, [&](auto name) { return target.ends_with(name); });
}

// For each matrix.
ir::Value* IsFinite(ir::Builder& builder, ir::Value* matrices) {
  const ir::Type& type = matrices->type;
  // Times zero, a number that is not finite is NaN, which alone differs from itself.
  ir::Value* zeros = builder.Binary(ir::OpKind::kMultiply, matrices, builder.Splat(type, 0));
  return builder.Reduce(builder.Compare(ir::Direction::kEq, zeros, zeros),
                        builder.Splat({ir::ElementType::kBool, {}}, 1),
                        {type.rank() - 2, type.rank() - 1},
                        Combiner(ir::OpKind::kAnd, ir::ElementType::kBool));
}

ir::Value* WhereMatrix(ir::Builder& builder, ir::Value* holds, ir::Value* x, double otherwise) {
  return builder.Select(builder.Broadcast(holds, x->type.dims, ir::Sequence(holds->type.rank())), x,
                        builder.Splat(x->type, otherwise));
}

}  // namespace

Replacement LowerCustomCall(ir::Builder& builder, const ir::Op& op) {
  ir::Values operands = op.operands;
  ir::Value* is_finite = Iterates(op) ? IsFinite(builder, operands[0]) : nullptr;
  if (is_finite != nullptr) operands[0] = WhereMatrix(builder, is_finite, operands[0], 0);
  for (size_t i = 0; i < operands.size(); ++i) {
    const ir::Type& type = op.operands[i]->type;
    const ir::Ints order = MajorToMinor(op.Get(ir::attr::kOperandLayouts), i, type);
    operands[i] = builder.Reshape(builder.Transpose(operands[i], order), type.dims);
  }
  std::unique_ptr<ir::Op> call = CloneOnto(op, std::move(operands), ResultTypes(op));
  call->Set(ir::attr::kOperandLayouts, {});
  call->Set(ir::attr::kResultLayouts, {});
  ir::Values results = builder.Insert(std::move(call));
  for (size_t i = 0; i < results.size(); ++i) {
    const ir::Type& type = op.results[i].type;
    const ir::Ints order = MajorToMinor(op.Get(ir::attr::kResultLayouts), i, type);
    results[i] = builder.Transpose(builder.Reshape(results[i], ir::Pick(type.dims, order)),
                                   ir::InversePermutation(order));
  }
  constexpr int kIllegalArgument = -1;
  if (is_finite != nullptr)
    results.back() = WhereMatrix(builder, is_finite, results.back(), kIllegalArgument);
  return results;
}

}  // namespace keel::compile
