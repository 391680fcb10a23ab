// jaxlib calls LAPACK once for each matrix of a batch. Small ones go a matrix to a lane instead.

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "compile/lower/lowerings.h"
#include "ir/verifier.h"
#include "library/small/small_matrices.h"

namespace keel::compile {
namespace {

using ir::OpKind;

// LAPACK's options are letters.
int64_t IsOption(const ir::Op& call, std::string_view name, char letter) {
  const ir::Config& config = call.Get(ir::attr::kBackendConfig);
  const auto entry = std::ranges::find(config, name, &ir::ConfigEntry::name);
  const auto* value = entry == config.end() ? nullptr : std::get_if<ir::Literal>(&entry->value);
  return value != nullptr && value->bytes() == std::string_view(&letter, 1);
}

std::optional<OpKind> SmallKind(const ir::Op& call) {
  const ir::ElementType element = call.operand_type(0).element;
  if (element != ir::ElementType::kF32 && element != ir::ElementType::kF64) return std::nullopt;
  const auto is = [&](const char* routine) {
    return call.Get(ir::attr::kCallTargetName) ==
           Cat("lapack_", element == ir::ElementType::kF32 ? "s" : "d", routine, "_ffi");
  };
  if (is("potrf") && IsOption(call, "uplo", 'L') != 0) return OpKind::kSmallCholesky;
  if (is("getrf")) return OpKind::kSmallLu;
  return is("trsm") ? std::optional(OpKind::kSmallSolve) : std::nullopt;
}

bool HasColumnMajorMatrices(const ir::Op& call, int64_t rank) {
  ir::Ints layout = ir::Sequence(rank);
  std::ranges::reverse(layout);
  std::swap(layout[0], layout[1]);
  const ir::IntRows& operands = call.Get(ir::attr::kOperandLayouts);
  const ir::IntRows& results = call.Get(ir::attr::kResultLayouts);
  return std::ranges::count(operands, layout) == std::ssize(call.operands) && !results.empty() &&
         results[0] == layout;
}

}  // namespace

Replacement LowerSmallLapack(ir::Builder& builder, const ir::Op& op) {
  const int rank = op.operands.empty() ? 0 : op.operand_type(0).rank();
  const std::optional<OpKind> kind = rank >= 2 ? SmallKind(op) : std::nullopt;
  if (!kind || !HasColumnMajorMatrices(op, rank)) return std::nullopt;
  const auto flattened = [&](const ir::Type& type) {
    const ir::IntSpan dims = type.dims;
    const size_t batch = std::min<size_t>(rank - 2, dims.size());
    return type.WithDims(
        ir::Join(ir::Ints{SaturatingProduct(dims.first(batch))}, dims.subspan(batch)));
  };
  const ir::Type last = flattened(op.operands.back()->type);
  const int64_t order = op.operand_type(0).dims.back();
  if (order == 0 || last.elements() == 0 ||
      !library::IsSmall(last.dims[0], order, last.dims[1] * last.dims[2] / order)) {
    return std::nullopt;
  }

  ir::Values operands;
  for (ir::Value* x : op.operands) operands.push_back(builder.Reshape(x, flattened(x->type).dims));
  std::vector<ir::Type> types = ResultTypes(op);
  std::ranges::transform(types, types.begin(), flattened);
  auto small = std::make_unique<ir::Op>(*kind, std::move(operands), types);
  small->location = op.location;
  if (kind == OpKind::kSmallSolve) {
    small->attributes = {{ir::attr::kLeftSide, IsOption(op, "side", 'L')},
                         {ir::attr::kLower, IsOption(op, "uplo", 'L')},
                         {ir::attr::kTransposeA, 1 - IsOption(op, "trans_x", 'N')},
                         {ir::attr::kUnitDiagonal, IsOption(op, "diag", 'U')}};
  }
  // Whatever else the call may be is for its handler to judge.
  if (!VerifyOp(*small).ok()) return std::nullopt;
  ir::Values results = builder.Insert(std::move(small));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = builder.Reshape(results[i], op.results[i].type.dims);
  return results;
}

}  // namespace keel::compile
