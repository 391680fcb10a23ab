#include "codegen/nest/dependence.h"

#include <algorithm>

#include "base/status.h"

namespace keel::codegen {

Dependence::Dependence(const LoopNest& nest)
    : nest_(&nest), live_(nest.LiveNodes()), facts_(nest.exprs->size()) {
  KEEL_CHECK(nest.loops.size() < 8 * sizeof(LoopSet));
  for (const ir::NodeId id : live_) {
    Facts facts = OwnFacts(nest.exprs->node(id));
    nest.exprs->ForEachInput(id, [&](ir::NodeId input) {
      facts.loops |= facts_[input].loops;
      facts.depth = std::max(facts.depth, facts_[input].depth);
      facts.phase = std::max(facts.phase, facts_[input].phase);
    });
    facts_[id] = facts;
  }
}

Dependence::Facts Dependence::OwnFacts(const ir::Node& node) const {
  const int all = static_cast<int>(nest_->loops.size());
  const int outer = nest_->outer_loops();
  if (node.primitive == ir::Primitive::kLoop && node.payload != kReductionPiece) {
    const int position = PositionOf(static_cast<int>(node.payload));
    return {LoopSet{1} << position, position + 1};
  }
  // What the nest also writes must be read afresh each time.
  if (node.primitive == ir::Primitive::kLoad && nest_->buffers[node.payload].is_written) {
    return {0, outer};
  }
  if (node.primitive != ir::Primitive::kVariable) return {};
  const int64_t k = node.payload / 3;
  if (node.payload == FinalValue(k)) return {(LoopSet{1} << outer) - 1, outer, Phase::kEpilogue};
  return {(LoopSet{1} << all) - 1, all,
          node.payload == OtherValue(k) ? Phase::kMerge : Phase::kLoops};
}

std::optional<int64_t> Dependence::Stride(ir::NodeId index, int loop) const {
  int64_t stride = 0;
  for (const auto& [atom, coefficient] : nest_->exprs->affine(index).terms) {
    if (!Varies(atom, loop)) continue;
    if (nest_->exprs->node(atom).primitive != ir::Primitive::kLoop) return std::nullopt;
    stride = coefficient;
  }
  return stride;
}

int Dependence::PositionOf(int id) const {
  const Loop* loop = nest_->Find(id);
  return loop == nullptr ? -1 : static_cast<int>(loop - nest_->loops.data());
}

}  // namespace keel::codegen
