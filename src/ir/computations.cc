#include "ir/computations.h"

#include <algorithm>

#include "ir/op_def.h"

namespace keel::ir {
namespace {

// Up to the payload of a NaN.
bool Commutes(const Op& op) {
  using enum OpKind;
  return op.operands.size() == 2 && !op.results.empty() && !IsComplex(op.type().element) &&
         (op.kind == kAdd || op.kind == kMultiply || op.kind == kAnd || op.kind == kOr ||
          op.kind == kXor);
}

// In any order of the attributes.
size_t HashOfAttributes(const Op& op) {
  size_t hash = 0;
  for (const auto& [name, value] : op.attributes) {
    const size_t salt = name.size();
    if (const auto* literal = std::get_if<Literal>(&value)) hash += absl::HashOf(*literal);
    if (const auto* list = std::get_if<Ints>(&value)) hash += absl::HashOf(salt, *list);
    if (const auto* number = std::get_if<int64_t>(&value)) hash += absl::HashOf(salt, *number);
    if (const auto* config = std::get_if<Config>(&value)) {
      for (const ConfigEntry& entry : *config) {
        if (const auto* literal = std::get_if<Literal>(&entry.value))
          hash += absl::HashOf(*literal);
      }
    }
  }
  return hash;
}

bool SameAttributes(const Op& a, const Op& b) {
  return std::ranges::is_permutation(a.attributes, b.attributes);
}

}  // namespace

Op* Computations::FindOrAdd(Op& op) {
  // Whoever asks for an uninitialized tensor is about to write to it.
  if (op.kind == OpKind::kUninitialized || !IsMovable(op)) return nullptr;
  const size_t hash = Hash(op);
  Op* earlier = Find(op, hash);
  if (earlier == nullptr) by_hash_[hash].push_back(&op);
  return earlier;
}

void Computations::Equate(const Op& op, Op& earlier) {
  for (const Value& result : op.results) equal_[&result] = earlier.result(result.index);
}

size_t Computations::Hash(const Op& op) const {
  Values operands = Representatives(op.operands);
  if (Commutes(op)) std::ranges::sort(operands);
  size_t hash = absl::HashOf(op.kind, operands, HashOfAttributes(op));
  if (!op.results.empty()) hash = absl::HashOf(hash, op.type());
  if (op.regions.empty()) return hash;
  for (const Block& region : op.regions) {
    ForEachOp(region, [&](const Op& inner) {
      hash = absl::HashOf(hash, inner.kind, HashOfAttributes(inner));
    });
  }
  return absl::HashOf(hash, Representatives(Captures(op)));
}

Op* Computations::Find(const Op& op, size_t hash) const {
  const auto found = by_hash_.find(hash);
  if (found == by_hash_.end()) return nullptr;
  for (Op* earlier : found->second) {
    if (ValueMap paired; Same(op, *earlier, paired)) return earlier;
  }
  return nullptr;
}

// `paired` leads from the values within the regions of `a` to those of `b`.
bool Computations::Same(const Op& a, const Op& b, ValueMap& paired) const {
  if (a.kind != b.kind || a.regions.size() != b.regions.size() || !SameAttributes(a, b) ||
      !std::ranges::equal(a.results, b.results, {}, &Value::type, &Value::type)) {
    return false;
  }
  Values operands = Representatives(Remap(a.operands, paired));
  const Values others = Representatives(b.operands);
  if (operands != others && Commutes(a)) std::swap(operands[0], operands[1]);
  return operands == others &&
         std::ranges::equal(a.regions, b.regions,
                            [&](const Block& x, const Block& y) { return Same(x, y, paired); });
}

bool Computations::Same(const Block& a, const Block& b, ValueMap& paired) const {
  if (a.ops.size() != b.ops.size() || TypesOf(ArgumentsOf(a)) != TypesOf(ArgumentsOf(b)))
    return false;
  for (const auto& argument : a.arguments)
    paired[argument.get()] = b.arguments[argument->index].get();
  for (size_t i = 0; i < a.ops.size(); ++i) {
    if (!Same(*a.ops[i], *b.ops[i], paired)) return false;
    for (const Value& result : a.ops[i]->results) paired[&result] = b.ops[i]->result(result.index);
  }
  return Representatives(Remap(a.results, paired)) == Representatives(b.results);
}

}  // namespace keel::ir
