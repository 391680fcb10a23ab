#include "compile/strips/axis.h"

#include <algorithm>
#include <numeric>

#include "compile/rewrite/combiner.h"
#include "ir/editing.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Op;
using ir::Value;

std::optional<ir::OpKind> JoinOf(const Op& op) {
  if (op.kind == kReduce)
    return StartsFromIdentity(op) ? SimpleCombiner(op.regions[0]) : std::nullopt;
  const bool sums = op.kind == kDotGeneral || op.kind == kConvolution;
  return sums && op.type().element != ir::ElementType::kBool ? std::optional(kAdd) : std::nullopt;
}

// A strip of a dimension must be one run of it, so the factor has to come first.
bool FindDims(std::span<const ir::TensorFactors> tensors, int64_t factor, std::vector<int>& dims) {
  for (const ir::TensorFactors& tensor : tensors) {
    const auto found = std::ranges::find_if(
        tensor, [&](const ir::Ints& factors) { return ir::Contains(factors, factor); });
    if (found != tensor.end() && found->front() != factor) return false;
    dims.push_back(found == tensor.end() ? kWhole : static_cast<int>(found - tensor.begin()));
  }
  return true;
}

std::optional<Cutting> AlongDim(const Op& op, bool of_result, int tensor, int dim) {
  if (DefOf(op.kind).factors == nullptr) return std::nullopt;
  const ir::FactorRule rule = DefOf(op.kind).factors(op);
  const ir::Ints& factors = (of_result ? rule.results : rule.operands)[tensor][dim];
  return factors.empty() ? std::nullopt : Cutting::Of(op, rule, factors[0]);
}

struct Edge {
  const Op* user;
  int operand;
};
using Edges = absl::flat_hash_map<const Op*, std::vector<Edge>>;  // By the op at either end.

std::optional<Axis> Spread(const Edges& edges, const Op* first, Cutting cutting) {
  Axis axis;
  axis.cuttings[first] = std::move(cutting);
  for (std::vector<const Op*> pending = {first}; !pending.empty();) {
    const Op* op = pending.back();
    pending.pop_back();
    const Cutting own = axis.cuttings.at(op);
    axis.units = std::gcd(axis.units, own.size);
    for (const auto& [user, operand] : edges.at(op)) {
      const Value& value = *user->operands[operand];
      const bool reads = user == op;
      const Op* other = reads ? value.op : user;
      const int dim = reads ? own.operands[operand] : own.results[value.index];
      if (dim == kWhole) return std::nullopt;
      if (const auto known = axis.cuttings.find(other); known != axis.cuttings.end()) {
        if (dim != (reads ? known->second.results[value.index] : known->second.operands[operand]))
          return std::nullopt;
        continue;
      }
      std::optional<Cutting> next = AlongDim(*other, reads, reads ? value.index : operand, dim);
      if (!next) return std::nullopt;
      axis.cuttings[other] = *std::move(next);
      pending.push_back(other);
    }
  }
  return axis;
}

}  // namespace

std::optional<Cutting> Cutting::Of(const Op& op, const ir::FactorRule& rule, int64_t factor) {
  const auto [size, kind] = rule.factors[factor];
  Cutting cutting = {.size = size,
                     .join = kind == ir::Factor::Kind::kReduced ? JoinOf(op) : std::nullopt};
  if ((kind != ir::Factor::Kind::kParallel && !cutting.join) || op.kind == kCustomCall ||
      !IsMovable(op) || !FindDims(rule.operands, factor, cutting.operands) ||
      !FindDims(rule.results, factor, cutting.results)) {
    return std::nullopt;
  }
  for (const Value& result : op.results) {
    const int dim = cutting.results[result.index];
    if (dim == kWhole ? !cutting.join : result.type.dims[dim] > INT32_MAX) return std::nullopt;
  }
  for (int i = 0; i < std::ssize(op.operands); ++i) {
    if (cutting.operands[i] != kWhole && op.operand_type(i).dims[cutting.operands[i]] > INT32_MAX)
      return std::nullopt;
  }
  // Cutting the groups would change their number.
  const bool cuts_groups =
      op.kind == kConvolution && cutting.operands[1] != kWhole &&
      op.Get(ir::attr::kFeatureGroupCount) * op.Get(ir::attr::kBatchGroupCount) > 1;
  return cuts_groups ? std::nullopt : std::optional(std::move(cutting));
}

std::optional<Cutting> Cutting::OfResult(const Value& result, int dim) {
  return AlongDim(*result.op, true, result.index, dim);
}

bool Cutting::CollidesWith(const Cutting& other) const {
  const auto are_apart = [](int a, int b) { return a == kWhole || a != b; };
  return !std::ranges::equal(operands, other.operands, are_apart) ||
         !std::ranges::equal(results, other.results, are_apart);
}

std::vector<Axis> AxesOf(const Region& region) {
  std::vector<Axis> axes;
  if (region.ops.empty()) return axes;
  Edges edges;
  for (const Op* op : region.ops) {
    if (DefOf(op->kind).factors == nullptr || InputsOf(*op).size() != op->operands.size())
      return axes;
    edges.try_emplace(op);
    for (int i = 0; i < std::ssize(op->operands); ++i) {
      if (!region.Makes(op->operands[i])) continue;
      edges[op].push_back({op, i});
      edges[op->operands[i]->op].push_back({op, i});
    }
  }
  const Op& first = *region.ops[0];
  const ir::FactorRule rule = DefOf(first.kind).factors(first);
  for (int64_t factor = 0; factor < std::ssize(rule.factors); ++factor) {
    std::optional<Cutting> cutting = Cutting::Of(first, rule, factor);
    std::optional<Axis> axis = cutting ? Spread(edges, &first, *std::move(cutting)) : std::nullopt;
    if (axis && axis->units > 1) axes.push_back(*std::move(axis));
  }
  return axes;
}

}  // namespace keel::compile
