// The calls that were inlined into one block. A function that is called again with equal arguments
// is not inlined again, so recursion with shared subproblems stays as small as it was written.
#pragma once

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "import/syntax.h"
#include "ir/computations.h"

namespace keel::import {

class InlinedCalls {
 public:
  explicit InlinedCalls(const ir::Block& block) : block_(block) {}

  const ir::Block& block() const { return block_; }
  // The results of an equal call without effects, or else those that `add_ops` gives.
  ir::Values Inline(const syntax::Operation& function, ir::ValueSpan arguments,
                    absl::FunctionRef<ir::Values()> add_ops);

 private:
  void CompareNewOps();

  const ir::Block& block_;
  ir::Computations computations_;
  size_t compared_ = 0;
  size_t end_of_effects_ = 0;  // All ops from here to `compared_` are movable.
  absl::flat_hash_map<std::pair<const syntax::Operation*, ir::Values>, ir::Values> results_;
};

}  // namespace keel::import
