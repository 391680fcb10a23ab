// Gives every tensor its address. Tensors share one storage where that saves a copy or lets a
// kernel work in place; storages that are never alive together share the arena.
#pragma once

#include <cstdint>
#include <vector>

#include "compile/memory/liveness.h"
#include "compile/tile/flow.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

class MemoryPlan {
 public:
  explicit MemoryPlan(const Flow& flow);

  // The one tensor that stands for all that share this one's storage.
  TensorId Leader(TensorId tensor) const { return leaders_[tensor]; }
  runtime::Slot SlotOf(const Touch& touch) const;
  // Whether a copy is still needed.
  bool Moves(const Task& copy) const;
  // Whether the storage holds something when an iteration of the loop begins.
  bool IsAliveAt(TensorId leader, const Task& loop) const;
  int64_t arena_bytes() const { return arena_bytes_; }

 private:
  TensorId Find(TensorId tensor);
  void Join(TensorId a, TensorId b);
  bool TryJoin(TensorId a, TensorId b);
  void ShareAcrossCopies();
  void ShareInPlace(const Tasks& tasks);
  void LayOutArena();

  const Flow& flow_;
  Liveness liveness_;  // By leader, like the next.
  std::vector<std::optional<runtime::Slot>> slots_;
  std::vector<TensorId> leaders_;
  int64_t arena_bytes_ = 0;
};

}  // namespace keel::compile
