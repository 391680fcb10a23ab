#include "partition/selected.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "ir/size_limit.h"
#include "partition/shift.h"

namespace keel::partition {
namespace {

struct Shifts {
  Shift operand;
  Shift source;
  Shift result;
  // The part of the local result that is complete.
  int64_t start;
  int64_t length;
};

// A window that does not exist gets a source of zero. Padding could be selected, so there is none:
// JAX pads the operand itself.
std::optional<Shifts> PlanShifts(const ir::Op& op, int64_t dim, int64_t count) {
  const int64_t size = op.type().dims[dim];
  const int64_t sources = op.operand_type(1).dims[dim];
  const int64_t window = op.Get(ir::attr::kWindowDimensions)[dim];
  const int64_t stride = op.Get(ir::attr::kWindowStrides)[dim];
  const ir::Ints& padding = op.Get(ir::attr::kPadding);
  const int64_t shard = CeilDiv(size, count);
  if (padding[2 * dim] != 0 || padding[(2 * dim) + 1] != 0 || sources == 0 ||
      std::max(window - 1, stride) > shard || shard > ir::kMaxTensorBytes ||
      CombinerKind(op.regions[1]) != ir::OpKind::kAdd) {
    return std::nullopt;
  }
  const int64_t own = CeilDiv(CeilDiv(size, stride), count);
  const int64_t before = (window - 1) / stride;
  const int64_t span = ((own + before - 1) * stride) + std::max(window, stride);
  auto operand = Shift::Plan({-before * stride, own * stride, span, size}, size, count);
  auto source = Shift::Plan({-before, own, own + before, sources}, sources, count);
  auto result = Shift::Plan({0, shard, shard, size}, size, count, own * stride);
  if (!operand || !source || !result) return std::nullopt;
  return Shifts{*std::move(operand), *std::move(source), *std::move(result), before * stride,
                own * stride};
}

ir::Value* OverZeros(ShardBuilder& builder, const Shift& shift, ir::Value* x, int dim,
                     const Axes& axes) {
  ir::Type type = x->type;
  type.dims[dim] = shift.length();
  return shift.Apply(builder, x, dim, axes, builder.Zeros(type));
}

}  // namespace

std::optional<double> SelectionCost(const ir::Op& op, int64_t dim, int64_t count) {
  const std::optional<Shifts> shifts = PlanShifts(op, dim, count);
  if (!shifts) return std::nullopt;
  return shifts->operand.Cost(op.type(), dim) + shifts->source.Cost(op.operand_type(1), dim) +
         shifts->result.Cost(op.type(), dim);
}

void FetchWindows(ShardBuilder& builder, const ir::Op& op, int dim, const Axes& axes,
                  ir::Op& local) {
  const std::optional<Shifts> shifts = PlanShifts(op, dim, Count(axes));
  KEEL_CHECK(shifts.has_value());
  local.operands[0] = OverZeros(builder, shifts->operand, local.operands[0], dim, axes);
  local.operands[1] = OverZeros(builder, shifts->source, local.operands[1], dim, axes);
  local.results[0].type.dims[dim] = shifts->operand.length();
}

ir::Value* ReturnSelected(ShardBuilder& builder, const ir::Op& op, int dim, const Axes& axes,
                          ir::Value* result) {
  const std::optional<Shifts> shifts = PlanShifts(op, dim, Count(axes));
  KEEL_CHECK(shifts.has_value());
  result = builder.SliceInDim(result, dim, shifts->start, shifts->start + shifts->length);
  return OverZeros(builder, shifts->result, result, dim, axes);
}

}  // namespace keel::partition
