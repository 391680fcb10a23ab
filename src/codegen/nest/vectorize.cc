#include "codegen/nest/vectorize.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "base/units.h"
#include "codegen/nest/dependence.h"
#include "codegen/nest/interleaving.h"
#include "codegen/nest/shortcuts.h"

namespace keel::codegen {
namespace {

using ir::NodeId;
using ir::Primitive;

// More accumulators in flight hide that latency; a long body hides it by itself.
constexpr int kMaxInterleave = 4;
constexpr int kMaxWindowRegisters = 9;
constexpr int kShortBody = 16;
// Such a row is in the cache, and how such a body lies across lines of code decides its speed.
constexpr int kTinyBody = 8;
constexpr int64_t kLongestRow = 1024;
constexpr int kLongestChainedBody = 160;
// Chains that follow each other in one body are too far apart to overlap much.
constexpr int kMostChains = 6;
constexpr double kAccumulatorsInFlight = 8;
constexpr int64_t kMaxCopies = 8;
// Unrolled copies fill the registers, so each merge of their sums goes through memory.
constexpr int64_t kLongestUnrolledRun = 256;
// A nest with a single short sum waits for each term, but not for each run.
constexpr int64_t kLongestLoneRun = 8;
constexpr int64_t kMostLoneTerms = 64;
constexpr double kWorthTiling = 2048;
constexpr int64_t kLineBytes = 64;
constexpr int64_t kSweepBytes = 256 * kKiB;

struct Choice {
  int loop = -1;
  int64_t lanes = 1;
  double cost = 0;
};

class CostModel {
 public:
  CostModel(const LoopNest& nest, const Target& target)
      : nest_(nest), dependence_(nest), outer_(nest.outer_loops()) {
    int widest = 8;
    int innermost_size = 0;
    for (const NodeId id : dependence_.live()) {
      const Primitive primitive = nest.exprs->node(id).primitive;
      if (primitive > Primitive::kAffine) {
        if (dependence_.depth(id) > 0)
          widest = std::max(widest, BitWidth(nest.exprs->node(id).type));
        if (primitive == Primitive::kIndexInRange) widest = std::max(widest, 32);
        if (IsInner(id)) ++inner_size_;
        if (dependence_.depth(id) == std::ssize(nest.loops)) ++innermost_size;
      }
    }
    for (const Buffer& buffer : nest.buffers) {
      if (buffer.is_written) widest = std::max(widest, BitWidth(buffer.carrier));
    }
    is_mostly_loop_ = nest.loops.size() == 1 && innermost_size <= kTinyBody;
    register_lanes_ = target.vector_bits / widest;
  }

  Choice Best() const {
    Choice best = {.cost = Cost(-1, 1)};
    for (int loop = 0; loop < std::ssize(nest_.loops); ++loop) {
      const Loop::Kind kind = nest_.loops[loop].kind;
      const MergeTraits& merge = nest_.merge_traits;
      if (kind == Loop::Kind::kOrdered ||
          (loop >= outer_ && !merge.commutes && !merge.is_running_sum))
        continue;
      // The vector loop goes innermost.
      if (merge.ascends && loop >= outer_ && loop + 1 < std::ssize(nest_.loops)) continue;
      if (nest_.loops[loop].extent == 1 || ScattersToManyTargets(loop)) continue;
      // So short a loop costs more than its body, and one wide step does away with it.
      const int64_t extent = nest_.loops[loop].extent;
      const bool is_short = extent == 2 * register_lanes_ || extent == 4 * register_lanes_ ||
                            (is_mostly_loop_ && extent % (kMaxInterleave * register_lanes_) == 0 &&
                             extent <= kLongestRow);
      const bool shares_run = merge.is_running_sum && loop >= outer_;
      const int interleave =
          has_short_body() && !shares_run && (is_short || !nest_.accumulators.empty())
              ? kMaxInterleave
              : 1;
      for (int registers = 1; registers <= interleave; registers *= 2) {
        const int64_t lanes = std::min(register_lanes_ * registers, extent);
        if (registers > 1 && lanes < register_lanes_ * registers) break;
        const double cost = Cost(loop, lanes);
        if (cost <= best.cost) best = {loop, lanes, cost};
      }
      // A last step that moves back would have to wait for the store of the one before it.
      if (best.loop == loop && kind == Loop::Kind::kWindow && extent % best.lanes != 0 &&
          has_short_body() && Registers(extent) <= kMaxWindowRegisters) {
        best = {loop, extent, Cost(loop, extent)};
      }
    }
    return best;
  }

