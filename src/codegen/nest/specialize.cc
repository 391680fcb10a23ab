#include "codegen/nest/specialize.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/cost_model.h"
#include "codegen/nest/merge_loops.h"
#include "codegen/nest/vectorize.h"

namespace keel::codegen {
namespace {

using ir::NodeId;
using ir::Primitive;
using Nests = std::vector<LoopNest>;
using Cutting = std::vector<Iterations>;

// These bound the code that one kernel becomes.
constexpr size_t kMostPieces = 40;
constexpr size_t kMostNodes = 2500;
constexpr int64_t kMostCopies = 16;
constexpr int64_t kLongestPeriod = 8;
// Keeps the arithmetic on indexes far from overflow.
constexpr int64_t kLargestIndex = int64_t{1} << 56;

// The iterations at which a test of an index begins to hold, or ceases to.
void AddSeams(const ir::ExprBuilder& exprs, const ir::Node& test, const Loop& loop,
              std::set<int64_t>& seams) {
  const int64_t coefficient = CoefficientOf(exprs, test.inputs[0], loop);
  auto [low, high] = exprs.bounds(test.inputs[0]);
  if (coefficient == 0 || low < -kLargestIndex || high > kLargestIndex) return;
  (coefficient > 0 ? high : low) -= coefficient * (loop.extent - 1);
  const int64_t step = std::abs(coefficient);
  // With other loops in the index, there is a stretch in which the test goes either way.
  if (high - low >= step * std::max<int64_t>(loop.extent / 4, 1)) return;
  for (const int64_t bound : {int64_t{0}, test.payload}) {
    for (const int64_t rest : {low, high}) {
      const int64_t seam =
          coefficient > 0 ? -FloorDiv(rest - bound, step) : FloorDiv(rest - bound, step) + 1;
      if (seam > 0 && seam < loop.extent) seams.insert(seam);
    }
  }
}

Cutting AtSeams(const LoopNest& nest, const Loop& loop) {
  std::set<int64_t> seams;
  for (const NodeId id : nest.LiveNodes()) {
    const ir::Node& node = nest.exprs->node(id);
    if (node.primitive == Primitive::kIndexInRange) AddSeams(*nest.exprs, node, loop, seams);
  }
  if (seams.empty() || seams.size() >= kMostPieces) return {};
  seams.insert(loop.extent);
  std::map<int64_t, ir::Ints> starts_by_length;
  int64_t start = 0;
  for (const int64_t end : seams)
    starts_by_length[end - start].push_back(std::exchange(start, end));
  Cutting cutting;
  for (auto& [length, starts] : starts_by_length) cutting.push_back({length, 1, std::move(starts)});
  return cutting;
}

// So that a division of the counter by a small number goes away.
Cutting ByPeriod(const LoopNest& nest, const Loop& loop) {
  int64_t period = 1;
  for (const NodeId id : nest.LiveNodes()) {
    const ir::Node& node = nest.exprs->node(id);
    if (node.primitive != Primitive::kQuotient && node.primitive != Primitive::kModulo) continue;
    const int64_t own =
        node.payload / std::gcd(node.payload, CoefficientOf(*nest.exprs, node.inputs[0], loop));
    if (own <= kLongestPeriod && std::lcm(period, own) <= kLongestPeriod)
      period = std::lcm(period, own);
  }
  if (period == 1 || period > loop.extent) return {};
  Cutting cutting = {{loop.extent / period, period, ir::Sequence(period)}};
  Iterations rest;
  for (int64_t i = loop.extent / period * period; i < loop.extent; ++i) rest.starts.push_back(i);
  if (!rest.starts.empty()) cutting.push_back(std::move(rest));
  return cutting;
}

Nests Apply(const LoopNest& nest, const Loop& loop, const Cutting& cutting) {
  Nests pieces;
  for (const Iterations& iterations : cutting) {
    LoopNest jammed = Jam(nest, loop.id, iterations);
    if (iterations.starts.size() == 1 || jammed.LiveNodes().size() <= kMostNodes) {
      pieces.push_back(std::move(jammed));
      continue;
    }
    for (const int64_t start : iterations.starts)
      pieces.push_back(Jam(nest, loop.id, {iterations.count, iterations.stride, {start}}));
  }
  return pieces;
}

// The last `count` of the outer loops, all of them at once.
Nests Unrolled(const LoopNest& nest, int count) {
  int64_t copies = 1;
  for (int i = nest.outer_loops() - count; i < nest.outer_loops(); ++i)
    copies = SaturatingMul(copies, nest.loops[i].extent);
  Nests pieces;
  if (copies > kMostCopies || copies * nest.LiveNodes().size() > kMostNodes) return pieces;
  for (int i = 0; i < count; ++i) {
    const LoopNest& last = pieces.empty() ? nest : pieces[0];
    const Loop loop = last.loops[last.outer_loops() - 1];
    LoopNest jammed = Jam(last, loop.id, {1, 1, ir::Sequence(loop.extent)});
    pieces.clear();
    pieces.push_back(std::move(jammed));
  }
  return pieces;
}

double Nanoseconds(const LoopNest& nest) {
  LoopNest merged = MergeLoops(nest);
  Vectorize(merged, HostTarget());
  return static_cast<double>(merged.nanoseconds);
}

class Specializer {
 public:
  explicit Specializer(LoopNest nest) { pieces_.push_back({std::move(nest)}); }

