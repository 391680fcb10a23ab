#include "compile/strips/strips.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "compile/hoist/invariants.h"
#include "compile/strips/loop.h"
#include "ir/editing.h"

namespace keel::compile {
namespace {

using ir::Op;
using ir::Value;

// With fewer, the other operand is not packed beforehand, and no masked block is skipped.
constexpr double kLeastRowsOfProduct = 64;
constexpr double kOwnStripsInStrip = double{cost::kStripBytes} / cost::kOwnStripBytes;

// In bytes, for all strips together unless it says otherwise.
struct Traffic {
  double saved = 0;     // Of values that are no longer stored whole.
  double copied = 0;    // Into and out of strips.
  double repeated = 0;  // For each strip: what it reads or sums whole.
  const Value* largest = nullptr;
  bool has_totals = false;  // To which each strip adds.
};

Traffic TrafficOf(const Region& region, const Axis& axis, const LargeValues& large) {
  Traffic traffic;
  absl::flat_hash_set<const Value*> counted;
  for (const Value* output : region.outputs) {
    const auto bytes = static_cast<double>(output->type.bytes());
    const bool is_joined = axis.cuttings.at(output->op).join.has_value();
    // A partial result is written and read, and so is the total.
    (is_joined ? traffic.repeated : traffic.copied) += is_joined ? 4 * bytes : bytes;
    traffic.has_totals |= is_joined;
    counted.insert(output);
  }
  for (const Op* op : region.ops) {
    for (size_t i = 0; i < op->operands.size(); ++i) {
      const Value* value = op->operands[i];
      const auto bytes = static_cast<double>(value->type.bytes());
      if (!counted.insert(value).second) continue;
      if (axis.cuttings.at(op).operands[i] == kWhole) {
        traffic.repeated += bytes;
      } else if (!region.Makes(value) && !large.IsDerived(value)) {
        traffic.copied += bytes;
      } else if (large.IsStored(value)) {
        traffic.saved += bytes;
        if (traffic.largest == nullptr || value->type.bytes() > traffic.largest->type.bytes())
          traffic.largest = value;
      }
    }
  }
  return traffic;
}

// A little less, if that leaves nothing over for a second copy of the code.
int64_t Evened(int64_t step, int64_t units) {
  constexpr int64_t kMostTries = 4096;
  for (int64_t less = step; 2 * less > step && step - less < kMostTries; --less) {
    if (units % less == 0) return less;
  }
  return step;
}

bool IsOwnStrip(const Traffic& traffic, double share) {
  return !traffic.has_totals &&
         share * static_cast<double>(traffic.largest->type.bytes()) <= cost::kMostOwnStripBytes;
}

bool CutsRowsOfProduct(const Axis& axis) {
  return std::ranges::any_of(axis.cuttings, [](const auto& entry) {
    return entry.first->kind == ir::OpKind::kDotGeneral &&
           std::ranges::count(entry.second.operands, kWhole) > 0;
  });
}

// One loop goes along two axes that repeat no work, such as attention's examples and heads. Then
// all their strips can run at once.
std::optional<Slicing> SecondSlicing(const Region& region, const Slicing& first,
                                     const Traffic& traffic, const LargeValues& large) {
  const int64_t strip_bytes = traffic.largest->type.bytes() / first.whole_strips();
  if (traffic.has_totals || CutsRowsOfProduct(first.axis) || first.axis.units % first.step != 0 ||
      strip_bytes < 2 * cost::kOwnStripBytes)
    return std::nullopt;
  for (Axis& axis : AxesOf(region)) {
    const auto collides = [&](const auto& entry) {
      return entry.second.CollidesWith(first.axis.cuttings.at(entry.first));
    };
    const Traffic own = TrafficOf(region, axis, large);
    if (own.has_totals || own.repeated > cost::kCacheBytes || CutsRowsOfProduct(axis) ||
        std::ranges::any_of(axis.cuttings, collides) ||
        SaturatingMul(axis.units, first.whole_strips()) > INT32_MAX)
      continue;
    const int64_t wanted = CeilDiv(axis.units, strip_bytes / cost::kOwnStripBytes);
    const int64_t step = Evened(wanted, axis.units);
    if (axis.units % step == 0 && step < axis.units) return Slicing{std::move(axis), step};
  }
  return std::nullopt;
}

class Cutter {
 public:
  Cutter(int64_t least_bytes, int64_t strip_bytes, bool only_for_time)
      : least_bytes_(least_bytes), strip_bytes_(strip_bytes), only_for_time_(only_for_time) {}

