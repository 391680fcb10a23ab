#include "compile/rewrite/narrow_reads.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/arithmetic.h"
#include "ir/editing.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Ints;
using ir::Op;
using ir::Value;

// An op is repeated for each part, so their number bounds the growth of the program.
constexpr size_t kMostParts = 16;

struct Box {
  Ints starts;
  Ints sizes;

  static Box Whole(const ir::Type& type) { return {Ints(type.rank(), 0), type.dims}; }
  int64_t elements() const { return SaturatingProduct(sizes); }
  Box Hull(const Box& other) const {
    Box hull = *this;
    for (size_t d = 0; d < starts.size(); ++d) {
      hull.starts[d] = std::min(starts[d], other.starts[d]);
      hull.sizes[d] =
          std::max(starts[d] + sizes[d], other.starts[d] + other.sizes[d]) - hull.starts[d];
    }
    return hull;
  }
  bool operator==(const Box&) const = default;
};
using Boxes = absl::InlinedVector<Box, 1>;

Box BoxOf(const Op& slice) {
  Box box = {slice.Get(ir::attr::kStartIndices), slice.Get(ir::attr::kLimitIndices)};
  for (size_t d = 0; d < box.sizes.size(); ++d) box.sizes[d] -= box.starts[d];
  return box;
}

Box HullOf(const Boxes& boxes) {
  Box hull = boxes[0];
  for (const Box& box : boxes) hull = hull.Hull(box);
  return hull;
}

// An op whose attributes say nothing of the sizes of its parallel dimensions, seen through its
// sharding rule: a part of the result is the same op on parts of the operands.
class Parallel {
 public:
  static bool Applies(const Op& op) {
    return op.results.size() == 1 && !op.operands.empty() && DefOf(op.kind).factors != nullptr &&
           op.kind != kSlice && op.kind != kDynamicSlice && op.kind != kGather &&
           op.kind != kCustomCall;
  }

  explicit Parallel(const Op& op) : op_(op), rule_(DefOf(op.kind).factors(op)) {}

  // The smallest part around `box` that the op can compute by itself.
  Box Around(Box box) const {
    for (int d = 0; d < op_.type().rank(); ++d) {
      if (IsFree(rule_.results[0][d])) continue;
      box.starts[d] = 0;
      box.sizes[d] = op_.type().dims[d];
    }
    return box;
  }

  Box OfOperand(int operand, const Box& part) const {
    Box box = Box::Whole(op_.operand_type(operand));
    const ir::TensorFactors& result = rule_.results[0];
    for (size_t d = 0; d < box.sizes.size(); ++d) {
      const Ints& factors = rule_.operands[operand][d];
      const auto same = std::ranges::find(result, factors);
      if (same == result.end() || !IsFree(factors)) continue;
      box.starts[d] = part.starts[same - result.begin()];
      box.sizes[d] = part.sizes[same - result.begin()];
    }
    return box;
  }

 private:
  bool IsFree(const Ints& factors) const {
    if (factors.size() != 1 || rule_.factors[factors[0]].kind != ir::Factor::Kind::kParallel)
      return false;
    return std::ranges::none_of(rule_.operands | std::views::join, [&](const Ints& others) {
      return others.size() > 1 && ir::Contains(others, factors[0]);
    });
  }

  const Op& op_;
  ir::FactorRule rule_;
};

class Narrower {
 public:
  void Run(ir::Block& block) {
    FindOrigins(block);
    for (const Value* result : block.results) Need(result, Box::Whole(result->type));
    for (const auto& op : block.ops | std::views::reverse) Plan(*op);
    if (parts_.empty()) return;
    ir::Builder builder(block);
    for (std::unique_ptr<Op>& op : std::exchange(block.ops, {})) {
      builder.set_location(op->location);
      if (parts_.contains(op.get())) AddParts(builder, *op);
      if (op->kind == kSlice) Redirect(*op);
      builder.Insert(std::move(op));
    }
  }

 private:
  // Fusion reads through other values by itself.
  enum class Origin : uint8_t {
    kWork,   // Something that computes whole tensors.
    kStack,  // A concatenation: its parts are better off apart, where none waits for the others.
  };

  struct Part {
    Box box;
    Value* value = nullptr;
  };

