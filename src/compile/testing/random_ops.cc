#include "compile/testing/random_ops.h"

#include <algorithm>
#include <limits>

#include "compile/testing/random_indexing.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Direction;
using ir::ElementType;
using ir::Ints;
using ir::Type;
using ir::Value;
namespace attr = ir::attr;

std::vector<ir::Block> OnlyRegion(ir::Block region) {
  std::vector<ir::Block> regions;
  regions.push_back(std::move(region));
  return regions;
}

// So that floats stay whole numbers.
Value* Bounded(Draft& d, Value* x) {
  if (!IsFloat(x->type.element) || d.choose.OneIn(4)) return x;
  return d.AddOne(kClamp, {d.Splat(x->type, -20), x, d.Splat(x->type, 30)}, x->type);
}

Value* Arithmetic(Draft& d, Value* x) {
  if (x->type.element == ElementType::kBool)
    return d.choose.OneIn(4) ? d.Unary(kNot, x)
                             : d.Binary(d.choose.Among({kAnd, kOr, kXor}), x, d.Of(x->type));
  if (d.choose.OneIn(6)) return d.Unary(d.choose.Among({kNegate, kAbs}), x);
  const bool is_float = IsFloat(x->type.element);
  if (is_float && d.choose.OneIn(10))
    return Bounded(d, d.Binary(kPower, x, d.Splat(x->type, d.choose.Among({0, 1, 2, 3}))));
  const ir::OpKind kind = is_float || d.choose.OneIn(2)
                              ? d.choose.Among({kAdd, kSubtract, kMultiply, kMaximum, kMinimum})
                              : d.choose.Among({kAdd, kMultiply, kAnd, kXor, kDivide, kRemainder});
  Value* y = d.Of(x->type);
  if (d.choose.OneIn(2)) std::swap(x, y);
  return kind == kMultiply ? Bounded(d, d.Binary(kind, x, y)) : d.Binary(kind, x, y);
}

Value* AnyArithmetic(Draft& d) { return Arithmetic(d, d.Any()); }

Value* Comparison(Draft& d) {
  Value* x = d.AnyNumbers();
  const auto direction = static_cast<Direction>(d.choose.Between(0, 5));
  Value* mask = d.Compare(direction, x, d.Of(x->type));
  return d.choose.OneIn(3) ? mask : d.Select(mask, d.Of(x->type), x);
}

Value* Refitted(Draft& d) {
  Value* x = d.Any();
  return d.Fit(x, d.AnyType());
}

Value* Rearranged(Draft& d) {
  Value* x = d.Any(1);
  const int rank = x->type.rank();
  if (d.choose.OneIn(2)) return d.Transpose(x, d.choose.Permutation(rank));
  if (d.choose.OneIn(2)) return d.Reverse(x, d.choose.Subset(rank));
  return d.Reshape(x, d.choose.OneIn(2) ? Ints{x->type.elements()}
                                        : ir::Pick(x->type.dims, d.choose.Permutation(rank)));
}

Value* Sliced(Draft& d) {
  Value* x = d.Any(1);
  Ints starts(x->type.rank(), 0);
  Ints limits = x->type.dims;
  Ints strides(x->type.rank(), 1);
  for (const int64_t dim : d.choose.Subset(x->type.rank())) {
    starts[dim] = d.choose.Between(0, limits[dim] - 1);
    limits[dim] = d.choose.OneIn(2) ? std::min(starts[dim] + 1, limits[dim])
                                    : d.choose.Between(starts[dim], limits[dim]);
    strides[dim] = d.choose.Among({1, 1, 2, 3});
  }
  return d.Slice(x, starts, limits, strides);
}

Value* Padded(Draft& d) {
  Value* x = d.Any(1);
  if (x->type.elements() > Draft::kMostElements / 4) return x;
  Ints low(x->type.rank(), 0);
  Ints high = low;
  Ints interior = low;
  for (const int64_t dim : d.choose.Subset(x->type.rank())) {
    low[dim] = d.choose.Between(x->type.dims[dim] > 1 ? -1 : 0, 3);
    high[dim] = d.choose.Between(x->type.dims[dim] > 1 ? -1 : 0, 3);
    interior[dim] = d.choose.Among({0, 0, 0, 1});
  }
  return d.Pad(x, d.Of(x->type.WithDims({})), low, high, interior);
}

