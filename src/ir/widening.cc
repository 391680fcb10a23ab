#include "ir/widening.h"

#include <algorithm>

namespace keel::ir {
namespace {

Type WideType(const Type& type) { return type.WithElement(Widened(type.element)); }

// These mean something else on another type.
bool KeepsItsTypes(const Op& op) {
  return op.kind == OpKind::kConstant || op.kind == OpKind::kConvert ||
         op.kind == OpKind::kBitcastConvert || op.kind == OpKind::kCustomCall;
}

Block WidenBlock(const Block& block, ValueMap& map) {
  Block wide;
  for (const auto& argument : block.arguments)
    map[argument.get()] = wide.AddArgument(WideType(argument->type));
  Builder builder(wide);
  const auto widen = [&](Value* x) { return builder.Convert(x, Widened(x->type.element)); };
  for (const auto& op : block.ops) {
    builder.set_location(op->location);
    const bool keeps_types = KeepsItsTypes(*op);
    Values operands = Remap(op->operands, map);
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = keeps_types && op->kind != OpKind::kConvert
                        ? builder.Convert(operands[i], op->operands[i]->type.element)
                        : widen(operands[i]);
    }
    std::vector<Type> types = ResultTypes(*op);
    if (!keeps_types) std::ranges::transform(types, types.begin(), WideType);
    std::vector<Block> regions;
    regions.reserve(op->regions.size());
    for (const Block& region : op->regions) regions.push_back(WidenBlock(region, map));
    const Values results =
        builder.Add(op->kind, std::move(operands), types, op->attributes, std::move(regions));
    for (const Value& result : op->results) map[&result] = widen(results[result.index]);
  }
  for (Value* result : Remap(block.results, map)) wide.results.push_back(widen(result));
  return wide;
}

}  // namespace

Block Widened(const Block& region) {
  ValueMap map;
  return WidenBlock(region, map);
}

void Widen(Builder& builder, Op& op) {
  const auto is_narrow = [](const Value& result) { return IsNarrowFloat(result.type.element); };
  if (std::ranges::none_of(op.results, is_narrow)) return;
  for (Value& result : op.results) result.type = WideType(result.type);
  if (op.regions.empty()) return;
  op.regions.back() = Widened(op.regions.back());
  for (Value*& operand : op.operands)
    operand = builder.Convert(operand, Widened(operand->type.element));
}

}  // namespace keel::ir