  void FindOrigins(const ir::Block& block) {
    for (const auto& op : block.ops) {
      if (!Parallel::Applies(*op)) continue;
      if (op->kind == kConcatenate) origins_[op->result()] = Origin::kStack;
      if (!DefOf(op->kind).is_fusable()) origins_[op->result()] = Origin::kWork;
      for (const Value* operand : op->operands) {
        const auto found = origins_.find(operand);
        if (found == origins_.end()) continue;
        if (found->second == Origin::kWork) {
          origins_.try_emplace(op->result(), Origin::kWork);
        } else if (DefOf(op->kind).is_elementwise()) {
          origins_[op->result()] = Origin::kStack;
        }
      }
    }
  }

  void Need(const Value* value, const Box& box) {
    if (!origins_.contains(value)) return;
    Boxes& boxes = needed_[value];
    if (std::ranges::count(boxes, box) == 0) boxes.push_back(box);
    if (boxes.size() > kMostParts) boxes = {HullOf(boxes)};
  }

  // None if the op is best left whole.
  Boxes ChooseParts(const Op& op, const Boxes& needed) const {
    if (std::ranges::count(needed, Box::Whole(op.type())) != 0) return {};
    const Parallel parallel(op);
    Boxes parts;
    int64_t elements = 0;
    for (const Box& box : needed) {
      if (std::ranges::count(parts, parallel.Around(box)) != 0) continue;
      elements += parts.emplace_back(parallel.Around(box)).elements();
    }
    const bool is_stack = origins_.at(op.result()) == Origin::kStack;
    const Box hull = HullOf(parts);
    if (parts.size() > 1 && elements <= hull.elements() / (is_stack ? 1 : 4)) return parts;
    return 4 * hull.elements() <= 3 * op.type().elements() ? Boxes{hull} : Boxes{};
  }

  void Plan(const Op& op) {
    if (op.kind == kSlice) return Need(op.operands[0], BoxOf(op));
    const auto needed = op.results.empty() ? needed_.end() : needed_.find(op.result());
    const Boxes boxes = needed == needed_.end() ? Boxes{} : ChooseParts(op, needed->second);
    if (boxes.empty()) {
      for (const Value* input : InputsOf(op)) Need(input, Box::Whole(input->type));
      return;
    }
    const Parallel parallel(op);
    for (const Box& box : boxes) {
      parts_[&op].push_back({box});
      for (int i = 0; i < std::ssize(op.operands); ++i)
        Need(op.operands[i], parallel.OfOperand(i, box));
    }
  }

  // The part that holds the box, or else the value itself.
  Part Holder(Value* value, const Box& box) const {
    if (const auto found = parts_.find(value->op); found != parts_.end()) {
      for (const Part& part : found->second) {
        if (part.box.Hull(box) == part.box) return part;
      }
    }
    return {Box::Whole(value->type), value};
  }

  static std::pair<Ints, Ints> RangeIn(const Part& holder, const Box& box) {
    Ints starts = box.starts;
    Ints limits = box.sizes;
    for (size_t d = 0; d < starts.size(); ++d) limits[d] += starts[d] -= holder.box.starts[d];
    return {starts, limits};
  }

  void AddParts(ir::Builder& builder, const Op& op) {
    const Parallel parallel(op);
    for (Part& part : parts_.at(&op)) {
      ir::Values operands;
      for (int i = 0; i < std::ssize(op.operands); ++i) {
        const Box box = parallel.OfOperand(i, part.box);
        const Part holder = Holder(op.operands[i], box);
        auto [starts, limits] = RangeIn(holder, box);
        operands.push_back(builder.Slice(holder.value, std::move(starts), std::move(limits)));
      }
      const ir::Type type = op.type().WithDims(part.box.sizes);
      part.value = builder.Insert(CloneOnto(op, std::move(operands), {&type, 1}))[0];
    }
  }

  void Redirect(Op& slice) const {
    const Part holder = Holder(slice.operands[0], BoxOf(slice));
    auto [starts, limits] = RangeIn(holder, BoxOf(slice));
    slice.operands[0] = holder.value;
    slice.Set(ir::attr::kStartIndices, std::move(starts));
    slice.Set(ir::attr::kLimitIndices, std::move(limits));
  }

  absl::flat_hash_map<const Value*, Origin> origins_;
  absl::flat_hash_map<const Value*, Boxes> needed_;
  absl::flat_hash_map<const Op*, std::vector<Part>> parts_;
};

}  // namespace

void NarrowReads(ir::Block& program) {
  bool has_slices = false;
  for (const auto& op : program.ops) {
    has_slices = has_slices || op->kind == kSlice;
    if (op->kind != kWhile && op->kind != kCase) continue;
    for (ir::Block& region : op->regions) NarrowReads(region);
  }
  if (has_slices) Narrower().Run(program);
}

}  // namespace keel::compile
