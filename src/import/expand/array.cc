#include "import/expand/array.h"

#include <span>
#include <utility>

#include "ir/widening.h"

namespace keel::import::expand {
namespace {

using ir::ElementType;
using ir::OpKind;

// Leaves room for an expansion to round sizes up.
constexpr int64_t kMaxElements = int64_t{1} << 60;

ir::Ints CommonDims(const Arrays& arrays) {
  ir::Ints dims;
  for (const Array& array : arrays) {
    if (dims.empty()) dims = array.dims();
    for (int d = 0; d < array.type().rank(); ++d) {
      if (dims[d] == 1) dims[d] = array.dims()[d];
    }
  }
  return dims;
}

Array Matched(Array x, Array other, const ir::Ints& dims) {
  return (ir::IsComplex(other.element()) ? x.As(other.element()) : x).Stretch(dims);
}

ir::Values ValuesOf(const Arrays& arrays) {
  ir::Values values;
  for (const Array& array : arrays) values.push_back(array.value());
  return values;
}

Arrays ArraysOf(Scope& scope, ir::ValueSpan values) {
  Arrays arrays;
  for (ir::Value* value : values) arrays.push_back(scope.Wrap(value));
  return arrays;
}

}  // namespace

Scope::Scope(Site& site) : site_(site), builder_(&site.builder) {
  const auto check = [](const ir::Type& type) {
    CheckLimit(type.elements(), kMaxElements, "elements in one tensor");
  };
  for (const ir::Value* operand : site.operands) check(operand->type);
  for (const ir::Type& type : site.types) check(type);
}

ir::Builder& Scope::builder() {
  site_.context.Charge(sizeof(ir::Op) + sizeof(ir::NamedAttribute));
  return *builder_;
}

Array Scope::Operand(size_t index) { return Wrap(site_.operands[index]); }

Array Scope::Wrap(ir::Value* value) { return {*this, value}; }

Array Scope::Full(const ir::Type& type, double value) { return Wrap(builder().Splat(type, value)); }

Array Scope::Iota(const ir::Type& type, int64_t dimension) {
  return Wrap(builder().Iota(type, dimension));
}

ir::Block Scope::Region(const Arrays& state, const std::function<Arrays(const Arrays&)>& body) {
  ir::Block block;
  for (const Array& array : state) block.AddArgument(array.type());
  ir::Builder inner(block);
  inner.set_location(site_.location);
  ir::Builder* outer = std::exchange(builder_, &inner);
  block.results = ValuesOf(body(ArraysOf(*this, ir::ArgumentsOf(block))));
  builder_ = outer;
  return block;
}

Arrays Scope::While(const Arrays& state, const std::function<Array(const Arrays&)>& condition,
                    const std::function<Arrays(const Arrays&)>& body) {
  std::vector<ir::Block> regions;
  regions.push_back(Region(state, [&](const Arrays& now) { return Arrays{condition(now)}; }));
  regions.push_back(Region(state, body));
  const ir::Values operands = ValuesOf(state);
  return ArraysOf(*this, builder().Add(OpKind::kWhile, operands, ir::TypesOf(operands), {},
                                       std::move(regions)));
}

Arrays Scope::For(int64_t count, Arrays state,
                  const std::function<Arrays(Array, const Arrays&)>& body) {
  state.push_back(Full({ElementType::kI64, {}}, 0));
  state = While(
      state, [&](const Arrays& now) { return now.back() < now.back().LikeBits(count); },
      [&](const Arrays& now) {
        Arrays next = body(now.back(), now);
        next.push_back(now.back() + now.back().Like(1));
        return next;
      });
  state.pop_back();
  return state;
}

Array Array::Like(double value) const { return scope_->Full({element(), {}}, value); }

Array Array::LikeBits(uint64_t bits) const {
  return scope_->Wrap(scope_->builder().Constant(ir::Literal::OfBits({element(), {}}, bits)));
}

Array Array::As(ElementType element) const {
  return scope_->Wrap(scope_->builder().Convert(value_, element));
}

Array Array::Bitcast(ElementType element) const {
  return scope_->Wrap(scope_->builder().Bitcast(value_, element));
}

Array Array::Widened() const { return As(ir::Widened(element())); }

Array Array::Apply(OpKind kind) const {
  const bool is_real = kind == OpKind::kAbs || kind == OpKind::kReal || kind == OpKind::kImag;
  const ir::Type result = is_real ? type().WithElement(ir::PartType(element())) : type();
  return scope_->Wrap(scope_->builder().AddOne(kind, {value_}, result));
}

Array Array::Real() const { return ir::IsComplex(element()) ? Apply(OpKind::kReal) : *this; }

Array Array::Imaginary() const { return Apply(OpKind::kImag); }

Array Array::Abs() const { return Apply(OpKind::kAbs); }

Array Array::Conjugate() const {
  if (!ir::IsComplex(element())) return *this;
  const ir::Values parts = {Real().value(), (-Imaginary()).value()};
  return scope_->Wrap(scope_->builder().AddOne(OpKind::kComplex, parts, type()));
}

Array Array::Reshape(ir::Ints dims) const {
  return scope_->Wrap(scope_->builder().Reshape(value_, std::move(dims)));
}

Array Array::Stretch(const ir::Ints& dims) const {
  return scope_->Wrap(scope_->builder().Broadcast(value_, dims, ir::Sequence(type().rank())));
}

Array Array::Transposed() const {
  ir::Ints order = ir::Sequence(type().rank());
  std::swap(order[order.size() - 2], order.back());
  return scope_->Wrap(scope_->builder().Transpose(value_, std::move(order)));
}

Array Array::Slice(int64_t dimension, int64_t start, int64_t limit) const {
  return scope_->Wrap(scope_->builder().SliceInDim(value_, dimension, start, limit));
}

ir::Values Array::Corner(int64_t dimension, Array index) const {
  ir::Values starts(type().rank(), index.Like(0).value());
  starts[dimension] = index.value();
  return starts;
}

Array Array::At(int64_t dimension, Array index, int64_t width) const {
  ir::Ints sizes = dims();
  sizes[dimension] = width;
  return scope_->Wrap(scope_->builder().DynamicSlice(value_, Corner(dimension, index), sizes));
}

Array Array::With(int64_t dimension, Array index, Array slice) const {
  return scope_->Wrap(
      scope_->builder().DynamicUpdateSlice(value_, slice.value(), Corner(dimension, index)));
}

Array Array::Reduce(OpKind kind, const ir::Ints& dimensions) const {
  ir::Ints kept = dims();
  for (const int64_t dimension : dimensions) kept[dimension] = 1;
  ir::Value* reduced =
      scope_->builder().Reduce(value_, Like(0).value(), dimensions, ir::Combiner(kind, element()));
  return scope_->Wrap(reduced).Reshape(std::move(kept));
}

Array Array::Sum(const ir::Ints& dimensions) const { return Reduce(OpKind::kAdd, dimensions); }

Array Array::Largest(const ir::Ints& dimensions) const {
  return Reduce(OpKind::kMaximum, dimensions);
}

Array Array::Any(const ir::Ints& dimensions) const { return Reduce(OpKind::kOr, dimensions); }

Array Apply(OpKind kind, Array x, Array y) {
  const ir::Ints dims = CommonDims({x, y});
  const Arrays in = {Matched(x, y, dims), Matched(y, x, dims)};
  return x.scope().Wrap(x.scope().builder().Binary(kind, in[0].value(), in[1].value()));
}

Array Compare(ir::Direction direction, Array x, Array y) {
  const ir::Ints dims = CommonDims({x, y});
  const Arrays in = {Matched(x, y, dims), Matched(y, x, dims)};
  return x.scope().Wrap(x.scope().builder().Compare(direction, in[0].value(), in[1].value()));
}

Array Where(Array condition, Array if_true, Array if_false) {
  const ir::Ints dims = CommonDims({condition, if_true, if_false});
  const Arrays in = {condition.Stretch(dims), Matched(if_true, if_false, dims),
                     Matched(if_false, if_true, dims)};
  Scope& scope = condition.scope();
  return scope.Wrap(scope.builder().Select(in[0].value(), in[1].value(), in[2].value()));
}

Array Concatenate(const Arrays& parts, int64_t dimension) {
  Scope& scope = parts[0].scope();
  return scope.Wrap(scope.builder().Concatenate(ValuesOf(parts), dimension));
}

Array MatMul(Array x, Array y) {
  const ir::Type type = x.type().WithDims({x.dims()[0], x.dims()[1], y.dims()[2]});
  return x.scope().Wrap(
      x.scope().builder().AddOne(OpKind::kDotGeneral, {x.value(), y.value()}, type,
                                 {{ir::attr::kLhsBatchingDimensions, ir::Ints{0}},
                                  {ir::attr::kLhsContractingDimensions, ir::Ints{2}},
                                  {ir::attr::kRhsBatchingDimensions, ir::Ints{0}},
                                  {ir::attr::kRhsContractingDimensions, ir::Ints{1}}}));
}

}  // namespace keel::import::expand
