#include "compile/testing/random_indexing.h"

#include <algorithm>

namespace keel::compile {
namespace {

using ir::ElementType;
using ir::Ints;
using ir::OpKind;
using ir::Type;
using ir::Value;
namespace attr = ir::attr;

bool HasPlaces(const Value* x) { return x->type.rank() > 0 && x->type.elements() > 0; }

Ints DrawSizes(Draft& d, const Type& type) {
  Ints sizes;
  for (const int64_t size : type.dims)
    sizes.push_back(d.choose.Among<int64_t>({1, 1, size, std::min<int64_t>(size, 3)}));
  return sizes;
}

ir::Values DrawStarts(Draft& d, const Type& type) {
  ir::Values starts;
  for (const int64_t size : type.dims) starts.push_back(d.Index(size));
  return starts;
}

// What a gather and a scatter have in common.
struct Slices {
  Slices(Draft& d, const Type& array) : sizes(DrawSizes(d, array)) {
    indexed = d.choose.Permutation(array.rank());
    if (array.rank() > 1 && d.choose.OneIn(3)) {
      batched = {indexed.back()};
      sizes[indexed.back()] = 1;
      indexed.pop_back();
    }
    if (d.choose.OneIn(2)) indexed.resize(d.choose.Between(1, std::ssize(indexed)));
    const int64_t most =
        std::max<int64_t>(Draft::kMostElements / array.WithDims(sizes).elements(), 1);
    const int64_t count = batched.empty()
                              ? std::min(d.choose.Among<int64_t>({1, 1, 2, 5, 20}), most)
                              : array.dims[batched[0]];
    type = array.WithDims({count});
    for (const int64_t dim : ir::Complement(array.rank(), batched)) {
      if (sizes[dim] == 1 && !d.choose.OneIn(4)) {
        collapsed.push_back(dim);
      } else {
        window.push_back(type.rank());
        type.dims.push_back(sizes[dim]);
      }
    }
    indices = DrawIndices(d, array, count);
  }

  Value* DrawIndices(Draft& d, const Type& array, int64_t count) const {
    const Type all = {ElementType::kI32, {count, std::ssize(indexed)}};
    if (d.choose.OneIn(4)) return d.AnyConstant(all);
    ir::Values columns;
    for (const int64_t dim : indexed) {
      const Type column = all.WithDims({count, 1});
      columns.push_back(d.choose.OneIn(2) ? d.Broadcast(d.Index(array.dims[dim]), column.dims)
                                          : d.Of(column));
    }
    return d.Concatenate(columns, 1);
  }

  Ints sizes;
  Ints indexed;
  Ints batched;
  Ints collapsed;
  Ints window;
  Type type;
  Value* indices;
};

ir::Block DrawCombiner(Draft& d, ElementType element) {
  if (element != ElementType::kBool && d.choose.OneIn(2))
    return Combiner(
        d.choose.Among({OpKind::kAdd, OpKind::kAdd, OpKind::kMaximum, OpKind::kSubtract}), element);
  ir::Block overwrite;
  overwrite.AddArgument({element, {}});
  overwrite.results = {overwrite.AddArgument({element, {}})};
  return overwrite;
}

Value* DrawUpdates(Draft& d, Value* x, int64_t count) {
  for (; count > 0; --count) x = DrawUpdate(d, x);
  return x;
}

}  // namespace

Value* DrawRead(Draft& d, Value* x) {
  if (!HasPlaces(x)) return x;
  if (d.choose.OneIn(2)) {
    const Ints sizes = DrawSizes(d, x->type);
    return d.DynamicSlice(x, DrawStarts(d, x->type), sizes);
  }
  const Slices slices(d, x->type);
  return d.AddOne(OpKind::kGather, {x, slices.indices}, slices.type,
                  {{attr::kCollapsedSliceDims, slices.collapsed},
                   {attr::kIndexVectorDim, 1},
                   {attr::kOffsetDims, slices.window},
                   {attr::kOperandBatchingDims, slices.batched},
                   {attr::kSliceSizes, slices.sizes},
                   {attr::kStartIndexMap, slices.indexed},
                   {attr::kStartIndicesBatchingDims, Ints(slices.batched.size(), 0)}});
}

Value* DrawUpdate(Draft& d, Value* x) {
  if (!HasPlaces(x)) return d.Of(x->type);
  if (d.choose.OneIn(2)) {
    const ir::Values starts = DrawStarts(d, x->type);
    return d.DynamicUpdateSlice(x, d.Of(x->type.WithDims(DrawSizes(d, x->type))), starts);
  }
  const Slices slices(d, x->type);
  std::vector<ir::Block> regions;
  regions.push_back(DrawCombiner(d, x->type.element));
  return d.Add(OpKind::kScatter, {x, slices.indices, d.Of(slices.type)}, {&x->type, 1},
               {{attr::kIndexVectorDim, 1},
                {attr::kInputBatchingDims, slices.batched},
                {attr::kInsertedWindowDims, slices.collapsed},
                {attr::kScatterDimsToOperandDims, slices.indexed},
                {attr::kScatterIndicesBatchingDims, Ints(slices.batched.size(), 0)},
                {attr::kUpdateWindowDims, slices.window}},
               std::move(regions))[0];
}

Value* DrawGuardedUpdate(Draft& d, Value* x) {
  Value* condition = d.Of({ElementType::kBool, d.choose.OneIn(2) ? Ints() : x->type.dims});
  Value* if_true = DrawUpdates(d, x, d.choose.Among({1, 1, 2, 0}));
  return d.Select(condition, if_true, DrawUpdates(d, x, d.choose.Among({0, 0, 1, 2})));
}

Value* DrawSparseSum(Draft& d, Value* x) {
  if (x->type.element == ElementType::kBool) return x;
  if (d.choose.OneIn(2)) x = DrawUpdate(d, x);
  Value* terms = d.Splat(x->type, 0);
  if (HasPlaces(x) && d.choose.OneIn(4)) {
    const Type part = x->type.WithDims(DrawSizes(d, x->type));
    Ints low;
    Ints high;
    for (int dim = 0; dim < part.rank(); ++dim) {
      low.push_back(d.choose.Between(0, x->type.dims[dim] - part.dims[dim]));
      high.push_back(x->type.dims[dim] - part.dims[dim] - low.back());
    }
    terms = d.Pad(d.Of(part), d.Splat(part.WithDims({}), 0), low, high);
  }
  terms = DrawUpdates(d, terms, d.choose.Among({1, 1, 2, 0}));
  if (d.choose.OneIn(3)) std::swap(x, terms);
  return d.Binary(d.choose.Among({OpKind::kAdd, OpKind::kAdd, OpKind::kSubtract}), x, terms);
}

Value* DrawOneHotWrite(Draft& d, Value* x) {
  if (!HasPlaces(x)) return x;
  const int64_t dim = std::ranges::max_element(x->type.dims) - x->type.dims.begin();
  const Type line = {ElementType::kI32, {x->type.dims[dim]}};
  Value* index = d.Broadcast(d.Index(line.dims[0]), line.dims);
  Value* mask =
      d.Broadcast(d.Compare(ir::Direction::kEq, d.Iota(line, 0), index), x->type.dims, {dim});
  return d.Select(mask, d.Of(x->type), x);
}

}  // namespace keel::compile