Value* Stacked(Draft& d) {
  Value* x = d.Any();
  const int64_t most = std::min<int64_t>(Draft::kMostElements / (x->type.elements() + 1), 5);
  const bool on_new_axis = x->type.rank() == 0 || (x->type.rank() < 4 && d.choose.OneIn(2));
  const int64_t dim = d.choose.Between(0, x->type.rank() - (on_new_axis ? 0 : 1));
  ir::Values parts = {x};
  for (int64_t count = d.choose.Between(0, most); count > 0; --count) {
    Type type = x->type;
    if (!on_new_axis) type.dims[dim] = d.choose.Between(0, type.dims[dim]);
    parts.push_back(d.choose.OneIn(2) ? Arithmetic(d, d.Fit(x, type)) : d.Of(type));
  }
  for (Value*& part : parts) {
    Ints dims = part->type.dims;
    if (on_new_axis) dims.insert(dims.begin() + dim, 1);
    part = d.Reshape(part, dims);
  }
  return d.Concatenate(parts, dim);
}

Value* Rolled(Draft& d, Value* x) {
  if (x->type.rank() == 0) return x;
  const int64_t dim = d.choose.Between(0, x->type.rank() - 1);
  const int64_t seam = d.choose.Between(0, x->type.dims[dim]);
  return d.Concatenate(
      {d.SliceInDim(x, dim, seam, x->type.dims[dim]), d.SliceInDim(x, dim, 0, seam)}, dim);
}

Value* IdentityOf(Draft& d, ir::OpKind kind, ElementType element) {
  const double most = IsFloat(element) ? std::numeric_limits<double>::infinity()
                                       : std::numeric_limits<int32_t>::max();
  if (kind == kAdd) return d.Splat({element, {}}, 0);
  return d.Splat({element, {}}, kind == kMinimum ? most : -most - 1);
}

Value* Reduced(Draft& d) {
  Value* x = d.AnyNumbers(1);
  const ir::OpKind kind = d.choose.Among({kAdd, kAdd, kMaximum, kMinimum});
  Ints dims = d.choose.Subset(x->type.rank());
  if (dims.empty()) dims = {x->type.rank() - 1};
  return Bounded(
      d, d.Reduce(x, IdentityOf(d, kind, x->type.element), dims, Combiner(kind, x->type.element)));
}

Value* ArgExtreme(Draft& d) {
  Value* x = d.AnyNumbers(1);
  const int64_t dim = d.choose.Between(0, x->type.rank() - 1);
  const bool largest = d.choose.OneIn(2);
  const bool first = !d.choose.OneIn(3);
  const Type index = {ElementType::kI32, {}};
  ir::Block region;
  for (const Type& type : {x->type.WithDims({}), index, x->type.WithDims({}), index})
    region.AddArgument(type);
  const ir::Values in = ArgumentsOf(region);
  ir::Builder b(region);
  Value* better = b.Compare(largest ? Direction::kGt : Direction::kLt, in[0], in[2]);
  Value* tie = b.Binary(kAnd, b.Compare(Direction::kEq, in[0], in[2]),
                        b.Compare(first ? Direction::kLt : Direction::kGt, in[1], in[3]));
  region.results = {b.Select(better, in[0], in[2]),
                    b.Select(b.Binary(kOr, better, tie), in[1], in[3])};
  const Type kept =
      x->type.WithDims(ir::Pick(x->type.dims, ir::Complement(x->type.rank(), Ints{dim})));
  const ir::Values results =
      d.Add(kReduce,
            {x, d.Iota(x->type.WithElement(index.element), dim),
             IdentityOf(d, largest ? kMaximum : kMinimum, x->type.element), d.Integer(index, 0)},
            std::vector{kept, kept.WithElement(index.element)}, {{attr::kDimensions, Ints{dim}}},
            OnlyRegion(std::move(region)));
  if (d.choose.OneIn(2)) d.Offer(results[0]);
  return results[1];
}

