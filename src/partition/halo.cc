#include "partition/halo.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/status.h"
#include "partition/selected.h"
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
  int64_t slot = 0;      // The dimension's place in the op's attributes.
  int64_t dilation = 1;  // Of the operand. The others count its holes too.
};

int64_t Dilated(int64_t size, int64_t dilation) {
  return SaturatingAdd(SaturatingMul(size - 1, dilation), 1);
}

// The windows are those of the result's positions, or in a kernel's gradient those of the taps.
std::optional<Window> ConvolutionWindow(const ir::Op& op, int64_t dim) {
  const ir::Ints& spatial = op.Get(ir::attr::kInputSpatialDimensions);
  const int64_t i = std::ranges::find(spatial, dim) - spatial.begin();
  int64_t taps = op.operand_type(1).dims[op.Get(ir::attr::kKernelSpatialDimensions)[i]];
  int64_t positions = op.type().dims[op.Get(ir::attr::kOutputSpatialDimensions)[i]];
  int64_t stride = op.Get(ir::attr::kWindowStrides)[i];
  int64_t gap = op.Get(ir::attr::kRhsDilation)[i];
  if (taps > positions) {
    if (op.Get(ir::attr::kWindowReversal)[i] != 0) return std::nullopt;
    std::swap(taps, positions);
    std::swap(stride, gap);
  }
  return Window{SaturatingMul(op.Get(ir::attr::kPadding)[2 * i], -1),
                stride,
                Dilated(taps, gap),
                positions,
                i,
                op.Get(ir::attr::kLhsDilation)[i]};
}

std::optional<Window> WindowOf(const ir::Op& op, int operand, int64_t d) {
  if (op.kind == OpKind::kConvolution) return ConvolutionWindow(op, d);
  Window window = {.results = op.type().dims[d], .slot = d};
  if (op.kind == OpKind::kSlice) {
    window.start = op.Get(ir::attr::kStartIndices)[d];
    window.stride = op.Get(ir::attr::kStrides)[d];
  } else if (op.kind == OpKind::kPad) {
    window.dilation = op.Get(ir::attr::kInteriorPadding)[d] + 1;
    window.start = SaturatingMul(op.Get(ir::attr::kEdgePaddingLow)[d], -1);
  } else if (op.kind == OpKind::kConcatenate) {
    if (op.operands.size() > kMaxConcatenatedParts) return std::nullopt;
    for (int i = 0; i < operand; ++i) window.start -= op.operand_type(i).dims[d];
  } else if (op.kind == OpKind::kReduceWindow) {
    window.dilation = op.Get(ir::attr::kBaseDilations)[d];
    window.start = SaturatingMul(op.Get(ir::attr::kPadding)[2 * d], -1);
    window.stride = op.Get(ir::attr::kWindowStrides)[d];
    window.extent =
        Dilated(op.Get(ir::attr::kWindowDimensions)[d], op.Get(ir::attr::kWindowDilations)[d]);
  } else if (op.kind != OpKind::kReverse) {
    return std::nullopt;
  }
  return window;
}

struct Halo {
  Shift shift;
  int64_t slot;
  // If all devices meet the holes alike, the op keeps them, and pads what is read by so much.
  int64_t kept_dilation = 1;
  int64_t low = 0;
  int64_t high = 0;
  // Otherwise they are made before the shift.
  int64_t made_dilation = 1;
};

std::optional<Halo> HaloOf(const ir::Op& op, int operand, int64_t dim, int64_t count) {
  const std::optional<Window> window = WindowOf(op, operand, dim);
  if (!window) return std::nullopt;
  const auto [start, stride, extent, results, slot, dilation] = *window;
  const int64_t size = op.operand_type(operand).dims[dim];
  const int64_t shard = SaturatingMul(CeilDiv(size, count), dilation);
  // A window beyond the neighbours, as that of a cumulative sum, makes sharing the work no gain.
  if (results < 1 || extent < 1 || extent - 1 > shard || (size == 0 && dilation > 1) ||
      std::max({SaturatingMul(shard, count), SaturatingMul(results, stride), std::abs(start)}) >
          kMaxPosition) {
    return std::nullopt;
  }
  const int64_t step = CeilDiv(results, count) * stride;
  Shift::Reads reads = {start, step, step - stride + extent,
                        start + ((results - 1) * stride) + extent};
  if (op.kind == OpKind::kReverse) reads = {size - step, -step, step, size};
  if (step % dilation != 0 || reads.length < dilation) {
    std::optional<Shift> shift = Shift::Plan(reads, Dilated(size, dilation), count, shard);
    if (!shift) return std::nullopt;
    return Halo{.shift = *std::move(shift), .slot = slot, .made_dilation = dilation};
  }
  const auto from = [&, gap = dilation](int64_t position) { return -FloorDiv(-position, gap); };
  const int64_t first = from(reads.start);
  const int64_t length = from(reads.start + reads.length) - first;
  std::optional<Shift> shift =
      Shift::Plan({first, reads.step / dilation, length, from(reads.end)}, size, count);
  if (!shift) return std::nullopt;
  const int64_t low = (first * dilation) - reads.start;
  return Halo{*std::move(shift), slot, dilation, low,
              reads.length - low - Dilated(length, dilation)};
}

