#include "ir/graph.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "ir/op_def.h"

namespace keel::ir {
namespace {

void CollectCaptures(const Block& block, absl::flat_hash_set<const Value*>& seen, Values& found) {
  const auto use = [&](Value* value) {
    if (seen.insert(value).second) found.push_back(value);
  };
  for (const auto& argument : block.arguments) seen.insert(argument.get());
  for (const auto& op : block.ops) {
    for (Value* operand : op->operands) use(operand);
    for (const Block& region : op->regions) CollectCaptures(region, seen, found);
    for (const Value& result : op->results) seen.insert(&result);
  }
  for (Value* result : block.results) use(result);
}

}  // namespace

std::string At(const Location& location) {
  if (location == nullptr || location->file.empty()) return "";
  const std::string line = Cat(" at ", location->file, ":", location->line);
  return location->column == 0 ? line : Cat(line, ":", location->column);
}

Value* Block::AddArgument(Type type) {
  const int index = static_cast<int>(arguments.size());
  arguments.push_back(std::make_unique<Value>(Value{std::move(type), nullptr, index}));
  return arguments.back().get();
}

Op::Op(OpKind kind, Values operands, std::span<const Type> result_types, Attributes attributes)
    : kind(kind), operands(std::move(operands)), attributes(std::move(attributes)) {
  results.reserve(result_types.size());
  for (const Type& type : result_types) {
    results.push_back({type, this, static_cast<int>(results.size())});
  }
}

const Attribute* Op::Find(const AttributeSpec& key) const {
  const auto found = std::ranges::find(attributes, key.name, &NamedAttribute::name);
  return found == attributes.end() ? nullptr : &found->value;
}

void Op::Put(NamedAttribute attribute) {
  const auto found = std::ranges::find(attributes, attribute.name, &NamedAttribute::name);
  if (found == attributes.end()) return attributes.push_back(std::move(attribute));
  *found = std::move(attribute);
}

void Op::Remove(const AttributeSpec& key) {
  std::erase_if(attributes, [&](const NamedAttribute& each) { return each.name == key.name; });
}

const Attribute& Op::Require(const AttributeSpec& key) const {
  const Attribute* attribute = Find(key);
  KEEL_CHECK(attribute != nullptr);
  return *attribute;
}

std::string Op::Describe() const { return absl::StrCat(NameForUsers(kind), At(location)); }

const Literal* AsConstant(const Value* value) {
  return IsResultOf(value, OpKind::kConstant) ? &value->op->Get(attr::kValue) : nullptr;
}

const Literal* AsSplat(const Value* value) {
  const Literal* literal = AsConstant(value);
  return literal != nullptr && literal->is_splat() ? literal : nullptr;
}

std::vector<Type> TypesOf(ValueSpan values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

std::vector<Type> ResultTypes(const Op& op) {
  std::vector<Type> types;
  types.reserve(op.results.size());
  for (const Value& result : op.results) types.push_back(result.type);
  return types;
}

Values ResultsOf(Op& op) {
  Values values;
  for (Value& result : op.results) values.push_back(&result);
  return values;
}

Values ArgumentsOf(const Block& block) {
  Values values;
  for (const auto& argument : block.arguments) values.push_back(argument.get());
  return values;
}

Values Captures(const Op& op) {
  Values found;
  absl::flat_hash_set<const Value*> seen;
  for (const Block& region : op.regions) CollectCaptures(region, seen, found);
  return found;
}

}  // namespace keel::ir