  // How many vectors to take through the body together. The processor overlaps only two or three
  // trips of a body in which each operation waits for the one before.
  int64_t ChainsInFlight(const Choice& choice) const {
    std::vector<int> depths(nest_.exprs->size());
    int longest = 0;
    int operations = 0;
    for (const NodeId id : dependence_.live()) {
      const Primitive primitive = nest_.exprs->node(id).primitive;
      if (primitive <= Primitive::kVariable || !dependence_.Varies(id, choice.loop) ||
          (!nest_.accumulators.empty() && !IsInner(id))) {
        continue;
      }
      if (primitive == Primitive::kCall || primitive == Primitive::kRunningSum) return 1;
      nest_.exprs->ForEachInput(
          id, [&](NodeId input) { depths[id] = std::max(depths[id], depths[input]); });
      longest = std::max(longest, ++depths[id]);
      ++operations;
    }
    const bool is_chain =
        longest > kShortBody && operations <= std::min(kMostChains * longest, kLongestChainedBody);
    return is_chain && choice.lanes == register_lanes_ &&
                   nest_.loops[choice.loop].extent >= 4 * kMaxInterleave * choice.lanes &&
                   choice.cost * cost::kInstruction > cost::kChunk
               ? kMaxInterleave
               : 1;
  }

  // The innermost outer loop along which a vector that the reduction loads stays the same.
  int LoopWithReuse(int vector) const {
    for (int loop = outer_ - 1; loop >= 0; --loop) {
      if (loop == vector || nest_.loops[loop].kind != Loop::Kind::kParallel) continue;
      for (const NodeId id : dependence_.live()) {
        if (nest_.exprs->node(id).primitive == Primitive::kLoad && IsInner(id) &&
            dependence_.Varies(id, vector) && !dependence_.Varies(id, loop)) {
          return loop;
        }
      }
    }
    return -1;
  }

  int64_t Registers(int64_t lanes) const { return CeilDiv(lanes, register_lanes_); }
  bool has_short_body() const { return inner_size_ <= kShortBody; }

 private:
  bool IsInner(NodeId id) const {
    return dependence_.depth(id) > outer_ && dependence_.phase(id) == Dependence::Phase::kLoops;
  }

  // Lanes would then be loaded and stored one by one, and leave nothing for threads to share.
  bool ScattersToManyTargets(int loop) const {
    const auto is_ordered = [](const Loop& other) { return other.kind == Loop::Kind::kOrdered; };
    return nest_.accumulators.empty() &&
           std::any_of(nest_.loops.begin() + loop, nest_.loops.end(), is_ordered) &&
           !dependence_.Stride(nest_.outer_stores[0].index.id, loop);
  }

  double AccessCost(NodeId index, int loop, int64_t lanes, int64_t max_shuffled) const {
    const std::optional<int64_t> stride = dependence_.Stride(index, loop);
    if (stride == 0) return 1;
    if (!stride || std::abs(*stride) > max_shuffled)
      return cost::kInstructionsPerGatheredLane * static_cast<double>(lanes);
    return static_cast<double>(Registers(lanes) * ((3 * std::abs(*stride)) - 1));
  }

