// Finds the ops that hand large tensors to each other.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/graph.h"

namespace keel::compile {

using Ops = std::vector<ir::Op*>;
using OpSet = absl::flat_hash_set<const ir::Op*>;

// Of one block, as it is when this is made.
class LargeValues {
 public:
  LargeValues(const ir::Block& block, int64_t least_bytes);

  // Groups of ops that large values connect, and that store at least one. Each is in order.
  const std::vector<Ops>& chains() const { return chains_; }
  // Whether fusion would probably leave it in memory.
  bool IsStored(const ir::Value* value) const { return stored_.contains(value); }
  // Whether it is cheap to make again from small values and those of outer blocks, as a mask is.
  // Such a value connects nothing.
  bool IsDerived(const ir::Value* value) const { return derived_.contains(value); }

 private:
  bool IsLarge(const ir::Value* value) const { return value->type.bytes() >= least_bytes_; }
  bool Derives(const ir::Op& op);
  void Link(const ir::Op& op);
  const ir::Op* HeadOf(const ir::Op* op);

  int64_t least_bytes_;
  absl::flat_hash_map<const ir::Value*, bool> derived_;  // Whether from a large value.
  absl::flat_hash_map<const ir::Value*, int> uses_;      // Of the other large ones made here.
  absl::flat_hash_set<const ir::Value*> stored_;
  absl::flat_hash_map<const ir::Op*, const ir::Op*> towards_head_;
  std::vector<Ops> chains_;
};

// A chain with all that lies between its ops, so that it could run as one.
struct Region {
  Region(const ir::Block& block, const Ops& chain);

  bool Makes(const ir::Value* value) const { return members.contains(value->op); }

  Ops ops;  // Empty if some of the chain have left the block.
  OpSet members;
  OpSet waiting;       // Other ops before its last, which must come after it.
  ir::Values outputs;  // What the rest of the block needs of it.
};

}  // namespace keel::compile