  Nests Run() && {
    const std::vector<Loop> loops(pieces_[0].nest.loops.begin(),
                                  pieces_[0].nest.loops.begin() + pieces_[0].nest.outer_loops());
    for (const Loop& loop : loops) {
      CutEach(loop.id, ByPeriod);
      CutEach(loop.id, AtSeams);
    }
    for (size_t i = 0; i < pieces_.size(); ++i) UnrollShortAxes(i);
    Nests nests;
    for (Piece& piece : pieces_)
      nests.push_back(is_cut_ ? MergeLoops(piece.nest) : std::move(piece.nest));
    return nests;
  }

 private:
  struct Piece {
    LoopNest nest;
    double nanoseconds = -1;  // Found when it is first needed.
  };

  double TimeOf(size_t i) {
    if (pieces_[i].nanoseconds < 0) pieces_[i].nanoseconds = Nanoseconds(pieces_[i].nest);
    return pieces_[i].nanoseconds;
  }

  void CutEach(int id, Cutting (*find)(const LoopNest&, const Loop&)) {
    for (size_t i = 0, count = pieces_.size(); i < count; ++i) {
      const Loop* loop = pieces_[i].nest.Find(id);
      const Cutting cutting = loop == nullptr ? Cutting() : find(pieces_[i].nest, *loop);
      if (!cutting.empty() && TimeOf(i) > cost::kWorthAPiece)
        Consider(i, Apply(pieces_[i].nest, *loop, cutting));
    }
  }

  void UnrollShortAxes(size_t i) {
    // The outermost loop is left for the lanes.
    for (int count = pieces_[i].nest.outer_loops() - 1; count > 0; --count) {
      const LoopNest& nest = pieces_[i].nest;
      if (nest.loops[nest.outer_loops() - 1].extent > kMostCopies) return;
      if (TimeOf(i) < cost::kWorthUnrolling || Consider(i, Unrolled(nest, count))) return;
    }
  }

  // Puts the nests in the place of a piece if they are clearly faster.
  bool Consider(size_t i, Nests nests) {
    if (nests.empty() || pieces_.size() + nests.size() > kMostPieces) return false;
    std::vector<Piece> others;
    double total = 0;
    for (LoopNest& nest : nests) {
      const double nanoseconds = Nanoseconds(nest);
      total += nanoseconds + cost::kWorthAPiece;
      others.push_back({std::move(nest), nanoseconds});
    }
    // Only a kernel in one piece can write over its input.
    const double needed_gain =
        nests.size() > 1 && !is_cut_ && pieces_[i].nest.works_in_place() ? 2 : 1.15;
    if (total * needed_gain > TimeOf(i)) return false;
    pieces_[i] = std::move(others[0]);
    std::move(others.begin() + 1, others.end(), std::back_inserter(pieces_));
    return is_cut_ = true;
  }

  std::vector<Piece> pieces_;
  bool is_cut_ = false;
};

}  // namespace

Nests Specialize(const LoopNest& nest) {
  LoopNest merged = MergeLoops(nest);
  const bool is_parallel = std::ranges::all_of(merged.loops, [](const Loop& loop) {
    return loop.kind == Loop::Kind::kParallel || loop.kind == Loop::Kind::kReduction;
  });
  if (is_parallel) return Specializer(std::move(merged)).Run();
  Nests whole;
  whole.push_back(std::move(merged));
  return whole;
}

}  // namespace keel::codegen