  // The vector loop goes innermost. If it jumps over what other loops reach later, and is too long
  // for the cache, all that memory is fetched again each time.
  double RefetchCost(int64_t buffer, NodeId index, int loop, int64_t lanes) const {
    if (loop < 0 || loop + 1 >= outer_) return 0;
    const int64_t stride = std::abs(dependence_.Stride(index, loop).value_or(0));
    const int64_t bytes = std::min(stride, kLineBytes) * ByteWidth(nest_.buffers[buffer].carrier);
    const int64_t fetched = std::min(bytes, kLineBytes);
    if (stride <= 2 || SaturatingMul(fetched, nest_.loops[loop].extent) < kSweepBytes) return 0;
    return static_cast<double>(fetched * lanes) * cost::kCopyByte / cost::kInstruction;
  }

  double StoreCost(const std::vector<Store>& stores, int loop, int64_t lanes) const {
    double total = 0;
    for (const StoreRun& run : RunsOf(stores, nest_, dependence_, loop)) {
      const auto count = static_cast<double>(run.size());
      total += run.size() == 1
                   ? AccessCost(run[0]->index.id, loop, lanes, 1)
                   : static_cast<double>(Registers(lanes)) * count * (2 + (2 * std::log2(count)));
      total += RefetchCost(run[0]->buffer, run[0]->index.id, loop, lanes);
    }
    return total;
  }

  double NodeCost(NodeId id, int loop, int64_t lanes) const {
    const ir::Node& node = nest_.exprs->node(id);
    const auto registers = static_cast<double>(dependence_.Varies(id, loop) ? Registers(lanes) : 1);
    switch (node.primitive) {
      case Primitive::kConstant:
      case Primitive::kLoop:
      case Primitive::kAffine:
      case Primitive::kVariable:
      case Primitive::kBitcast:
        return 0;
      case Primitive::kLoad:
        return AccessCost(node.inputs[0], loop, lanes, MaxShuffledStride(lanes)) +
               (nest_.IsInside(node.inputs[0], node.payload) ? 0 : cost::kInstructionsToClip) +
               RefetchCost(node.payload, node.inputs[0], loop, lanes);
      case Primitive::kSelect:
        return IsShortcut(node) ? 0 : registers;
      case Primitive::kCall:
        return cost::kInstructionsPerCall * registers;
      case Primitive::kRunningSum:
        return loop >= outer_ ? 1 + std::log2(lanes) : registers / 2;
      case Primitive::kQuotient:
      case Primitive::kModulo:
      case Primitive::kDivide:
      case Primitive::kRemainder:
      case Primitive::kSqrt:
        return cost::kInstructionsPerDivision * registers;
      default:
        return registers;
    }
  }

  double Cost(int loop, int64_t lanes) const {
    const auto registers = static_cast<double>(Registers(lanes));
    double inner = 0;
    double outer = 1;
    for (const NodeId id : dependence_.live()) {
      if (dependence_.phase(id) == Dependence::Phase::kMerge) {
        if (loop >= outer_) outer += registers + (2 * std::log2(lanes));
      } else if (dependence_.depth(id) > 0 || nest_.loops.empty()) {
        (IsInner(id) ? inner : outer) += NodeCost(id, loop, lanes);
      }
    }
    inner += StoreCost(nest_.inner_stores, loop, lanes);
    outer += StoreCost(nest_.outer_stores, loop, lanes);
    const auto trips = [&](int first, int last) {
      double count = 1;
      for (int i = first; i < last; ++i) {
        count *= static_cast<double>(CeilDiv(nest_.loops[i].extent, i == loop ? lanes : 1));
      }
      return count;
    };
    if (!nest_.accumulators.empty()) inner = std::max(inner, cost::kInstructionsOfLatency) + 1;
    return trips(0, outer_) *
           (outer + (inner * trips(outer_, static_cast<int>(nest_.loops.size()))));
  }

