#include "codegen/nest/periods.h"

namespace keel::codegen {

std::optional<int64_t> PeriodOf(const LoopNest& nest, const Access& access, const Loop& loop,
                                int64_t offset) {
  const ir::ExprBuilder& exprs = *nest.exprs;
  const Buffer& buffer = nest.buffers[access.buffer];
  const int64_t unit = access.carriers * ByteWidth(buffer.carrier);
  const int64_t share = CoefficientOf(exprs, access.index, loop);
  // What a pad reads may reach a little past the buffer. Within this, nothing below overflows.
  const auto [least, most] = exprs.bounds(access.index);
  if (share <= 0 || offset % unit != 0 || least < -buffer.length || most > 2 * buffer.length)
    return std::nullopt;
  const int64_t period = share * loop.extent;
  int64_t low = exprs.affine(access.index).constant + (offset / unit);
  int64_t spread = 0;
  for (const auto& [atom, coefficient] : exprs.affine(access.index).terms) {
    const ir::Node& node = exprs.node(atom);
    if (coefficient % period == 0 ||
        (node.primitive == ir::Primitive::kLoop && node.payload == loop.id)) {
      continue;
    }
    const ir::Bounds bounds = exprs.bounds(atom);
    low += coefficient * (coefficient > 0 ? bounds.low : bounds.high);
    spread += std::abs(coefficient) * (bounds.high - bounds.low);
  }
  const int64_t within = low - (FloorDiv(low, period) * period);
  return within + spread < share ? std::optional(period * unit) : std::nullopt;
}

}  // namespace keel::codegen
