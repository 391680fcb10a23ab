#include "compile/strips/loop.h"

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

// The region's work on `count` units from `start`.
class Strip {
 public:
  Strip(Builder& builder, const Axis& axis, const LargeValues& large, Value* start, int64_t count)
      : builder_(builder), axis_(axis), large_(large), start_(start), count_(count) {}

  // Returns the outputs, with this strip's share added to what they were before.
  Values Run(const Region& region, ir::ValueSpan before) {
    for (const Op* op : region.ops) {
      builder_.set_location(op->location);
      Add(*op, axis_.cuttings.at(op), 0);
    }
    Values after;
    for (const Value* output : region.outputs) {
      builder_.set_location(output->op->location);
      const Cutting& cutting = axis_.cuttings.at(output->op);
      const int dim = cutting.results[output->index];
      Value* whole = before[after.size()];
      Value* part = parts_.at({output, dim});
      after.push_back(
          cutting.join
              ? builder_.Binary(*cutting.join, whole, builder_.Convert(part, whole->type.element))
              : builder_.DynamicUpdateSlice(whole, part, Starts(whole->type, dim)));
    }
    return after;
  }

 private:
  Type Shrunk(Type type, int dim) const {
    type.dims[dim] = type.dims[dim] / axis_.units * count_;
    return type;
  }

  Values Starts(const Type& whole, int dim) {
    Values starts(whole.rank(), builder_.Integer(start_->type, 0));
    starts[dim] = builder_.Binary(kMultiply, start_,
                                  builder_.Integer(start_->type, whole.dims[dim] / axis_.units));
    return starts;
  }

  Value* Part(Value* value, int dim, int depth) {
    if (const auto known = parts_.find({value, dim}); known != parts_.end()) return known->second;
    if (dim == kWhole) return Whole(value, depth);
    if (IsResultOf(value, kIota) || AsSplat(value) != nullptr)
      return parts_[{value, dim}] = FromNothing(*value->op, dim);
    if (large_.IsDerived(value) && depth < kDeepestDerivation) {
      if (const auto cutting = Cutting::OfResult(*value, dim);
          cutting && cutting->size % axis_.units == 0) {
        Add(*value->op, *cutting, depth + 1);
        return parts_.at({value, dim});
      }
    }
    Value* part =
        builder_.DynamicSlice(value, Starts(value->type, dim), Shrunk(value->type, dim).dims);
    return parts_[{value, dim}] = part;
  }

  // What is derived is made again here, where another axis can cut it.
  Value* Whole(Value* value, int depth) {
    if (!large_.IsDerived(value) || depth == kDeepestDerivation) return value;
    Values operands;
    for (Value* operand : value->op->operands) operands.push_back(Part(operand, kWhole, depth + 1));
    Value* copy = builder_.Insert(CloneOnto(*value->op, std::move(operands), {&value->type, 1}))[0];
    return parts_[{value, kWhole}] = copy;
  }

  Value* FromNothing(const Op& op, int dim) {
    const Type type = Shrunk(op.type(), dim);
    if (op.kind == kConstant)
      return builder_.Constant(op.Get(ir::attr::kValue).Reshaped(type.dims));
    if (op.Get(ir::attr::kIotaDimension) != dim)
      return builder_.Iota(type, op.Get(ir::attr::kIotaDimension));
    Value* first = builder_.Broadcast(Starts(op.type(), dim)[dim], type.dims);
    return builder_.Convert(builder_.Binary(kAdd, builder_.Iota(first->type, dim), first),
                            type.element);
  }

  void Add(const Op& op, const Cutting& cutting, int depth) {
    Values operands;
    for (Value* operand : op.operands)
      operands.push_back(Part(operand, cutting.operands[operands.size()], depth));
    std::vector<Type> types;
    for (const Value& result : op.results) {
      types.push_back(cutting.join ? result.type.WithElement(op.kind == kReduce
                                                                 ? result.type.element
                                                                 : PartialType(result.type.element))
                                   : Shrunk(result.type, cutting.results[result.index]));
    }
    std::unique_ptr<Op> local = CloneOnto(op, std::move(operands), types);
    // These say how much of the first operand is taken.
    for (const auto key : {ir::attr::kLimitIndices, ir::attr::kSliceSizes}) {
      const int dim = cutting.operands[0];
      if (dim == kWhole || local->Find(key) == nullptr) continue;
      ir::Ints sizes = local->Get(key);
      sizes[dim] = std::min(sizes[dim], local->operand_type(0).dims[dim]);
      local->Set(key, std::move(sizes));
    }
    const Values results = builder_.Insert(std::move(local));
    for (const Value& result : op.results)
      parts_[{&result, cutting.results[result.index]}] = results[result.index];
  }

  Builder& builder_;
  const Axis& axis_;
  const LargeValues& large_;
  Value* start_;
  int64_t count_;
  absl::flat_hash_map<std::pair<const Value*, int>, Value*> parts_;
};

Value* BeforeAnyStrip(Builder& builder, const Value& output, const Cutting& cutting,
                      int64_t strips) {
  if (!cutting.join) return builder.AddOne(kUninitialized, {}, output.type);
  const Type total = output.type.WithElement(TotalType(output.type.element, strips));
  if (output.op->kind != kReduce) return builder.Splat(total, 0);
  return builder.Broadcast(builder.Convert(output.op->operands[1], total.element), total.dims);
}

}  // namespace

StripLoop BuildLoop(Builder& builder, const Region& region, const Axis& axis, int64_t step,
                    const LargeValues& large) {
  const Type counter = {ElementType::kI32, {}};
  const int64_t strips = axis.units / step;
  Values state;
  for (const Value* output : region.outputs)
    state.push_back(BeforeAnyStrip(builder, *output, axis.cuttings.at(output->op), strips));
  state.push_back(builder.Integer(counter, 0));
  Value* end = builder.Integer(counter, strips * step);
  const std::vector<Type> types = TypesOf(state);

  std::vector<ir::Block> regions(2);
  for (const Type& type : types) {
    for (ir::Block& block : regions) block.AddArgument(type);
  }
  regions[0].results = {
      Builder(regions[0]).Compare(ir::Direction::kLt, regions[0].arguments.back().get(), end)};
  Builder body(regions[1]);
  const Values before = ArgumentsOf(regions[1]);
  regions[1].results = Strip(body, axis, large, before.back(), step).Run(region, before);
  regions[1].results.push_back(body.Binary(kAdd, before.back(), body.Integer(counter, step)));
  state = builder.Add(kWhile, std::move(state), types, {}, std::move(regions));

  StripLoop built = {state[0]->op};
  if (const int64_t rest = axis.units % step; rest > 0)
    state = Strip(builder, axis, large, end, rest).Run(region, state);
  for (size_t i = 0; i < region.outputs.size(); ++i)
    built.outputs[region.outputs[i]] = builder.Convert(state[i], region.outputs[i]->type.element);
  return built;
}

}  // namespace keel::compile
