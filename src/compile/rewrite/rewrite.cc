#include "compile/rewrite/rewrite.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compile/rewrite/element_loop.h"
#include "compile/rewrite/loops.h"
#include "compile/rewrite/rules.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using ir::Block;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

struct OpHash {
  size_t operator()(const Op* op) const {
    size_t hash = absl::HashOf(op->kind, op->operands, op->type());
    for (const auto& [name, value] : op->attributes) {
      if (const auto* literal = std::get_if<ir::Literal>(&value)) hash += absl::HashOf(*literal);
      if (const auto* list = std::get_if<ir::Ints>(&value))
        hash += absl::HashOf(name.size(), *list);
    }
    return hash;
  }
};

struct SameComputation {
  bool operator()(const Op* a, const Op* b) const {
    return a->kind == b->kind && a->operands == b->operands && a->type() == b->type() &&
           a->attributes.size() == b->attributes.size() &&
           std::ranges::all_of(a->attributes, [&](const ir::NamedAttribute& attribute) {
             const ir::Attribute* other = b->Find(attribute.name);
             return other != nullptr && *other == attribute.value;
           });
  }
};

// A barrier exists to keep equal computations apart, and the partitioner repeats a collective
// where that saves memory.
bool MayShare(const Op& op) {
  return op.regions.empty() && op.results.size() == 1 && !IsCollective(op.kind) &&
         op.kind != OpKind::kCustomCall && op.kind != OpKind::kOptimizationBarrier &&
         op.kind != OpKind::kUninitialized;
}

class Rewriter final : public ir::Builder {
 public:
  Rewriter(Block& block, bool in_loop) : Builder(block), in_loop_(in_loop) {}

  // Appends the block's ops, given the values of its arguments and captures. Returns its results.
  Values Append(const Block& block, ir::ValueMap& map) {
    for (const auto& op : block.ops) {
      set_location(op->location);
      const Values results = AppendOp(*op, map);
      for (size_t i = 0; i < results.size(); ++i) map[&op->results[i]] = results[i];
    }
    return Remap(block.results, map);
  }

  Values Insert(std::unique_ptr<Op> op) override {
    if (Replacement replacement = Apply(*op)) return *std::move(replacement);
    if (MayShare(*op)) {
      const auto [earlier, is_new] = seen_.insert(op.get());
      if (!is_new) return ResultsOf(**earlier);
    }
    return Builder::Insert(std::move(op));
  }

 private:
  Replacement Apply(const Op& op) {
    if (Replacement replacement = RemoveEmpty(*this, op)) return replacement;
    if (op.Find(kLowered) != nullptr) return std::nullopt;
    if (IsCollective(op.kind)) return LowerCollective(*this, op);
    switch (op.kind) {
      case OpKind::kDotGeneral:
        return LowerDot(*this, op, in_loop_);
      case OpKind::kConvolution:
        return LowerConvolution(*this, op);
      case OpKind::kReduce:
        return LowerReduce(*this, op);
      case OpKind::kReduceWindow:
        return LowerReduceWindow(*this, op);
      case OpKind::kScatter:
        return LowerScatter(*this, op);
      case OpKind::kSelectAndScatter:
        return LowerSelectAndScatter(*this, op);
      case OpKind::kSort:
        return LowerSort(*this, op);
      case OpKind::kTopK:
        return LowerTopK(*this, op);
      case OpKind::kCustomCall:
        return LowerCustomCall(*this, op);
      default:
        return SimplifyAlgebra(*this, op);
    }
  }

  Values AppendOp(const Op& op, ir::ValueMap& map) {
    if (op.kind == OpKind::kWhile) return AppendWhile(op, map);
    if (op.kind == OpKind::kCase) return AppendCase(op, map);
    if (std::optional<Block> loop = AsElementLoop(op)) return Append(*loop, map);
    return Copy(op, map);
  }