  // `loop` is the program's innermost one around the block.
  void Run(ir::Block& block, const Op* loop, int depth, bool is_independent_strip = false) {
    if (depth + 2 >= ir::kMaxNesting) return;
    for (const auto& op : block.ops) {
      if (op->kind != ir::OpKind::kWhile && op->kind != ir::OpKind::kCase) continue;
      for (ir::Block& region : op->regions)
        Run(region, op->kind == ir::OpKind::kWhile ? op.get() : loop, depth + 1);
    }
    const LargeValues large(
        block, is_independent_strip && only_for_time_ ? 2 * cost::kOwnStripBytes : least_bytes_);
    for (const Ops& chain : large.chains()) {
      const Region region(block, chain);
      const std::optional<Choice> choice = Choose(region, large);
      if (!choice || (only_for_time_ && loop != nullptr && CanBeHoisted(region, large, *loop)))
        continue;
      const Value& largest = *choice->traffic.largest;
      const std::optional<Slicing> second =
          only_for_time_ ? SecondSlicing(region, choice->slicing, choice->traffic, large)
                         : std::nullopt;
      const int64_t count = CeilDiv(choice->slicing.axis.units, choice->slicing.step) *
                            (second ? second->whole_strips() : 1);
      report.push_back({largest.type.ToString(), largest.op->location, largest.type.bytes(), count,
                        static_cast<int64_t>(std::min(choice->added_bytes, 0x1p62))});
      // Another axis may have to finish the job.
      Run(Replace(block, region, *choice, second, large).regions[1], nullptr, depth + 1,
          !choice->traffic.has_totals);
    }
  }

  Strips report;

 private:
  struct Choice {
    Slicing slicing;
    Traffic traffic;
    double added_bytes = 0;
    double price = 0;
  };

  std::optional<Choice> Choose(const Region& region, const LargeValues& large) const {
    std::optional<Choice> best;
    for (Axis& axis : AxesOf(region)) {
      const Traffic traffic = TrafficOf(region, axis, large);
      if (traffic.largest == nullptr) continue;
      const double share = ShareOfStrip(axis, traffic);
      if (share > 0.5 || (only_for_time_ && cost::kStripsGain * traffic.copied > traffic.saved))
        continue;
      const int64_t step = Evened(
          std::max<int64_t>(std::llround(std::floor(share * static_cast<double>(axis.units))), 1),
          axis.units);
      const double added =
          traffic.copied + (traffic.repeated * static_cast<double>(CeilDiv(axis.units, step) - 1));
      // Strips that a core has to itself are worth their greater number.
      const bool is_own = only_for_time_ && IsOwnStrip(traffic, share);
      const double price =
          is_own ? traffic.copied + ((added - traffic.copied) / kOwnStripsInStrip) : added;
      if (!best || price < best->price) best = {{std::move(axis), step}, traffic, added, price};
    }
    return best;
  }

  // Of the whole. A strip that is already small enough is cut only into a core's own.
  double ShareOfStrip(const Axis& axis, const Traffic& traffic) const {
    const auto whole = static_cast<double>(traffic.largest->type.bytes());
    const double usual = static_cast<double>(strip_bytes_) / whole;
    if (!only_for_time_) return usual;
    const double repeated = traffic.repeated / traffic.saved;
    const double rows = CutsRowsOfProduct(axis) ? kLeastRowsOfProduct : 0;
    const double own =
        std::max({cost::kOwnStripBytes / whole, repeated, rows / static_cast<double>(axis.units)});
    if (IsOwnStrip(traffic, own)) return own;
    return whole < static_cast<double>(least_bytes_)
               ? 1
               : std::max(usual, cost::kStripsGain * repeated);
  }

  // Computing it once is better than computing it in strips on every trip.
  static bool CanBeHoisted(const Region& region, const LargeValues& large, const Op& loop) {
    const Variance variance(loop);
    return std::ranges::any_of(region.ops, [&](const Op* op) {
      return std::ranges::any_of(op->operands, [&](const Value* operand) {
        return large.IsStored(operand) && !variance.Varies(*operand->op);
      });
    });
  }

  Op& Replace(ir::Block& block, const Region& region, const Choice& choice,
              const std::optional<Slicing>& second, const LargeValues& large) {
    ir::Builder builder(block);
    std::vector<std::unique_ptr<Op>> waiting;
    StripLoop built;
    for (std::unique_ptr<Op>& op : std::exchange(block.ops, {})) {
      if (!region.members.contains(op.get())) {
        (region.waiting.contains(op.get()) ? waiting : block.ops).push_back(std::move(op));
      } else if (removed_.emplace_back(std::move(op)).get() == region.ops.back()) {
        builder.set_location(choice.traffic.largest->op->location);
        built = BuildLoop(builder, region, choice.slicing, second, large);
        std::ranges::move(waiting, std::back_inserter(block.ops));
      }
    }
    ReplaceUses(block, built.outputs);
    return *built.loop;
  }

  int64_t least_bytes_;
  int64_t strip_bytes_;
  bool only_for_time_;
  // Kept so that no new op takes the address of one that an analysis knows.
  std::vector<std::unique_ptr<Op>> removed_;
};

Strips Cut(ir::Block& program, Cutter cutter) {
  cutter.Run(program, nullptr, 0);
  return std::move(cutter.report);
}

}  // namespace

Strips CutStripsToSaveTime(ir::Block& program) {
  return Cut(program, {cost::kWorthStripsBytes, cost::kStripBytes, true});
}

Strips CutStripsToSaveMemory(ir::Block& program, int64_t least_bytes) {
  return Cut(program, {least_bytes, std::min(least_bytes / 2, cost::kWorthStripsBytes), false});
}

}  // namespace keel::compile
