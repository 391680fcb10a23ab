#include "compile/testing/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "absl/container/node_hash_map.h"
#include "compile/testing/reference_ops.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Ints;
using ir::Op;
namespace attr = ir::attr;

using Tensors = std::vector<Numbers>;

constexpr double kLargestExactFloat = 1 << 24;
constexpr int64_t kMostWork = 1'000'000;
constexpr int64_t kWorkOfAnOp = 8;

struct GiveUp : std::exception {};

void RequireExactSum(const ir::Type& type, double magnitude) {
  if (IsFloat(type.element) && magnitude > kLargestExactFloat) throw GiveUp();
}

double Magnitude(const Numbers& terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0,
                         [](double sum, double term) { return sum + std::abs(term); });
}

class Interpreter {
 public:
  Tensors Run(const ir::Block& block, Tensors arguments) {
    for (const auto& argument : block.arguments)
      values_[argument.get()] = std::move(arguments[argument->index]);
    for (const auto& op : block.ops) {
      Spend(kWorkOfAnOp + op->type().elements());
      Tensors results = Evaluate(*op);
      for (const ir::Value& result : op->results) {
        if (op->kind != kConstant) {
          for (const double x : results[result.index]) RequireExactSum(result.type, std::abs(x));
        }
        values_[&result] = std::move(results[result.index]);
      }
    }
    return All(block.results);
  }

 private:
  void Spend(int64_t work) {
    if ((work_ += work) > kMostWork) throw GiveUp();
  }

  const Numbers& Operand(const Op& op, size_t index) const {
    return values_.at(op.operands[index]);
  }

  Tensors All(const ir::Values& values) const {
    Tensors all;
    for (const ir::Value* value : values) all.push_back(values_.at(value));
    return all;
  }

  Tensors Evaluate(const Op& op) {
    switch (op.kind) {
      case kOptimizationBarrier:
        return All(op.operands);
      case kCase: {
        const double index = Operand(op, 0)[0];
        const bool fits = index >= 0 && index < static_cast<double>(op.regions.size());
        return Run(fits ? op.regions[static_cast<size_t>(index)] : op.regions.back(), {});
      }
      case kWhile: {
        Tensors state = All(op.operands);
        while (Run(op.regions[0], state)[0][0] != 0) state = Run(op.regions[1], state);
        return state;
      }
      case kReduce:
        return Reduce(op);
      case kReduceWindow:
        return {ReduceWindow(op)};
      case kScatter:
        return {Scatter(op)};
      case kSort:
        return Sort(op);
      case kDotGeneral:
        return {Dot(op)};
      default:
        return {DefOf(op.kind).is_elementwise() ? reference::Elementwise(op, All(op.operands))
                                                : reference::Move(op, All(op.operands))};
    }
  }

  double Join(const Op& op, double a, double b) { return Run(op.regions[0], {{a}, {b}})[0][0]; }

  Tensors Reduce(const Op& op) {
    const size_t count = op.results.size();
    const ir::Type& input = op.operand_type(0);
    RequireExactSum(input, Magnitude(Operand(op, 0)));
    Tensors totals;
    for (size_t i = 0; i < count; ++i)
      totals.emplace_back(op.type().elements(), Operand(op, count + i)[0]);
    const Ints kept = ir::Complement(input.rank(), op.Get(attr::kDimensions));
    reference::ForEachIndex(input.dims, [&](const Ints& index, int64_t from) {
      const int64_t to = reference::Position(op.type().dims, ir::Pick(index, kept));
      Tensors pair(2 * count);
      for (size_t i = 0; i < count; ++i) {
        pair[i] = {totals[i][to]};
        pair[count + i] = {Operand(op, i)[from]};
      }
      const Tensors joined = Run(op.regions[0], std::move(pair));
      for (size_t i = 0; i < count; ++i) totals[i][to] = joined[i][0];
    });
    return totals;
  }

  Numbers ReduceWindow(const Op& op) {
    const Ints& dims = op.operand_type(0).dims;
    RequireExactSum(op.type(), Magnitude(Operand(op, 0)));
    Numbers totals(op.type().elements(), Operand(op, 1)[0]);
    reference::ForEachIndex(op.type().dims, [&](const Ints& index, int64_t to) {
      reference::ForEachIndex(op.Get(attr::kWindowDimensions), [&](Ints at, int64_t) {
        Spend(1);
        for (size_t d = 0; d < at.size(); ++d) {
          at[d] = (at[d] * op.Get(attr::kWindowDilations)[d]) - op.Get(attr::kPadding)[2 * d] +
                  (index[d] * op.Get(attr::kWindowStrides)[d]);
          if (at[d] < 0 || at[d] >= dims[d]) return;
        }
        totals[to] = Join(op, totals[to], Operand(op, 0)[reference::Position(dims, at)]);
      });
    });
    return totals;
  }

  Numbers Scatter(const Op& op) {
    Numbers target = Operand(op, 0);
    const Numbers& updates = Operand(op, 2);
    RequireExactSum(op.type(), Magnitude(target) + Magnitude(updates));
    const std::vector<int64_t> places = reference::Places(op, Operand(op, 1));
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] >= 0) target[places[i]] = Join(op, target[places[i]], updates[i]);
    }
    return target;
  }

  // Of one operand, along its last dimension.
  Tensors Sort(const Op& op) {
    Numbers sorted = Operand(op, 0);
    const int64_t length = op.type().dims.back();
    for (auto row = sorted.begin(); row != sorted.end(); row += length)
      std::sort(row, row + length, [&](double a, double b) { return Join(op, a, b) != 0; });
    return {sorted};
  }

  Numbers Dot(const Op& op) {
    const std::array batch = {op.Get(attr::kLhsBatchingDimensions),
                              op.Get(attr::kRhsBatchingDimensions)};
    const std::array summed = {op.Get(attr::kLhsContractingDimensions),
                               op.Get(attr::kRhsContractingDimensions)};
    std::array<Ints, 2> free;
    for (const int side : {0, 1})
      free[side] =
          ir::Complement(op.operand_type(side).rank(), ir::Join(batch[side], summed[side]));
    Numbers sums(op.type().elements());
    reference::ForEachIndex(op.type().dims, [&](const Ints& index, int64_t to) {
      double magnitude = 0;
      reference::ForEachIndex(
          ir::Pick(op.operand_type(0).dims, summed[0]), [&](const Ints& term, int64_t) {
            Spend(1);
            const auto factor = [&](int side) {
              const ir::IntSpan all(index);
              const Ints along = ir::Join(all.first(batch[0].size()),
                                          side == 0 ? all.subspan(batch[0].size(), free[0].size())
                                                    : all.last(free[1].size()),
                                          term);
              const Ints at = ir::Pick(
                  along, ir::InversePermutation(ir::Join(batch[side], free[side], summed[side])));
              return Operand(op, side)[reference::Position(op.operand_type(side).dims, at)];
            };
            const double product =
                reference::Arithmetic(kMultiply, op.type().element, factor(0), factor(1));
            sums[to] = reference::Arithmetic(kAdd, op.type().element, sums[to], product);
            magnitude += std::abs(product);
          });
      RequireExactSum(op.type(), magnitude);
    });
    return sums;
  }

  absl::node_hash_map<const ir::Value*, Numbers> values_;
  int64_t work_ = 0;
};

}  // namespace

std::optional<Tensors> Interpret(const ir::Block& program, const Tensors& arguments) {
  try {
    return Interpreter().Run(program, arguments);
  } catch (const GiveUp&) {
    return std::nullopt;
  }
}

}  // namespace keel::compile
