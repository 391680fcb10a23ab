#include "compile/strips/loop.h"

#include <algorithm>
#include <utility>

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::ElementType;
using ir::Op;
using ir::Type;
using ir::Value;
using ir::Values;

// Partial results are joined one after the other, so more than these are joined in a wider type.
constexpr int64_t kLongestRun = 32;
// Bounds the recursion. A derived value that lies deeper is stored.
constexpr int kDeepestDerivation = 64;

ElementType PartialType(ElementType type) { return IsNarrowFloat(type) ? ElementType::kF32 : type; }

ElementType TotalType(ElementType type, int64_t strips) {
  type = PartialType(type);
  if (strips <= kLongestRun || PartType(type) != ElementType::kF32) return type;
  return IsComplex(type) ? ElementType::kC128 : ElementType::kF64;
}

// `count` units of an axis from `start`.
struct Stretch {
  const Axis* axis;
  Value* start;
  int64_t count;
};

// The region's work on a stretch of each axis. Only one that is alone may have partial results.
class Strip {
 public:
  Strip(Builder& builder, const LargeValues& large, std::vector<Stretch> stretches)
      : builder_(builder), large_(large), stretches_(std::move(stretches)) {}

  // Returns the outputs, with this strip's share added to what they were before.
  Values Run(const Region& region, ir::ValueSpan before) {
    for (const Op* op : region.ops) {
      builder_.set_location(op->location);
      Add(*op, CuttingsOf(*op), 0);
    }
    Values after;
    for (const Value* output : region.outputs) {
      builder_.set_location(output->op->location);
      const Cuttings cuttings = CuttingsOf(*output->op);
      const Dims dims = DimsOf(cuttings, &Cutting::results, output->index);
      const std::optional<ir::OpKind> join = cuttings[0].join;
      Value* whole = before[after.size()];
      Value* part = parts_.at({output, dims});
      after.push_back(
          join ? builder_.Binary(*join, whole, builder_.Convert(part, whole->type.element))
               : builder_.DynamicUpdateSlice(whole, part, Starts(whole->type, dims)));
    }
    return after;
  }

 private:
  // Each has an entry for each stretch.
  using Cuttings = std::vector<Cutting>;
  using Dims = std::vector<int>;

  Cuttings CuttingsOf(const Op& op) const {
    Cuttings cuttings;
    for (const Stretch& stretch : stretches_) cuttings.push_back(stretch.axis->cuttings.at(&op));
    return cuttings;
  }

  static Dims DimsOf(const Cuttings& cuttings, std::vector<int> Cutting::* tensors, size_t index) {
    Dims dims;
    for (const Cutting& cutting : cuttings) dims.push_back((cutting.*tensors)[index]);
    return dims;
  }

  Type Shrunk(Type type, const Dims& dims) const {
    for (size_t i = 0; i < dims.size(); ++i) {
      if (dims[i] == kWhole) continue;
      type.dims[dims[i]] = type.dims[dims[i]] / stretches_[i].axis->units * stretches_[i].count;
    }
    return type;
  }

  Values Starts(const Type& whole, const Dims& dims) {
    const Type& index = stretches_[0].start->type;
    Values starts(whole.rank(), builder_.Integer(index, 0));
    for (size_t i = 0; i < dims.size(); ++i) {
      if (dims[i] == kWhole) continue;
      Value* unit = builder_.Integer(index, whole.dims[dims[i]] / stretches_[i].axis->units);
      starts[dims[i]] = builder_.Binary(kMultiply, stretches_[i].start, unit);
    }
    return starts;
  }

  Value* Part(Value* value, const Dims& dims, int depth) {
    if (const auto known = parts_.find({value, dims}); known != parts_.end()) return known->second;
    const bool is_whole = std::ranges::count(dims, kWhole) == std::ssize(dims);
    if (!is_whole && (IsResultOf(value, kIota) || AsSplat(value) != nullptr))
      return parts_[{value, dims}] = FromNothing(*value->op, dims);
    // What is derived is made again here even if it is whole, so that another axis can cut it.
    if (large_.IsDerived(value) && depth < kDeepestDerivation) {
      if (const std::optional<Cuttings> cuttings = CuttingsOfResult(*value, dims)) {
        Add(*value->op, *cuttings, depth + 1);
        return parts_.at({value, dims});
      }
    }
    if (is_whole) return value;
    Value* part =
        builder_.DynamicSlice(value, Starts(value->type, dims), Shrunk(value->type, dims).dims);
    return parts_[{value, dims}] = part;
  }

  std::optional<Cuttings> CuttingsOfResult(const Value& result, const Dims& dims) const {
    Cuttings cuttings;
    for (size_t i = 0; i < dims.size(); ++i) {
      const std::optional<Cutting> cutting =
          dims[i] == kWhole ? Cutting{Dims(result.op->operands.size(), kWhole), {kWhole}}
                            : Cutting::OfResult(result, dims[i]);
      const auto collides = [&](const Cutting& other) { return cutting->CollidesWith(other); };
      if (!cutting || cutting->size % stretches_[i].axis->units != 0 ||
          std::ranges::any_of(cuttings, collides))
        return std::nullopt;
      cuttings.push_back(*cutting);
    }
    return cuttings;
  }

