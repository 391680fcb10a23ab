#include "partition/halo.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "partition/reshard.h"
#include "partition/shift.h"

namespace keel::partition {
namespace {

using ir::OpKind;
using ir::Value;

// Keeps the arithmetic on positions far from overflow.
constexpr int64_t kMaxPosition = int64_t{1} << 48;
// Each costs every device a pass over its shard of the result.
constexpr size_t kMaxConcatenatedParts = 16;

// Element i of the result reads `extent` elements of the operand from `start + i * stride`.
struct Window {
  int64_t start = 0;
  int64_t stride = 1;
  int64_t extent = 1;
  int64_t results = 0;
  int64_t slot = 0;  // The dimension's place in the op's attributes.
};

int64_t Dilated(int64_t size, int64_t dilation) {
  return SaturatingAdd(SaturatingMul(size - 1, dilation), 1);
}

std::optional<Window> ConvolutionWindow(const ir::Op& op, int64_t dim) {
  const ir::Ints& spatial = op.Get(ir::attr::kInputSpatialDimensions);
  const int64_t i = std::ranges::find(spatial, dim) - spatial.begin();
  if (op.Get(ir::attr::kLhsDilation)[i] != 1) return std::nullopt;
  const int64_t taps = op.operand_type(1).dims[op.Get(ir::attr::kKernelSpatialDimensions)[i]];
  return Window{SaturatingMul(op.Get(ir::attr::kPadding)[2 * i], -1), op.Get(ir::attr::kWindowStrides)[i],
                Dilated(taps, op.Get(ir::attr::kRhsDilation)[i]),
                op.type().dims[op.Get(ir::attr::kOutputSpatialDimensions)[i]], i};
}

std::optional<Window> WindowOf(const ir::Op& op, int operand, int64_t d) {
  if (op.kind == OpKind::kConvolution) return ConvolutionWindow(op, d);
  Window window = {.results = op.type().dims[d], .slot = d};
  if (op.kind == OpKind::kSlice) {
    window.start = op.Get(ir::attr::kStartIndices)[d];
    window.stride = op.Get(ir::attr::kStrides)[d];
  } else if (op.kind == OpKind::kPad) {
    if (op.Get(ir::attr::kInteriorPadding)[d] != 0) return std::nullopt;
    window.start = SaturatingMul(op.Get(ir::attr::kEdgePaddingLow)[d], -1);
  } else if (op.kind == OpKind::kConcatenate) {
    if (op.operands.size() > kMaxConcatenatedParts) return std::nullopt;
    for (int i = 0; i < operand; ++i) window.start -= op.operand_type(i).dims[d];
  } else if (op.kind == OpKind::kReduceWindow) {
    if (op.Get(ir::attr::kBaseDilations)[d] != 1) return std::nullopt;
    window.start = SaturatingMul(op.Get(ir::attr::kPadding)[2 * d], -1);
    window.stride = op.Get(ir::attr::kWindowStrides)[d];
    window.extent = Dilated(op.Get(ir::attr::kWindowDimensions)[d], op.Get(ir::attr::kWindowDilations)[d]);
  } else if (op.kind != OpKind::kReverse) {
    return std::nullopt;
  }
  return window;
}

struct Halo {
  Shift shift;
  int64_t length;
  int64_t slot;
};

std::optional<Halo> HaloOf(const ir::Op& op, int operand, int64_t dim, int64_t count) {
  const std::optional<Window> window = WindowOf(op, operand, dim);
  if (!window) return std::nullopt;
  const auto [start, stride, extent, results, slot] = *window;
  const int64_t size = op.operand_type(operand).dims[dim];
  // A window beyond the neighbours, as that of a cumulative sum, makes sharing the work no gain.
  if (results < 1 || extent < 1 || extent - 1 > CeilDiv(size, count) ||
      std::max({size, SaturatingMul(results, stride), std::abs(start)}) > kMaxPosition) {
    return std::nullopt;
  }
  const int64_t step = CeilDiv(results, count) * stride;
  Shift::Reads reads = {start, step, step - stride + extent,
                        start + ((results - 1) * stride) + extent};
  if (op.kind == OpKind::kReverse) reads = {size - step, -step, step, size};
  std::optional<Shift> shift = Shift::Plan(reads, size, count);
  if (!shift) return std::nullopt;
  return Halo{*std::move(shift), reads.length, slot};
}

// The operand now holds exactly what the op reads.
void RemoveMargins(ir::Op& local, const Halo& halo) {
  if (local.kind == OpKind::kSlice) {
    SetEntry(local, ir::attr::kStartIndices, halo.slot, 0);
    SetEntry(local, ir::attr::kLimitIndices, halo.slot, halo.length);
  } else if (local.kind == OpKind::kPad) {
    SetEntry(local, ir::attr::kEdgePaddingLow, halo.slot, 0);
    SetEntry(local, ir::attr::kEdgePaddingHigh, halo.slot, 0);
  } else if (local.kind == OpKind::kConvolution || local.kind == OpKind::kReduceWindow) {
    SetEntry(local, ir::attr::kPadding, 2 * halo.slot, 0);
    SetEntry(local, ir::attr::kPadding, (2 * halo.slot) + 1, 0);
  }
}

void ExchangeAlong(ShardBuilder& builder, const ir::Op& op, int dim, const Axes& axes,
                   ir::Op& local) {
  const bool joins = op.kind == OpKind::kConcatenate;
  const bool has_fill = op.kind == OpKind::kPad || op.kind == OpKind::kReduceWindow;
  const int inputs = static_cast<int>(joins ? op.operands.size() : op.results.size());
  for (int i = 0; i < inputs; ++i) {
    const std::optional<Halo> halo = HaloOf(op, i, dim, Count(axes));
    KEEL_CHECK(halo.has_value());
    ir::Type type = local.operand_type(i);
    type.dims[dim] = halo->length;
    // A pad's fill and a reduce_window's initial values follow the tensors that they pad.
    Value* background = has_fill         ? builder.Broadcast(local.operands[inputs + i], type.dims)
                        : joins && i > 0 ? local.operands[i - 1]
                                         : builder.Zeros(type);
    local.operands[i] = halo->shift.Apply(builder, local.operands[i], dim, axes, background);
    RemoveMargins(local, *halo);
  }
  if (joins) local.operands.erase(local.operands.begin(), local.operands.end() - 1);
}

}  // namespace

std::optional<double> HaloCost(const ir::Op& op, const ir::FactorRule& rule, int64_t factor,
                               int64_t count) {
  double cost = 0;
  for (int i = 0; i < std::ssize(rule.operands); ++i) {
    const ir::TensorFactors& dims = rule.operands[i];
    const int64_t dim = std::ranges::find(dims, ir::Ints{factor}) - dims.begin();
    if (dim == std::ssize(dims)) continue;
    const std::optional<Halo> halo = HaloOf(op, i, dim, count);
    if (!halo) return std::nullopt;
    ir::Type received = op.operand_type(i);
    received.dims[dim] = halo->shift.received();
    cost += (static_cast<double>(halo->shift.permutes()) * kMeetingBytes) +
            static_cast<double>(received.bytes());
  }
  return cost;
}

void ExchangeHalos(ShardBuilder& builder, const ir::Op& op, const Division& division,
                   ir::Op& local) {
  for (int d = 0; !op.operands.empty() && d < op.operand_type(0).rank(); ++d) {
    const Axes axes = division.AxesOf(0, d, ir::Factor::Kind::kMoved);
    if (!axes.empty()) ExchangeAlong(builder, op, d, axes, local);
  }
}

}  // namespace keel::partition
