// The means from which a group's loop nest is built: loops, elements, accumulators and stores.
#pragma once

#include <functional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/nest/loop_nest.h"
#include "compile/fuse/fusion.h"
#include "compile/tile/arrangement.h"
#include "ir/expansion.h"

namespace keel::compile {

class NestBuilder final : public ir::Expansion {
 public:
  using LoopKind = codegen::Loop::Kind;
  // For each dimension in the order of Loops' calls, the extents of the loops that it is cut into.
  using Splits = std::vector<ir::Ints>;
  using Combine =
      std::function<ir::Elements(const ir::Elements& running, const ir::Elements& other)>;

  NestBuilder(codegen::LoopNest& nest, const Fusion& fusion, const Group& group,
              const Arrangement& arrangement, Splits& splits);

  // Appends loops over a dimension, inside all earlier ones, and returns its index.
  ir::Index Loop(int64_t extent, LoopKind kind);
  ir::Position Loops(ir::IntSpan dims, LoopKind kind);

  ir::Element At(const ir::Value* value, const ir::Position& position) override;
  // Makes this what At gives for a value, at any position.
  void Define(const ir::Value* value, const ir::Element& element) { defined_[value] = element; }

  // Adds accumulators. `step` gives their next values from the running ones; `merge`, if not empty,
  // joins two partial results. Returns their final values.
  ir::Elements Accumulate(const ir::Elements& start,
                          const std::function<ir::Elements(const ir::Elements&)>& step,
                          const Combine& merge = {}, codegen::MergeTraits traits = {});

  // Where an element of a stored value lies.
  ir::Index OffsetOf(const ir::Value* value, ir::Position position) const;

  enum class Level : uint8_t { kOuter, kInner };
  void Store(const ir::Value* value, const ir::Position& position, const ir::Element& element,
             Level level = Level::kOuter);
  // Replaces the elements at `offset` of values that this nest writes, by a function of them.
  void Update(std::span<const ir::Value> values, ir::Index offset,
              const std::function<ir::Elements(const ir::Elements&)>& change);

  // Cuts dimensions so that another attempt needs fewer divisions. Returns whether it cut any.
  bool RefineSplits();
  // The value in each of the nest's buffers.
  const std::vector<const ir::Value*>& operands() const { return operands_; }

 private:
  int BufferOf(const ir::Value* value);
  ir::Element Load(const ir::Value* value, ir::Index offset);
  void StoreAt(const ir::Value* value, ir::Index offset, const ir::Element& element, Level level);
  bool IsInMemory(const ir::Value* value) const;

  codegen::LoopNest& nest_;
  const Fusion& fusion_;
  const Arrangement& arrangement_;
  Splits& splits_;
  size_t dimensions_ = 0;
  std::vector<std::pair<size_t, size_t>> place_of_loop_;  // In `splits_`.
  absl::flat_hash_set<const ir::Value*> computed_here_;
  absl::flat_hash_map<const ir::Value*, ir::Element> defined_;
  absl::flat_hash_map<std::pair<const ir::Value*, ir::Ints>, ir::Element> known_;
  absl::flat_hash_map<const ir::Value*, int> buffer_of_;
  std::vector<const ir::Value*> operands_;
};

}  // namespace keel::compile
