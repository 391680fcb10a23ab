// Which loops each expression of a nest varies with, and how its addresses move.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// Up to this stride, whole vectors and shuffles beat a gather.
constexpr int64_t MaxShuffledStride(int64_t lanes) { return lanes >= 16 ? 9 : 4; }

class Dependence {
 public:
  // When an expression can be computed, apart from the loops that it needs.
  enum class Phase : uint8_t { kLoops, kMerge, kEpilogue };

  explicit Dependence(const LoopNest& nest);

  const std::vector<ir::NodeId>& live() const { return live_; }
  // How many loops must have been entered.
  int depth(ir::NodeId id) const { return facts_[id].depth; }
  Phase phase(ir::NodeId id) const { return facts_[id].phase; }
  // `loop` is a position in the nest's list; anything below 0 is no loop.
  bool Varies(ir::NodeId id, int loop) const {
    return loop >= 0 && ((facts_[id].loops >> loop) & 1) != 0;
  }
  // How far an index moves with each iteration of a loop; none if not by a constant.
  std::optional<int64_t> Stride(ir::NodeId index, int loop) const;
  // The position of the loop with this id, or -1.
  int PositionOf(int id) const;

 private:
  // Tensors hold at most 2^46 elements and no extent is below 2, so this has a bit for each loop.
  __extension__ using LoopSet = unsigned __int128;

  struct Facts {
    LoopSet loops = 0;
    int depth = 0;
    Phase phase = Phase::kLoops;
  };

  Facts OwnFacts(const ir::Node& node) const;

  const LoopNest* nest_;
  std::vector<ir::NodeId> live_;
  std::vector<Facts> facts_;
};

}  // namespace keel::codegen