  Value* FromNothing(const Op& op, const Dims& dims) {
    const Type type = Shrunk(op.type(), dims);
    if (op.kind == kConstant)
      return builder_.Constant(op.Get(ir::attr::kValue).Reshaped(type.dims));
    const int64_t dim = op.Get(ir::attr::kIotaDimension);
    if (std::ranges::count(dims, dim) == 0) return builder_.Iota(type, dim);
    Value* first = builder_.Broadcast(Starts(op.type(), dims)[dim], type.dims);
    return builder_.Convert(builder_.Binary(kAdd, builder_.Iota(first->type, dim), first),
                            type.element);
  }

  void Add(const Op& op, const Cuttings& cuttings, int depth) {
    Values operands;
    for (Value* operand : op.operands)
      operands.push_back(
          Part(operand, DimsOf(cuttings, &Cutting::operands, operands.size()), depth));
    std::vector<Type> types;
    for (const Value& result : op.results) {
      const ElementType element = result.type.element;
      types.push_back(
          cuttings[0].join
              ? result.type.WithElement(op.kind == kReduce ? element : PartialType(element))
              : Shrunk(result.type, DimsOf(cuttings, &Cutting::results, result.index)));
    }
    std::unique_ptr<Op> local = CloneOnto(op, std::move(operands), types);
    // These say how much of the first operand is taken.
    for (const auto key : {ir::attr::kLimitIndices, ir::attr::kSliceSizes}) {
      if (local->Find(key) == nullptr) continue;
      ir::Ints sizes = local->Get(key);
      for (const int dim : DimsOf(cuttings, &Cutting::operands, 0)) {
        if (dim != kWhole) sizes[dim] = std::min(sizes[dim], local->operand_type(0).dims[dim]);
      }
      local->Set(key, std::move(sizes));
    }
    const Values results = builder_.Insert(std::move(local));
    for (const Value& result : op.results)
      parts_[{&result, DimsOf(cuttings, &Cutting::results, result.index)}] = results[result.index];
  }

  Builder& builder_;
  const LargeValues& large_;
  const std::vector<Stretch> stretches_;
  absl::flat_hash_map<std::pair<const Value*, Dims>, Value*> parts_;
};

// The strip with this number. Those of the second axis follow each other.
std::vector<Stretch> StretchesOf(Builder& builder, Value* number, const Slicing& first,
                                 const std::optional<Slicing>& second) {
  const auto stretch = [&](const Slicing& slicing, Value* piece) {
    Value* step = builder.Integer(piece->type, slicing.step);
    return Stretch{&slicing.axis, builder.Binary(kMultiply, piece, step), slicing.step};
  };
  if (!second) return {stretch(first, number)};
  Value* in_row = builder.Integer(number->type, second->whole_strips());
  return {stretch(first, builder.Binary(kDivide, number, in_row)),
          stretch(*second, builder.Binary(kRemainder, number, in_row))};
}

Value* BeforeAnyStrip(Builder& builder, const Value& output, const Cutting& cutting,
                      int64_t strips) {
  if (!cutting.join) return builder.AddOne(kUninitialized, {}, output.type);
  const Type total = output.type.WithElement(TotalType(output.type.element, strips));
  if (output.op->kind != kReduce) return builder.Splat(total, 0);
  return builder.Broadcast(builder.Convert(output.op->operands[1], total.element), total.dims);
}

}  // namespace

StripLoop BuildLoop(Builder& builder, const Region& region, const Slicing& first,
                    const std::optional<Slicing>& second, const LargeValues& large) {
  const Axis& axis = first.axis;
  const Type counter = {ElementType::kI32, {}};
  const int64_t strips = first.whole_strips() * (second ? second->whole_strips() : 1);
  Values state;
  for (const Value* output : region.outputs)
    state.push_back(BeforeAnyStrip(builder, *output, axis.cuttings.at(output->op), strips));
  state.push_back(builder.Integer(counter, 0));
  Value* end = builder.Integer(counter, strips);
  const std::vector<Type> types = TypesOf(state);

  std::vector<ir::Block> regions(2);
  for (const Type& type : types) {
    for (ir::Block& block : regions) block.AddArgument(type);
  }
  regions[0].results = {
      Builder(regions[0]).Compare(ir::Direction::kLt, regions[0].arguments.back().get(), end)};
  Builder body(regions[1]);
  const Values before = ArgumentsOf(regions[1]);
  regions[1].results =
      Strip(body, large, StretchesOf(body, before.back(), first, second)).Run(region, before);
  regions[1].results.push_back(body.Binary(kAdd, before.back(), body.Integer(counter, 1)));
  state = builder.Add(kWhile, std::move(state), types, {}, std::move(regions));

  StripLoop built = {state[0]->op};
  if (const int64_t rest = axis.units % first.step; rest > 0) {
    Value* start = builder.Integer(counter, axis.units - rest);
    state = Strip(builder, large, {{&axis, start, rest}}).Run(region, state);
  }
  for (size_t i = 0; i < region.outputs.size(); ++i)
    built.outputs[region.outputs[i]] = builder.Convert(state[i], region.outputs[i]->type.element);
  return built;
}

}  // namespace keel::compile