  Values AppendCase(const Op& op, ir::ValueMap& map) {
    Values index = Remap(op.operands, map);
    if (const ir::Literal* known = AsConstant(index[0])) {
      const auto chosen = static_cast<size_t>(known->Int(0));
      return Append(op.regions[std::min(chosen, op.regions.size() - 1)], map);
    }
    std::vector<Block> branches(op.regions.size());
    for (size_t i = 0; i < branches.size(); ++i) {
      branches[i].results = Rewriter(branches[i], in_loop_).Append(op.regions[i], map);
    }
    return Add(OpKind::kCase, std::move(index), ResultTypes(op), {}, std::move(branches));
  }

  // State that the body only passes on is no state: the regions use the initial value itself.
  Values AppendWhile(const Op& op, ir::ValueMap& map) {
    Values results = Remap(op.operands, map);
    std::vector<size_t> changing;
    Values initial;
    for (size_t i = 0; i < results.size(); ++i) {
      if (op.regions[1].results[i] == op.regions[1].arguments[i].get()) continue;
      changing.push_back(i);
      initial.push_back(results[i]);
    }
    std::vector<Block> regions(2);
    for (size_t r = 0; r < 2; ++r) {
      const Block& old = op.regions[r];
      for (size_t i = 0; i < results.size(); ++i) map[old.arguments[i].get()] = results[i];
      for (const size_t i : changing)
        map[old.arguments[i].get()] = regions[r].AddArgument(results[i]->type);
      regions[r].results = Rewriter(regions[r], true).Append(old, map);
    }
    Values next;
    for (const size_t i : changing) next.push_back(regions[1].results[i]);
    regions[1].results = std::move(next);

    const Values last = AddLoop(std::move(initial), std::move(regions));
    for (size_t k = 0; k < changing.size(); ++k) results[changing[k]] = last[k];
    return results;
  }

  Values AddLoop(Values state, std::vector<Block> regions) {
    const std::optional<int64_t> trips = CountTrips(state, regions[0], regions[1]);
    if (!trips || !ShouldUnroll(*trips, regions[0], regions[1])) {
      ir::Attributes attributes;
      if (trips) attributes.push_back({kTripCount, *trips});
      const std::vector<ir::Type> types = TypesOf(state);
      return Add(OpKind::kWhile, std::move(state), types, std::move(attributes),
                 std::move(regions));
    }
    for (int64_t trip = 0; trip < *trips; ++trip) {
      ir::ValueMap map;
      for (size_t i = 0; i < state.size(); ++i) map[regions[1].arguments[i].get()] = state[i];
      state = Append(regions[1], map);
    }
    return state;
  }

  bool in_loop_;
  absl::flat_hash_set<Op*, OpHash, SameComputation> seen_;
};

void RemoveDeadOps(Block& block, absl::flat_hash_set<const Value*>& used) {
  used.insert(block.results.begin(), block.results.end());
  for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
    const auto is_used = [&](const Value& result) { return used.contains(&result); };
    if (std::ranges::none_of((*op)->results, is_used) && !HasSideEffect(**op)) {
      op->reset();
      continue;
    }
    used.insert((*op)->operands.begin(), (*op)->operands.end());
    for (Block& region : (*op)->regions) RemoveDeadOps(region, used);
  }
  std::erase(block.ops, nullptr);
}

}  // namespace

std::unique_ptr<Op> Lowered(const Op& op, Values operands, std::span<const ir::Type> types) {
  auto copy = std::make_unique<Op>(op.kind, std::move(operands), types, op.attributes);
  for (const Block& region : op.regions) copy->regions.push_back(Clone(region));
  copy->location = op.location;
  copy->Set(kLowered, int64_t{1});
  return copy;
}

Block Rewrite(const Block& block) {
  Block result;
  ir::ValueMap map;
  for (const auto& argument : block.arguments)
    map[argument.get()] = result.AddArgument(argument->type);
  result.results = Rewriter(result, false).Append(block, map);
  absl::flat_hash_set<const Value*> used;
  RemoveDeadOps(result, used);
  return result;
}

}  // namespace keel::compile
