// Bounds on integers, which decide comparisons: most often JAX's test for a negative index.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "ir/expr/expr.h"
#include "ir/graph.h"

namespace keel::compile {

// All that an integer type holds, as far as an int64_t does.
ir::Bounds BoundsOf(ir::ElementType type);
// The value of an integer splat, if an int64_t holds it.
std::optional<int64_t> IntegerIn(const ir::Value* value);

// The values must outlive it.
class Ranges {
 public:
  void Assume(const ir::Value* value, ir::Bounds bounds) { known_[value] = bounds; }
  // Of the op's result, from its operands.
  void Infer(const ir::Op& op);
  // The result of a comparison, if it is the same for every element.
  std::optional<bool> Decide(const ir::Op& compare) const;

 private:
  std::optional<ir::Bounds> Of(const ir::Value* value) const;
  std::optional<ir::Bounds> OfResult(const ir::Op& op) const;

  absl::flat_hash_map<const ir::Value*, ir::Bounds> known_;
};

}  // namespace keel::compile
