#include "codegen/nest/schedule.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/arithmetic.h"
#include "base/cores.h"
#include "base/cost_model.h"
#include "base/units.h"
#include "codegen/nest/merge_loops.h"
#include "codegen/nest/vectorize.h"

namespace keel::codegen {
namespace {

using ir::Expr;
using ir::Index;

// Partial results may take this much memory, so that threads can share a reduction. If that leaves
// chunks too long to cancel, they may take the larger amount.
constexpr double kPartialBytes = 64 * kKiB;
constexpr double kPartialBytesToCancel = 16 * kMiB;
// A sum down columns reads this many rows at a time: as many streams as prefetchers follow.
// They follow fewer from memory than from a shared cache.
constexpr int64_t kRowsAtATime = 32;
constexpr int64_t kFarRowsAtATime = 16;

int64_t Steps(const Loop& loop) { return CeilDiv(loop.extent, loop.step); }

double Steps(std::span<const Loop> loops) {
  double count = 1;
  for (const Loop& loop : loops) count *= static_cast<double>(Steps(loop));
  return count;
}

int64_t Pieces(std::span<const Loop> loops) {
  int64_t count = 1;
  for (const Loop& loop : loops) count = SaturatingMul(count, loop.pieces());
  return count;
}

// Cuts the loops into about `wanted` pieces, outermost first.
void Cut(std::span<Loop> loops, double wanted) {
  for (Loop& loop : loops) {
    if (wanted < 2) return;
    const auto count = static_cast<int64_t>(std::min(wanted, static_cast<double>(Steps(loop))));
    loop.piece = CeilDiv(Steps(loop), count) * loop.step;
    wanted /= static_cast<double>(count);
  }
}

// Whether lanes run along rows that lie far apart in a tensor too large for the cache, and each
// element is read once. The partial results of kRowsAtATime rows are then a small part of it.
bool WalksDownColumns(const LoopNest& nest) {
  const Loop* vector = nest.Find(nest.vector_loop);
  if (vector == nullptr || vector->kind == Loop::Kind::kReduction || Steps(*vector) < 2 ||
      nest.unrolled_loop != kNoLoop) {
    return false;
  }
  int64_t bytes = SaturatingMul(vector->extent, ByteWidth(nest.accumulators[0].start.type()));
  int64_t iterations = 1;
  for (const Loop& loop : nest.loops) {
    iterations = SaturatingMul(iterations, loop.extent);
    if (loop.kind == Loop::Kind::kReduction) bytes = SaturatingMul(bytes, loop.extent);
  }
  return bytes > cost::kCacheBytes && std::ranges::any_of(nest.buffers, [&](const Buffer& buffer) {
           return buffer.length >= iterations;
         });
}

// Into how many pieces to cut a reduction whose partial results are joined by another nest.
double WantedPieces(const LoopNest& nest, std::span<const Loop> outer,
                    std::span<const Loop> inner) {
  double layer_bytes = 0;
  for (const Accumulator& accumulator : nest.accumulators)
    layer_bytes += ByteWidth(accumulator.start.type());
  for (const Loop& loop : outer) layer_bytes *= static_cast<double>(loop.extent);
  const auto total = static_cast<double>(nest.nanoseconds);
  const double each = total / Steps(outer);
  const double to_share = each > 4 * cost::kChunk ? each / cost::kChunk : 1;
  const bool is_far = layer_bytes * Steps(inner) >= cost::kWorthStripsBytes;
  const double runs = Steps(inner) / (is_far ? kFarRowsAtATime : kRowsAtATime);
  const double to_stream = WalksDownColumns(nest) ? std::min(runs, total / cost::kShare) : 1;
  return std::max({std::min(to_share, kPartialBytes / layer_bytes),
                   std::min(each / cost::kLongestChunk, kPartialBytesToCancel / layer_bytes),
                   to_stream});
}

// A kernel that does little to each element waits for memory.
void AllowForMemory(LoopNest& nest) {
  double iterations = 1;
  for (const Loop& loop : nest.loops) iterations *= static_cast<double>(loop.extent);
  std::vector<double> accesses(nest.buffers.size());
  for (const Access& access : nest.Accesses()) accesses[access.buffer] += iterations;
  double bytes = 0;
  for (size_t i = 0; i < accesses.size(); ++i) {
    const Buffer& buffer = nest.buffers[i];
    bytes += std::min(accesses[i], static_cast<double>(buffer.length)) * ByteWidth(buffer.carrier);
  }
  if (bytes > cost::kCacheBytes)
    nest.nanoseconds = std::max(nest.nanoseconds, static_cast<int64_t>(bytes * cost::kStreamByte));
}

void CutIntoChunks(LoopNest& nest, bool may_cut_reduction) {
  const std::span<Loop> outer = std::span(nest.loops).first(nest.outer_loops());
  const std::span<Loop> inner = std::span(nest.loops).subspan(outer.size());
  const auto total = static_cast<double>(nest.nanoseconds);
  if (may_cut_reduction) {
    Cut(inner, nest.has_merge() ? WantedPieces(nest, outer, inner)
                                : total / Steps(outer) / cost::kLongChunk);
  }
  // Cutting any other loop would make the chunks wait for each other.
  const std::span<Loop> independent = outer.first(nest.independent_loops());
  const double to_share = std::min<double>(ChunksToShare(total), Steps(independent));
  const bool is_enough = Steps(independent) > 1 && total / Steps(independent) < cost::kLongestChunk;
  Cut(is_enough ? independent : outer,
      std::max(total / cost::kChunk, to_share) / static_cast<double>(Pieces(inner)));
}

// Where each accumulator's partial results go: one for each outer iteration, `layers` times over.
class Partials {
 public:
  Partials(LoopNest& nest, int64_t layers) : first_buffer_(static_cast<int>(nest.buffers.size())) {
    outer_.assign(nest.loops.begin(), nest.loops.begin() + nest.outer_loops());
    for (const Loop& loop : outer_) layer_size_ *= loop.extent;
    for (const Accumulator& accumulator : nest.accumulators) {
      nest.buffers.push_back({accumulator.start.type(), SaturatingMul(layer_size_, layers), true});
    }
  }

