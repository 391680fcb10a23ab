#include "compile/lower/element_loop.h"

#include <functional>

#include "base/arithmetic.h"
#include "compile/lower/windows.h"
#include "compile/rewrite/update.h"
#include "ir/builder.h"
#include "ir/expansion.h"
#include "ir/slicing.h"

namespace keel::compile {
namespace {

using ir::Block;
using ir::Builder;
using ir::ElementType;
using ir::Ints;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

// Where one step of the loop finds its term and its total, in flattened tensors.
struct Meeting {
  Value* term;
  Value* total;
  Value* happens = nullptr;  // Always, if null.
};
using MeetingAt = std::function<Meeting(Builder&, Value* step)>;

Value* Offset(Builder& builder, int64_t offset) {
  return builder.Constant(ir::Literal::OfBits({ElementType::kI64, {}}, offset));
}

Value* Flat(Builder& builder, Value* x) { return builder.Reshape(x, {x->type.elements()}); }

Value* ElementAt(Builder& builder, Value* flat, Value* offset) {
  return builder.Reshape(builder.DynamicSlice(flat, {&offset, 1}, {1}), {});
}

Values CombineIf(Builder& builder, Value* happens, const Block& combiner, const Values& arguments) {
  if (happens == nullptr) return builder.Inline(combiner, arguments);
  std::vector<Block> branches(2);
  branches[0].results.assign(arguments.begin(), arguments.begin() + std::ssize(combiner.results));
  branches[1].results = Builder(branches[1]).Inline(combiner, arguments);
  return builder.Add(OpKind::kCase, {builder.Convert(happens, ElementType::kI32)},
                     TypesOf(combiner.results), {}, std::move(branches));
}

Values CombineInLoop(Builder& builder, const Op& op, Values totals, Values terms, int64_t steps,
                     const MeetingAt& meeting_at) {
  const size_t count = op.results.size();
  for (size_t i = 0; i < count; ++i) {
    totals[i] = Flat(builder, builder.Convert(totals[i], op.results[i].type.element));
    terms[i] = Flat(builder, builder.Convert(terms[i], op.results[i].type.element));
  }
  totals.push_back(Offset(builder, 0));
  const std::vector<ir::Type> types = TypesOf(totals);
  std::vector<Block> regions(2);
  for (Block& region : regions) {
    for (const ir::Type& type : types) region.AddArgument(type);
  }
  Builder condition(regions[0]);
  regions[0].results = {condition.Compare(ir::Direction::kLt, ArgumentsOf(regions[0]).back(),
                                          Offset(condition, steps))};

  Builder body(regions[1]);
  body.set_location(op.location);
  Values state = ArgumentsOf(regions[1]);
  const Meeting at = meeting_at(body, state.back());
  Values arguments(2 * count);
  for (size_t i = 0; i < count; ++i) {
    arguments[i] = ElementAt(body, state[i], at.total);
    arguments[count + i] = ElementAt(body, terms[i], at.term);
  }
  const Values combined = CombineIf(body, at.happens, op.regions[0], arguments);
  for (size_t i = 0; i < count; ++i)
    state[i] = body.DynamicUpdateSlice(state[i], body.Reshape(combined[i], {1}), {&at.total, 1});
  state.back() = body.Binary(OpKind::kAdd, state.back(), Offset(body, 1));
  regions[1].results = std::move(state);

  Values results = builder.Add(OpKind::kWhile, std::move(totals), types, {}, std::move(regions));
  results.pop_back();
  for (Value*& result : results) result = builder.Reshape(result, op.type().dims);
  return results;
}

// The offset in a tensor of `dims` of number `index` in a grid of `counts`, `gaps` apart.
Value* OffsetInGrid(Builder& builder, Value* index, const Ints& counts, const Ints& gaps,
                    const Ints& dims) {
  Value* offset = Offset(builder, 0);
  int64_t stride = 1;
  for (auto d = std::ssize(dims) - 1; d >= 0; stride *= dims[d--]) {
    if (counts[d] == 1) continue;
    Value* digit = builder.Binary(OpKind::kRemainder, index, Offset(builder, counts[d]));
    index = builder.Binary(OpKind::kDivide, index, Offset(builder, counts[d]));
    offset =
        builder.Binary(OpKind::kAdd, offset,
                       builder.Binary(OpKind::kMultiply, digit, Offset(builder, gaps[d] * stride)));
  }
  return offset;
}

// A reduce has windows that span its dimensions.
Values ReduceInLoop(Builder& builder, const Op& op) {
  const size_t count = op.results.size();
  const int rank = op.operand_type(0).rank();
  Values terms(op.operands.begin(), op.operands.begin() + count);
  Ints window(rank, 1);
  Ints strides = window;
  Ints dilations = window;
  Ints windows = op.operand_type(0).dims;
  if (op.kind == OpKind::kReduce) {
    for (const int64_t d : op.Get(ir::attr::kDimensions)) std::swap(window[d], windows[d]);
  } else {
    window = op.Get(ir::attr::kWindowDimensions);
    strides = op.Get(ir::attr::kWindowStrides);
    dilations = op.Get(ir::attr::kWindowDilations);
    windows = op.type().dims;
    terms = PaddedInputs(builder, op);
  }
  Values totals;
  for (size_t i = 0; i < count; ++i)
    totals.push_back(builder.Broadcast(op.operands[count + i], op.type().dims));
  const Ints dims = terms[0]->type.dims;
  const int64_t size = SaturatingProduct(window);
  const auto meeting_at = [&](Builder& body, Value* step) -> Meeting {
    Value* total = body.Binary(OpKind::kDivide, step, Offset(body, size));
    return {body.Binary(OpKind::kAdd, OffsetInGrid(body, total, windows, strides, dims),
                        OffsetInGrid(body, step, window, dilations, dims)),
            total};
  };
  return CombineInLoop(builder, op, totals, terms, SaturatingProduct(ir::Join(windows, window)),
                       meeting_at);
}

// For each element of the updates, whether its slice lies within the target.
Value* SlicesFit(Builder& builder, const ir::Slicing& slicing, Value* indices) {
  Ints dims = indices->type.dims;
  if (slicing.vector_dim == std::ssize(dims)) dims.push_back(1);
  Value* starts = builder.Reshape(builder.Convert(indices, ElementType::kI64), dims);
  dims.erase(dims.begin() + slicing.vector_dim);
  Value* fits = builder.Splat({ElementType::kBool, dims}, 1);
  for (int64_t i = 0; i < std::ssize(slicing.start_map); ++i) {
    const int64_t d = slicing.start_map[i];
    Value* start = builder.Reshape(builder.SliceInDim(starts, slicing.vector_dim, i, i + 1), dims);
    const auto holds = [&](ir::Direction direction, int64_t bound) {
      return builder.Compare(direction, start, builder.Broadcast(Offset(builder, bound), dims));
    };
    const int64_t last = slicing.operand->type.dims[d] - slicing.SliceSizes()[d];
    fits = builder.Binary(OpKind::kAnd, fits,
                          builder.Binary(OpKind::kAnd, holds(ir::Direction::kGe, 0),
                                         holds(ir::Direction::kLe, last)));
  }
  return builder.Broadcast(fits, slicing.slices->type.dims, slicing.BatchDims());
}

Values ScatterInLoop(Builder& builder, const Op& op) {
  const auto indices = op.operands.begin() + std::ssize(op.results);
  const ir::Slicing slicing(op);
  Value* offsets = builder.Iota({ElementType::kI64, {op.type().elements()}}, 0);
  Value* targets = Flat(builder, GatherLike(builder, op, builder.Reshape(offsets, op.type().dims)));
  Value* fits = Flat(builder, SlicesFit(builder, slicing, *indices));
  return CombineInLoop(builder, op, {op.operands.begin(), indices},
                       {indices + 1, op.operands.end()}, targets->type.elements(),
                       [&](Builder& body, Value* step) -> Meeting {
                         return {step, ElementAt(body, targets, step), ElementAt(body, fits, step)};
                       });
}

}  // namespace

std::optional<Block> AsElementLoop(const Op& op) {
  const bool scatters = op.kind == OpKind::kScatter;
  if (!scatters && op.kind != OpKind::kReduce && op.kind != OpKind::kReduceWindow)
    return std::nullopt;
  if (IsScalarRegion(op.regions[0]) || op.type().elements() == 0) return std::nullopt;
  if (op.kind == OpKind::kReduce && op.operand_type(0).elements() == 0) return std::nullopt;
  if (op.operands.back()->type.elements() == 0) return std::nullopt;
  Block block;
  Builder builder(block);
  builder.set_location(op.location);
  block.results = scatters ? ScatterInLoop(builder, op) : ReduceInLoop(builder, op);
  return block;
}

}  // namespace keel::compile