  const LoopNest& nest_;
  Dependence dependence_;
  int outer_;
  int inner_size_ = 0;
  bool is_mostly_loop_ = false;
  int64_t register_lanes_ = 1;
};

// Copies of the body that share each loaded vector, as in a small matrix product.
struct Tile {
  int64_t lanes = 1;
  int64_t copies = 1;
  double cost = std::numeric_limits<double>::infinity();
};

// The accumulators, the shared vectors and one more must fit in the registers.
Tile BestTile(const LoopNest& nest, const CostModel& model, const Choice& choice, int loop,
              const Target& target) {
  Tile best;
  const int64_t extent = nest.loops[loop].extent;
  const bool reduces = nest.loops[choice.loop].kind == Loop::Kind::kReduction;
  for (int64_t lanes = choice.lanes; true; lanes /= 2) {
    const int64_t registers = model.Registers(lanes);
    const int64_t room =
        (target.vector_registers - registers - 1) / (registers * std::ssize(nest.accumulators));
    for (int64_t most = std::min(kMaxCopies, room); most >= 2; --most) {
      // Evened out, so that the last step repeats little.
      const int64_t copies = CeilDiv(extent, CeilDiv(extent, most));
      const int64_t steps =
          CeilDiv(extent, copies) * CeilDiv(nest.loops[choice.loop].extent, lanes);
      const double each =
          std::max({static_cast<double>(registers * copies),
                    static_cast<double>(registers + copies), kAccumulatorsInFlight});
      const double cost = static_cast<double>(steps) * (each + 1);
      if (cost < best.cost) best = {lanes, copies, cost};
    }
    if (registers == 1 || reduces) return best;
  }
}

bool HasOneShortSum(const LoopNest& nest) {
  return nest.unrolled_loop == kNoLoop && nest.outer_loops() + 1 == std::ssize(nest.loops) &&
         std::all_of(nest.loops.begin(), nest.loops.end() - 1, std::mem_fn(&Loop::is_one_step)) &&
         nest.loops.back().extent <= kMostLoneTerms * nest.loops.back().step;
}

// Among the loops of its own side: the outer ones or the reductions.
void MoveInnermost(LoopNest& nest, int id) {
  const auto loop = std::ranges::find(nest.loops, id, &Loop::id);
  if (loop == nest.loops.end()) return;
  const bool reduces = loop->kind == Loop::Kind::kReduction;
  std::rotate(loop, loop + 1, reduces ? nest.loops.end() : nest.loops.begin() + nest.outer_loops());
}

}  // namespace

void Vectorize(LoopNest& nest, const Target& target) {
  const CostModel model(nest, target);
  const Choice choice = model.Best();
  double cost = choice.cost;
  if (choice.loop >= 0) {
    nest.vector_loop = nest.loops[choice.loop].id;
    nest.loops[choice.loop].step = choice.lanes * model.ChainsInFlight(choice);
    // Lanes that a last step repeats would store a later sum.
    if (nest.merge_traits.is_running_sum && choice.loop >= nest.outer_loops()) {
      for (Store& store : nest.inner_stores) store.in_place = true;
    }
  }

  const bool may_repeat =
      nest.inner_stores.empty() && std::ranges::none_of(nest.outer_stores, &Store::in_place);
  if (may_repeat && model.has_short_body() && cost >= kWorthTiling) {
    const int loop = model.LoopWithReuse(choice.loop);
    const Tile tile = loop < 0 ? Tile() : BestTile(nest, model, choice, loop, target);
    if (tile.copies > 1) {
      nest.loops[choice.loop].step = tile.lanes;
      nest.unrolled_loop = nest.loops[loop].id;
      nest.loops[loop].step = tile.copies;
      nest.longest_run = kLongestUnrolledRun;
      cost /= 3;
    }
  }
  if (HasOneShortSum(nest)) nest.longest_run = kLongestLoneRun;
  nest.nanoseconds = static_cast<int64_t>(std::min(cost * cost::kInstruction, 0x1p62)) + 1;
  MoveInnermost(nest, nest.vector_loop);
}

}  // namespace keel::codegen