// The operand now holds exactly the elements that the op reads.
void SetMargins(ir::Op& local, const Halo& halo) {
  if (local.kind == OpKind::kSlice) {
    SetEntry(local, ir::attr::kStartIndices, halo.slot, 0);
    SetEntry(local, ir::attr::kLimitIndices, halo.slot, halo.shift.length());
  } else if (local.kind == OpKind::kPad) {
    SetEntry(local, ir::attr::kEdgePaddingLow, halo.slot, halo.low);
    SetEntry(local, ir::attr::kEdgePaddingHigh, halo.slot, halo.high);
    SetEntry(local, ir::attr::kInteriorPadding, halo.slot, halo.kept_dilation - 1);
  } else if (local.kind == OpKind::kConvolution || local.kind == OpKind::kReduceWindow) {
    SetEntry(local, ir::attr::kPadding, 2 * halo.slot, halo.low);
    SetEntry(local, ir::attr::kPadding, (2 * halo.slot) + 1, halo.high);
    SetEntry(local,
             local.kind == OpKind::kConvolution ? ir::attr::kLhsDilation : ir::attr::kBaseDilations,
             halo.slot, halo.kept_dilation);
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
    Value*& x = local.operands[i];
    // A pad's fill and a reduce_window's initial values follow the tensors that they pad.
    Value* fill = has_fill ? local.operands[inputs + i] : builder.Zeros(x->type.WithDims({}));
    ir::Ints holes(x->type.rank(), 0);
    holes[dim] = halo->made_dilation - 1;
    x = builder.Pad(x, fill, ir::Ints(holes.size(), 0), holes, holes);
    ir::Ints dims = x->type.dims;
    dims[dim] = halo->shift.length();
    x = halo->shift.Apply(builder, x, dim, axes,
                          joins && i > 0 ? local.operands[i - 1] : builder.Broadcast(fill, dims));
    SetMargins(local, *halo);
  }
  if (joins) local.operands.erase(local.operands.begin(), local.operands.end() - 1);
}

}  // namespace

std::optional<double> HaloCost(const ir::Op& op, const ir::FactorRule& rule, int64_t factor,
                               int64_t count) {
  double cost = 0;
  const auto inputs = op.kind == OpKind::kConvolution ? 1 : std::ssize(rule.operands);
  for (int i = 0; i < inputs; ++i) {
    const ir::TensorFactors& dims = rule.operands[i];
    const int64_t dim = std::ranges::find(dims, ir::Ints{factor}) - dims.begin();
    if (dim == std::ssize(dims)) continue;
    if (op.kind == OpKind::kSelectAndScatter) return SelectionCost(op, dim, count);
    const std::optional<Halo> halo = HaloOf(op, i, dim, count);
    if (!halo) return std::nullopt;
    cost += halo->shift.Cost(op.operand_type(i), dim);
  }
  return cost;
}

void ExchangeHalos(ShardBuilder& builder, const ir::Op& op, const Division& division,
                   ir::Op& local) {
  for (int d = 0; !op.operands.empty() && d < op.operand_type(0).rank(); ++d) {
    const Axes axes = division.AxesOf(0, d, ir::Factor::Kind::kMoved);
    if (axes.empty()) continue;
    (op.kind == OpKind::kSelectAndScatter ? FetchWindows : ExchangeAlong)(builder, op, d, axes,
                                                                          local);
  }
}

Value* ReturnHalos(ShardBuilder& builder, const ir::Op& op, const Division& division,
                   Value* result) {
  for (int d = 0; op.kind == OpKind::kSelectAndScatter && d < op.type().rank(); ++d) {
    const Axes axes = division.AxesOf(0, d, ir::Factor::Kind::kMoved);
    if (!axes.empty()) result = ReturnSelected(builder, op, d, axes, result);
  }
  return result;
}

}  // namespace keel::partition