Value* Windowed(Draft& d) {
  Value* x = d.AnyNumbers(1);
  if (x->type.elements() == 0) return x;
  const Ints ones(x->type.rank(), 1);
  Ints window = ones;
  Ints strides = ones;
  Ints dilations = ones;
  Ints padding(2 * ones.size(), 0);
  Type type = x->type;
  const int64_t dim = d.choose.Between(0, type.rank() - 1);
  if (type.dims[dim] * type.elements() < 4 * Draft::kMostElements && d.choose.OneIn(2)) {
    window[dim] = type.dims[dim];
    padding[(2 * dim) + d.choose.Between(0, 1)] = window[dim] - 1;
  } else {
    window[dim] = d.choose.Between(1, std::min<int64_t>(type.dims[dim], 5));
    strides[dim] = d.choose.Between(1, 3);
    dilations[dim] = type.dims[dim] > 2 * window[dim] ? d.choose.Between(1, 2) : 1;
    padding[2 * dim] = d.choose.Between(0, window[dim] - 1);
    type.dims[dim] =
        ((type.dims[dim] + padding[2 * dim] - ((window[dim] - 1) * dilations[dim]) - 1) /
         strides[dim]) +
        1;
  }
  const ir::OpKind kind = d.choose.Among({kAdd, kMaximum});
  return Bounded(d, d.Add(kReduceWindow, {x, IdentityOf(d, kind, type.element)}, {&type, 1},
                          {{attr::kBaseDilations, ones},
                           {attr::kPadding, padding},
                           {attr::kWindowDilations, dilations},
                           {attr::kWindowDimensions, window},
                           {attr::kWindowStrides, strides}},
                          OnlyRegion(Combiner(kind, type.element)))[0]);
}

Value* Sorted(Draft& d) {
  Value* x = d.AnyNumbers(1);
  ir::Block order;
  Value* a = order.AddArgument(x->type.WithDims({}));
  Value* b = order.AddArgument(a->type);
  order.results = {
      ir::Builder(order).Compare(d.choose.Among({Direction::kLt, Direction::kGt}), a, b)};
  return d.Add(kSort, {x}, {&x->type, 1}, {{attr::kDimension, x->type.rank() - 1}},
               OnlyRegion(std::move(order)))[0];
}

Value* Product(Draft& d) {
  Value* x = d.AnyNumbers(1);
  const Ints order = d.choose.Permutation(x->type.rank());
  const Ints summed = {order[0]};
  const Ints batch = order.size() > 1 && d.choose.OneIn(3) ? Ints{order[1]} : Ints();
  const Ints kept = ir::Pick(
      x->type.dims, ir::Join(batch, ir::Complement(x->type.rank(), ir::Join(batch, summed))));
  const int64_t room =
      16 * Draft::kMostElements / (x->type.elements() + x->type.WithDims(kept).elements() * 15 + 1);
  const Ints columns = room == 0 || d.choose.OneIn(4)
                           ? Ints()
                           : Ints{d.choose.Between(1, std::min<int64_t>(room, 40))};
  const Ints dims = ir::Join(ir::Pick(x->type.dims, ir::Join(batch, summed)), columns);
  const Ints shuffle = d.choose.Permutation(static_cast<int>(dims.size()));
  const Ints place = ir::InversePermutation(shuffle);
  Value* y = d.Of(x->type.WithDims(ir::Pick(dims, shuffle)));
  Value* product =
      d.AddOne(kDotGeneral, {x, y}, x->type.WithDims(ir::Join(kept, columns)),
               {{attr::kLhsBatchingDimensions, batch},
                {attr::kLhsContractingDimensions, summed},
                {attr::kRhsBatchingDimensions, batch.empty() ? Ints() : Ints{place[0]}},
                {attr::kRhsContractingDimensions, Ints{place[batch.size()]}}});
  return Bounded(d, d.choose.OneIn(3) ? DrawRead(d, product) : product);
}

// The same op again, on the same operands.
Value* Repeated(Draft& d) {
  Value* x = d.Any();
  if (x->op == nullptr) return x;
  ir::ValueMap unchanged;
  Value* again = d.Copy(*x->op, unchanged)[x->index];
  return x->type.element == ElementType::kBool ? again : d.Binary(kAdd, x, again);
}

Value* Read(Draft& d) { return DrawRead(d, d.Any(1)); }
Value* Changed(Draft& d) { return DrawSuccessor(d, d.Any(1)); }

Value* Barred(Draft& d) {
  Value* x = d.Any();
  return d.AddOne(kOptimizationBarrier, {x}, x->type);
}

}  // namespace

Value* DrawValue(Draft& draft) {
  return draft.choose.Among(
      {AnyArithmetic, AnyArithmetic, AnyArithmetic, Comparison, Refitted, Rearranged, Rearranged,
       Sliced,        Sliced,        Padded,        Stacked,    Stacked,  Reduced,    Reduced,
       ArgExtreme,    Windowed,      Sorted,        Product,    Product,  Repeated,   Read,
       Read,          Changed,       Changed,       Changed,    Barred})(draft);
}

Value* DrawSuccessor(Draft& draft, Value* x) {
  return draft.choose.Among({Arithmetic, Rolled, DrawUpdate, DrawUpdate, DrawGuardedUpdate,
                             DrawSparseSum, DrawOneHotWrite})(draft, x);
}

}  // namespace keel::compile
