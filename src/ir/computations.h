// Finds the ops that compute the same from the same, regions included.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "ir/builder.h"

namespace keel::ir {

// The ops must outlive it, and keep their operands.
class Computations {
 public:
  // An earlier op that can stand for this one. If there is none, remembers this one.
  Op* FindOrAdd(Op& op);
  Op* Find(const Op& op) const { return Find(op, Hash(op)); }

  // For a caller that keeps an op although it has found its equal: from now on, so are their users.
  void Equate(const Op& op, Op& earlier);
  // The first values that are known to be equal to these.
  Values Representatives(ValueSpan values) const { return Remap(values, equal_); }

 private:
  size_t Hash(const Op& op) const;
  Op* Find(const Op& op, size_t hash) const;
  bool Same(const Op& a, const Op& b, ValueMap& paired) const;
  bool Same(const Block& a, const Block& b, ValueMap& paired) const;

  absl::flat_hash_map<size_t, absl::InlinedVector<Op*, 1>> by_hash_;
  ValueMap equal_;
};

}  // namespace keel::ir
