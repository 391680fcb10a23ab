// Emits the expressions of a scheduled nest, each once for every unrolled copy that it varies with.
// What does not vary with the vector loop stays a scalar.
//
// Every loop runs at least once, so whatever has been emitted can be used by all that follows.
#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/llvm/builder.h"
#include "codegen/llvm/emit_access.h"
#include "codegen/llvm/shared_divisor.h"
#include "codegen/nest/dependence.h"
#include "codegen/nest/interleaving.h"
#include "codegen/nest/loop_nest.h"
#include "codegen/nest/shortcuts.h"

namespace keel::codegen {

class ExpressionEmitter {
 public:
  ExpressionEmitter(const LlvmBuilder& llvm, const LoopNest& nest, std::span<const Value> buffers);

  const Dependence& dependence() const { return dependence_; }
  int64_t lanes() const { return lanes_; }
  int copies() const { return copies_; }

  // The i64 counter of the first lane and copy.
  void SetCounter(int loop_id, Value counter) { counters_[loop_id] = counter; }
  void SetVariable(int64_t number, int copy, Value value) { variables_[{number, copy}] = value; }
  // The lanes that no earlier step has done, if some step repeats any.
  void SetFreshLanes(Value fresh) { fresh_ = fresh; }

  // Emits what needs exactly `depth` loops, and the part of deeper addresses that is known by then.
  void EmitDepth(int depth);
  void EmitEpilogue();
  // The merges of two sets of accumulators, with as many lanes as those have.
  std::vector<Value> EmitMerge(std::span<const Value> left, std::span<const Value> right);
  void EmitStores(const std::vector<Store>& stores);

  Value Get(ir::Expr expr, int copy, int64_t lanes) const;

 private:
  using Terms = absl::InlinedVector<std::pair<Value, int64_t>, 4>;

  void Emit(ir::NodeId id);
  // With two versions where there are shortcuts. `users` has all that may need any of the nodes.
  void EmitNodes(Nodes nodes, Nodes users);
  bool IsWorthTesting(ir::NodeId condition) const;
  void EmitVersions(ir::NodeId condition, Nodes stretch);
  bool SharesDivisor(ir::NodeId id) const;
  void EmitRun(const StoreRun& run);
  Value RunningSum(const ir::Node& node, int copy);
  Value Compute(ir::NodeId id, int copy);
  Value Known(ir::NodeId id, int copy) const;
  Value Load(const ir::Node& node, int copy);
  Value LoadByShuffles(int buffer, ir::NodeId index, int64_t stride, int copy);
  int64_t BytesToPrefetch(ir::NodeId index, int buffer) const;

  // The narrowest type for the lanes of an index that is compared with or divided by `limit`.
  ir::ElementType IndexType(ir::NodeId index, int64_t limit) const;
  // Of the first lane, unless `all_lanes`. Wraps around in a narrow type.
  Value IndexValue(ir::NodeId index, int copy, ir::ElementType type, bool all_lanes);
  Value Sum(const Terms& terms, ir::ElementType type, int64_t lanes);
  // The address of the first lane, as far as loops up to `depth` decide it, less the constant.
  Value PartialAddress(int buffer, ir::NodeId index, int64_t scale, int copy, int depth);
  Value Address(int buffer, ir::NodeId index, int64_t scale, int copy);
  // The index's constant, with the copy's place in the unrolled loop.
  int64_t ConstantPart(ir::NodeId index, int copy) const;

  const LlvmBuilder& llvm_;
  const LoopNest& nest_;
  const ir::ExprBuilder& exprs_;
  Dependence dependence_;
  int vector_;  // Positions among the loops, or -1.
  int unrolled_;
  const std::vector<ir::NodeId> roots_ = nest_.Roots();
  int64_t lanes_;
  int copies_;
  Value fresh_ = nullptr;
  ir::NodeId holding_ = ir::kNoNode;  // The condition that holds in the version at hand.
  std::vector<BufferAccess> buffers_;
  std::vector<Value> values_;                                // By node, then by copy.
  absl::flat_hash_map<ir::NodeId, SharedDivisor> divisors_;  // By division.
  absl::flat_hash_map<int, Value> counters_;
  absl::flat_hash_map<std::pair<int64_t, int>, Value> variables_;
  absl::flat_hash_map<std::tuple<Terms, ir::ElementType, int64_t>, Value> sums_;
  absl::flat_hash_map<std::tuple<Value, ir::ElementType, Value>, Value> addresses_;
  // By buffer, the terms and the constant of an index, the copy, and whether it is inside.
  absl::flat_hash_map<std::tuple<int, decltype(ir::Affine::terms), int64_t, int, bool>, Value>
      windows_;
};

}  // namespace keel::codegen
