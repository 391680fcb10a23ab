#include "ir/expansion.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/op_def.h"

namespace keel::ir {
namespace {

// These ops take and give elements as memory holds them.
bool WorksOnBits(OpKind kind) {
  return kind == OpKind::kSelect || kind == OpKind::kConvert || kind == OpKind::kCompare;
}

// In a scalar region each value has one element, whatever the position.
class RegionExpansion : public Expansion {
 public:
  using Expansion::Expansion;
  Element At(const Value* value, const Position& /*position*/) override { return known.at(value); }

  Elements Run(const Block& block) {
    for (const auto& op : block.ops) {
      const Elements results =
          op->kind == OpKind::kCase
              ? Choose(*op)
              : Elements{Expand(*op, Position(op->type().rank(), builder().Constant(0)))};
      for (const Value& result : op->results) known[&result] = results[result.index];
    }
    Elements results;
    for (const Value* result : block.results) results.push_back(known.at(result));
    return results;
  }

  absl::flat_hash_map<const Value*, Element> known;

 private:
  // No expression can trap, so every branch is computed. An index out of range takes the last.
  Elements Choose(const Op& choice) {
    const Expr index = known.at(choice.operands[0]).value;
    Elements chosen = Run(choice.regions.back());
    for (size_t branch = 0; branch + 1 < choice.regions.size(); ++branch) {
      const Elements results = Run(choice.regions[branch]);
      for (size_t i = 0; i < chosen.size(); ++i)
        chosen[i] = Select(Equal(index, index.LikeBits(branch)), results[i], chosen[i]);
    }
    return chosen;
  }
};

bool IsScalarCode(const Block& block, absl::flat_hash_set<const Value*>& local) {
  const auto is_local = [&](const Value* value) { return local.contains(value); };
  const auto is_scalar_branch = [&](const Block& branch) { return IsScalarCode(branch, local); };
  for (const auto& op : block.ops) {
    const bool computes_scalars = op->kind == OpKind::kCase
                                      ? std::ranges::all_of(op->regions, is_scalar_branch)
                                      : DefOf(op->kind).is_fusable() && op->type().elements() == 1;
    if (!computes_scalars || !std::ranges::all_of(op->operands, is_local)) return false;
    for (const Value& result : op->results) local.insert(&result);
  }
  return std::ranges::all_of(block.results, is_local);
}

}  // namespace

Element Compute(ExprBuilder& builder, const Op& op, std::span<const Element> operands) {
  const OpDef& def = DefOf(op.kind);
  if (WorksOnBits(op.kind)) return def.compute(builder, op, operands);
  Elements decoded;
  for (size_t i = 0; i < operands.size(); ++i) {
    decoded.push_back(Decode(operands[i], op.operands[i]->type.element));
  }
  return Encode(def.compute(builder, op, decoded), op.type().element);
}

Element Compute(OpKind kind, ElementType type, const Element& a, const Element& b) {
  Value scalar = {.type = {type, {}}};
  const Op op(kind, {&scalar, &scalar}, {&scalar.type, 1});
  return Compute(*a.value.builder, op, Elements{a, b});
}

Element Expansion::Expand(const Op& op, const Position& position) {
  const OpDef& def = DefOf(op.kind);
  if (!def.is_elementwise()) return def.expand(*this, op, position);
  Elements operands;
  for (const Value* operand : op.operands) {
    operands.push_back(operand->type.rank() == 0 ? At(operand, {}) : At(operand, position));
  }
  return Compute(*builder_, op, operands);
}

Index Expansion::Flatten(const Position& position, IntSpan dims) const {
  if (position.empty()) return builder_->Constant(0);
  Index offset = position[0];
  for (size_t d = 1; d < position.size(); ++d) offset = (offset * dims[d]) + position[d];
  return offset;
}

Position Expansion::Reshape(const Position& position, IntSpan from, IntSpan to) const {
  // Only the dimensions that really merge or split go through a flat offset.
  Position result(to.size(), builder_->Constant(0));
  size_t source = 0;
  for (size_t first = 0; first < to.size();) {
    Index offset = builder_->Constant(0);
    int64_t have = 1;
    int64_t want = to[first];
    size_t last = first;
    while (have != want) {
      if (have > want) {
        want *= to[++last];
      } else {
        if (from[source] != 1) offset = (offset * from[source]) + position[source];
        have *= from[source++];
      }
    }
    for (size_t d = last; d > first; --d) {
      std::tie(offset, result[d]) = builder_->DivMod(offset, to[d]);
    }
    result[first] = offset;
    first = last + 1;
  }
  return result;
}

Index Expansion::ClampedIndex(const Value* indices, const Position& position, int64_t high,
                              Expr* fits) {
  const Expr raw = Decode(At(indices, position), indices->type.element).value;
  const int bits = high > INT32_MAX ? 64 : std::max(BitWidth(raw.type()), 32);
  const Expr wide = Convert(raw, IsSigned(raw.type()) ? SignedType(bits) : UnsignedType(bits));
  const Expr limit = wide.LikeBits(high);
  if (fits != nullptr) {
    *fits = AsUnsigned(wide) <= AsUnsigned(limit);
    return builder_->AsIndex(Min(AsUnsigned(wide), AsUnsigned(limit)), high);
  }
  return builder_->AsIndex(Min(IsSigned(raw.type()) ? Max(wide, wide.Like(0)) : wide, limit), high);
}

bool IsScalarRegion(const Block& region) {
  absl::flat_hash_set<const Value*> local;
  for (const auto& argument : region.arguments) local.insert(argument.get());
  return IsScalarCode(region, local);
}

Elements ApplyRegion(ExprBuilder& builder, const Block& region,
                     std::span<const Element> arguments) {
  RegionExpansion expansion(builder);
  for (size_t i = 0; i < arguments.size(); ++i) {
    expansion.known[region.arguments[i].get()] = arguments[i];
  }
  return expansion.Run(region);
}

}  // namespace keel::ir
