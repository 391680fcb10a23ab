// One fused kernel before it is machine code: perfectly nested loops over scalar expressions.
//
//   for each outer loop:
//     accumulators = start
//     for each reduction loop:  accumulators = next;  inner stores
//     outer stores
//
// Within an iteration, every load comes before every store.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "ir/expr/element.h"
#include "ir/expr/expr.h"

namespace keel::codegen {

struct Loop {
  enum class Kind : uint8_t {
    kParallel,
    kWindow,  // Independent while the loops around it stand still: for lanes, not for threads.
    kOrdered,
    kReduction,
  };

  int id = 0;  // What ExprBuilder::Loop was given.
  int64_t extent = 1;
  Kind kind = Kind::kParallel;
  // Lanes or unrolled copies. Where it does not divide the extent, the last step moves back to end
  // at the extent, so that one body serves and no access needs a mask.
  int64_t step = 1;
  // A multiple of the step: how much of the loop one chunk runs. 0 for all of it.
  int64_t piece = 0;

  // A remainder shorter than a step joins the last piece.
  int64_t pieces() const {
    return piece == 0 ? 1 : (extent / piece) + (extent % piece >= step ? 1 : 0);
  }
  bool is_one_step() const { return extent == step; }
  bool overlaps() const { return extent % step != 0; }
};

struct Buffer {
  ir::ElementType carrier = ir::ElementType::kF32;
  int64_t length = 0;  // In carriers: twice the elements of a complex tensor.
  bool is_written = false;
  // If not 0, each load also fetches what lies so many bytes further on, for a later chunk.
  int64_t bytes_to_next_chunk = 0;

  int64_t bytes() const { return SaturatingMul(length, ByteWidth(carrier)); }
};

struct Store {
  int buffer = 0;
  ir::Index index;  // In elements.
  ir::Element value;
  bool in_place = false;  // The memory may also be an input.
};

// A load or a store.
struct Access {
  int buffer = 0;
  ir::NodeId index = ir::kNoNode;
  int64_t carriers = 1;  // In each unit of the index: 2 where a complex number is stored.
};

// The numbers of the variables through which expressions see accumulator `k`.
constexpr int64_t RunningValue(int64_t k) { return 3 * k; }
constexpr int64_t OtherValue(int64_t k) { return (3 * k) + 1; }
constexpr int64_t FinalValue(int64_t k) { return (3 * k) + 2; }

struct Accumulator {
  ir::Expr start;
  ir::Expr next;  // Of the running values.
  // Of the running and the other values. Present only if the reduction may be cut into runs, each
  // begun from `start`. The running value comes from the earlier run.
  ir::Expr merge;
};

// What holds for the merge of a nest's accumulators.
struct MergeTraits {
  bool commutes = false;        // Runs may interleave, as lanes do.
  bool ascends = false;         // Each run must still meet its terms in their order.
  bool is_running_sum = false;  // Then there is no merge, and lanes share one run.
  bool rounds = false;          // Its error grows with the length of a run, so runs are kept short.
};

inline constexpr int kNoLoop = -1;
inline constexpr int64_t kLongestRun = 32;
// The id of an index that counts the pieces of the reduction loops.
inline constexpr int kReductionPiece = 1 << 20;

struct LoopNest {
  std::unique_ptr<ir::ExprBuilder> exprs = std::make_unique<ir::ExprBuilder>();
  // Outermost first and reductions last. A nest with accumulators has a reduction loop, which is
  // the only loop that may have an extent of 1.
  std::vector<Loop> loops;
  std::vector<Buffer> buffers;
  std::vector<Accumulator> accumulators;
  MergeTraits merge_traits;
  std::vector<Store> inner_stores;
  std::vector<Store> outer_stores;

  // Set by scheduling. The first two are ids.
  int vector_loop = kNoLoop;
  int unrolled_loop = kNoLoop;
  // A sum that rounds adds at most this many terms one after the other. Such sums are summed in the
  // same way, so that the error grows with the logarithm of the length.
  int64_t longest_run = kLongestRun;
  int64_t nanoseconds = 0;

  bool has_merge() const { return !accumulators.empty() && accumulators[0].merge; }
  // Lanes that a last step repeats then see changed inputs, so none of their results may be stored.
  bool works_in_place() const;
  // Otherwise a load has to keep its lanes within the buffer.
  bool IsInside(ir::NodeId index, int64_t buffer) const;
  int outer_loops() const;
  // How many of the outermost loops are parallel.
  int independent_loops() const;
  const Loop* Find(int id) const;
  int64_t chunks() const;
  // Whether a chunk needs the ones before it to have ended.
  bool has_ordered_chunks() const;
  // The nodes that the stores depend on, in ascending order.
  std::vector<ir::NodeId> LiveNodes() const;
  // Those that the accumulators and the stores hold themselves.
  std::vector<ir::NodeId> Roots() const;
  std::vector<Access> Accesses() const;
};

// By how much an index grows with the loop's counter, as far as that is one of its terms.
int64_t CoefficientOf(const ir::ExprBuilder& exprs, ir::NodeId index, const Loop& loop);

// Gives the index, built in `target`, that takes the place of a loop's counter.
using LoopSubstitution = std::function<ir::Index(ir::ExprBuilder& target, int loop)>;

// A buffer's new place in the list, and the carrier at which it now starts.
struct BufferMove {
  int buffer = 0;
  int64_t start = 0;
};

// A copy with only the live nodes. `moves` has an entry for each buffer, or none.
LoopNest Rebuild(const LoopNest& nest, const LoopSubstitution& substitution = {},
                 std::span<const BufferMove> moves = {});

// Some iterations of a loop: `count` of them from each start, `stride` apart.
struct Iterations {
  int64_t count = 1;
  int64_t stride = 1;
  ir::Ints starts;
};

// Only those iterations of a parallel loop, with a copy of the body for each start. Indexes are
// simplified for their new bounds. Not for a scheduled nest.
LoopNest Jam(const LoopNest& nest, int id, const Iterations& iterations);

// Equal for two nests only if they would give the same code.
void AppendKey(const LoopNest& nest, std::string& key);
void AppendKey(int64_t number, std::string& key);

}  // namespace keel::codegen