  int buffer(size_t k) const { return first_buffer_ + static_cast<int>(k); }

  Index At(Index layer) const {
    Index index = layer;
    for (const Loop& loop : outer_) {
      index = (index * loop.extent) + layer.builder->Loop(loop.id, loop.extent);
    }
    return index;
  }

  void AddStores(LoopNest& nest, Index layer) const {
    for (size_t k = 0; k < nest.accumulators.size(); ++k) {
      const Expr final_value = nest.exprs->Variable(nest.accumulators[k].start.type(),
                                                    FinalValue(static_cast<int64_t>(k)));
      nest.outer_stores.push_back({buffer(k), At(layer), final_value});
    }
  }

 private:
  int first_buffer_;
  std::vector<Loop> outer_;
  int64_t layer_size_ = 1;
};

// Each piece of the reduction takes up where the one before it stopped.
void CarryBetweenPieces(LoopNest& nest, int64_t pieces) {
  const Partials carry(nest, 1);
  const Index zero = nest.exprs->Constant(0);
  const Expr is_first = InRange(nest.exprs->Loop(kReductionPiece, pieces), 1);
  for (size_t k = 0; k < nest.accumulators.size(); ++k) {
    Expr& start = nest.accumulators[k].start;
    start =
        Select(is_first, start, nest.exprs->Load(start.type(), carry.buffer(k), carry.At(zero)));
  }
  carry.AddStores(nest, zero);
  for (auto* stores : {&nest.inner_stores, &nest.outer_stores}) {
    for (Store& store : *stores) store.in_place = true;
  }
}

// Leaves `nest` to store each piece's result, and returns the nest that joins them.
LoopNest SplitOffJoin(LoopNest& nest, int64_t pieces) {
  const Partials partials(nest, pieces);
  const Loop over_pieces = {static_cast<int>(nest.loops.size()), pieces, Loop::Kind::kReduction};

  LoopNest join = Rebuild(nest);
  join.inner_stores.clear();
  join.vector_loop = join.unrolled_loop = kNoLoop;
  join.longest_run = kLongestRun;
  join.loops.resize(nest.outer_loops());
  for (Loop& loop : join.loops) loop = {loop.id, loop.extent, loop.kind};
  join.loops.push_back(over_pieces);
  const Index at = partials.At(join.exprs->Loop(over_pieces.id, pieces));
  std::vector<std::pair<Expr, Expr>> loads;
  for (int64_t k = 0; k < std::ssize(join.accumulators); ++k) {
    const ir::ElementType type = join.accumulators[k].start.type();
    join.buffers[partials.buffer(k)].is_written = false;
    loads.emplace_back(join.exprs->Variable(type, OtherValue(k)),
                       join.exprs->Load(type, partials.buffer(k), at));
  }
  for (Accumulator& accumulator : join.accumulators) {
    accumulator.next = Replace(accumulator.merge, loads);
  }

  nest.outer_stores.clear();
  partials.AddStores(nest, nest.exprs->Loop(kReductionPiece, pieces));
  return join;
}

}  // namespace

bool ScheduleInBoxes(LoopNest& nest, ir::IntSpan box) {
  const int last = nest.loops.back().id;
  Vectorize(nest, HostTarget());
  AllowForMemory(nest);
  if (nest.vector_loop != last) return false;
  for (size_t i = 0; i < box.size(); ++i) {
    Loop& loop = nest.loops[i];
    if (box[i] >= loop.extent) continue;
    loop.piece = box[i];
    loop.step = std::gcd(loop.step, loop.piece);
    if (loop.pieces() != CeilDiv(loop.extent, loop.piece)) return false;
  }
  return true;
}

std::vector<LoopNest> Schedule(LoopNest nest) {
  std::vector<LoopNest> nests;
  nests.push_back(std::move(nest));
  LoopNest& first = nests[0];
  Vectorize(first, HostTarget());
  AllowForMemory(first);
  // An epilogue that reads what it writes must run exactly once, and so must each unrolled copy.
  const bool may_cut = std::ranges::none_of(first.outer_stores, &Store::in_place) &&
                       (first.has_merge() || first.unrolled_loop == kNoLoop);
  CutIntoChunks(first, may_cut);

  const int64_t pieces = Pieces(std::span(first.loops).subspan(first.outer_loops()));
  if (pieces > 1 && first.has_merge()) {
    LoopNest join = MergeLoops(SplitOffJoin(first, pieces));
    Vectorize(join, HostTarget());
    CutIntoChunks(join, false);
    nests.push_back(std::move(join));
  } else if (pieces > 1) {
    CarryBetweenPieces(first, pieces);
  }
  return nests;
}

}  // namespace keel::codegen
