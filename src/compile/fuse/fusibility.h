// What fusion needs to know of single ops.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "ir/graph.h"

namespace keel::compile {

enum class Role : uint8_t {
  kData,        // A constant, in memory if anything needs it there.
  kInline,      // Gives any one element on demand.
  kSeamed,      // Likewise, but cheaply only in a kernel that is cut where its parts meet.
  kReduction,   // Gives its elements in a kernel with reduction loops.
  kRoot,        // Needs a kernel of its own shape.
  kStandalone,  // Is no generated kernel.
};

Role RoleOf(const ir::Op& op);

// Whether the op reads elements of this operand many times over.
bool Rereads(const ir::Op& op, int operand);

// Whether it is a product that pairs each element of one operand with that of the other.
bool IsInnerProduct(const ir::Op& op);

// Whether a broadcast only adds a short last dimension, of which a kernel would make copies of its
// body that share the operand's element.
bool RepeatsAlongShortAxis(const ir::Op& op);

// Whether a routine can take its operands from within a larger tensor.
bool TakesWindows(const ir::Op& op);
// Whether the op is a slice that is one run of its operand's memory.
bool IsContiguousSlice(const ir::Op& op);

// Which values take so little to compute that several kernels may each do it.
class Repeatability {
 public:
  explicit Repeatability(const ir::Block& block);

  // A transpose of what reads no large tensor has nothing to gather.
  Role RoleHere(const ir::Op& op) const;
  // In ops; very large for a value that is not worth repeating.
  int Weight(const ir::Value* value) const;

 private:
  struct Entry {
    int weight = 0;
    const ir::Value* large_input = nullptr;
  };

  void Add(const ir::Op& op);

  absl::flat_hash_map<const ir::Value*, Entry> entries_;
};

// Whether computing `value` in place of loading it might read `target`.
bool MayRead(const ir::Value* value, const ir::Value* target);

}  // namespace keel::compile
