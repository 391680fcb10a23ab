#include "compile/lower/cumulative.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "compile/rewrite/combiner.h"

namespace keel::compile {
namespace {

using ir::Builder;
using ir::Ints;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

// With fewer windows than this, reducing each by itself is as fast.
constexpr int64_t kFewWindows = 8;
constexpr int64_t kScanBlock = 32;

struct Scan {
  int64_t dim = 0;
  bool reverse = false;
};

// Pads each input along the scan's dimension, before its first element and after its last.
Values PadLines(Builder& builder, Values inputs, ir::ValueSpan fill, Scan scan, int64_t before,
                int64_t after) {
  Ints low(inputs[0]->type.rank(), 0);
  Ints high = low;
  low[scan.dim] = scan.reverse ? after : before;
  high[scan.dim] = scan.reverse ? before : after;
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = builder.Pad(inputs[i], fill[i], low, high);
  return inputs;
}

Values AddWithCombiner(Builder& builder, OpKind kind, Values operands, ir::ValueSpan initial,
                       const Ints& dims, const ir::Block& combiner, ir::Attributes attributes) {
  std::vector<ir::Type> types;
  for (const Value* input : operands) types.push_back(input->type.WithDims(dims));
  operands.insert(operands.end(), initial.begin(), initial.end());
  std::vector<ir::Block> regions;
  regions.push_back(Clone(combiner));
  return builder.Add(kind, std::move(operands), types, std::move(attributes), std::move(regions));
}

Values InOnePass(Builder& builder, const Values& inputs, ir::ValueSpan initial,
                 const ir::Block& combiner, Scan scan) {
  return AddWithCombiner(
      builder, OpKind::kCumulative, inputs, initial, inputs[0]->type.dims, combiner,
      {{ir::attr::kDimension, scan.dim}, {ir::attr::kReverse, int64_t{scan.reverse}}});
}

// Each block starts from the running total of the blocks before it, so that the error grows with
// the logarithm of the length.
Values InBlocks(Builder& builder, const Values& inputs, ir::ValueSpan identity,
                const ir::Block& combiner, Scan scan) {
  const int64_t length = inputs[0]->type.dims[scan.dim];
  if (length <= 2 * kScanBlock) return InOnePass(builder, inputs, identity, combiner, scan);
  const int64_t excess = RoundUp(length, kScanBlock) - length;
  Values blocks = PadLines(builder, inputs, identity, scan, 0, excess);
  const Ints padded_dims = blocks[0]->type.dims;
  Ints total_dims = padded_dims;
  total_dims[scan.dim] /= kScanBlock;
  Ints block_dims = total_dims;
  block_dims.insert(block_dims.begin() + scan.dim + 1, kScanBlock);
  for (Value*& x : blocks) x = builder.Reshape(x, block_dims);

  const Values totals = AddWithCombiner(builder, OpKind::kReduce, blocks, identity, total_dims,
                                        combiner, {{ir::attr::kDimensions, Ints{scan.dim + 1}}});
  const Values starts =
      InBlocks(builder, PadLines(builder, totals, identity, scan, 1, -1), identity, combiner, scan);
  Values results = InOnePass(builder, blocks, starts, combiner, {scan.dim + 1, scan.reverse});
  for (Value*& x : results) x = builder.Reshape(x, padded_dims);
  return PadLines(builder, results, identity, scan, 0, -excess);
}

// The windows along one dimension, as seen from the end that all of them reach.
struct Prefixes {
  Scan scan;
  int64_t first_length = 0;  // Without the padding at that end. Below 1, a window is all padding.
  int64_t count = 0;
};

std::optional<Prefixes> FindPrefixes(const Op& op, int64_t dim) {
  const int64_t window = op.Get(ir::attr::kWindowDimensions)[dim];
  const int64_t count = op.type().dims[dim];
  if (count < std::min(window, kFewWindows)) return std::nullopt;
  for (const bool reverse : {false, true}) {
    const int64_t padding = op.Get(ir::attr::kPadding)[(2 * dim) + (reverse ? 1 : 0)];
    if (padding >= count - 1) return Prefixes{{dim, reverse}, window - padding, count};
  }
  return std::nullopt;
}

Values Accumulate(Builder& builder, Values values, ir::ValueSpan identity,
                  const ir::Block& combiner, const Prefixes& prefixes) {
  const auto [scan, first_length, count] = prefixes;
  const int64_t length = values[0]->type.dims[scan.dim];
  const int64_t empty = std::max<int64_t>(1 - first_length, 0);
  values = PadLines(builder, values, identity, scan, empty, first_length + count - 1 - length);
  // The kernel itself keeps sums and products accurate.
  values = SimpleCombiner(combiner) || !MayRound(combiner) || !SeemsAssociative(combiner)
               ? InOnePass(builder, values, identity, combiner, scan)
               : InBlocks(builder, values, identity, combiner, scan);
  return PadLines(builder, values, identity, scan, count - values[0]->type.dims[scan.dim], 0);
}

// Each window holds the initial value once, and again for each element of padding.
Replacement WithAnyInitialValue(Builder& builder, const Op& op, OpKind kind,
                                const Prefixes& prefixes) {
  const auto [scan, first_length, count] = prefixes;
  const std::optional<ir::Literal> identity = Identity(kind, op.type().element);
  const int64_t window = op.Get(ir::attr::kWindowDimensions)[scan.dim];
  if (!identity || first_length != 1 || count != window || op.type() != op.operand_type(0))
    return std::nullopt;
  const Values start = {builder.Constant(*identity)};
  const Values elements = InOnePass(builder, {op.operands[0]}, start, op.regions[0], scan);
  const Values padding = InOnePass(builder, {builder.Broadcast(op.operands[1], {count})}, start,
                                   op.regions[0], {0, !scan.reverse});
  return Values{
      builder.Binary(kind, elements[0], builder.Broadcast(padding[0], op.type().dims, {scan.dim}))};
}

}  // namespace

Replacement AsCumulative(Builder& builder, const Op& op) {
  const Ints ones(op.type().rank(), 1);
  for (const auto name :
       {ir::attr::kWindowStrides, ir::attr::kBaseDilations, ir::attr::kWindowDilations}) {
    if (op.Get(name) != ones) return std::nullopt;
  }
  std::vector<Prefixes> all;
  for (int64_t dim = 0; dim < op.type().rank(); ++dim) {
    const Ints& padding = op.Get(ir::attr::kPadding);
    if (op.Get(ir::attr::kWindowDimensions)[dim] == 1 && padding[2 * dim] == 0 &&
        padding[(2 * dim) + 1] == 0) {
      continue;
    }
    const std::optional<Prefixes> prefixes = FindPrefixes(op, dim);
    if (!prefixes) return std::nullopt;
    all.push_back(*prefixes);
  }
  if (all.empty()) return std::nullopt;

  const ir::Block& combiner = op.regions[0];
  const ir::ValueSpan initial = ir::ValueSpan(op.operands).last(op.results.size());
  const std::optional<OpKind> kind = SimpleCombiner(combiner);
  if (kind && !StartsFromIdentity(op))
    return all.size() == 1 ? WithAnyInitialValue(builder, op, *kind, all[0]) : std::nullopt;
  // One pass forwards applies the combiner in the very order of each window.
  const bool regroups = all.size() > 1 || all[0].scan.reverse;
  if (!kind && (!SeemsIdentity(combiner, initial) || (regroups && !SeemsAssociative(combiner))))
    return std::nullopt;
  // The last dimension first, which keeps the elements of a window in their order.
  Values values(op.operands.begin(), op.operands.begin() + std::ssize(op.results));
  for (auto prefixes = all.rbegin(); prefixes != all.rend(); ++prefixes)
    values = Accumulate(builder, values, initial, combiner, *prefixes);
  return values;
}

}  // namespace keel::compile
