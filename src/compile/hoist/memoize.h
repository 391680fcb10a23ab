// Invariant work in a branch within a loop. It runs when the branch is first taken, and its results
// become state of the loop, with a flag that says whether they are there.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compile/hoist/invariants.h"
#include "ir/builder.h"

namespace keel::compile {

class Memoizer {
 public:
  // For the loops in the block, outer ones first. Takes the bytes that it keeps from `allowance`.
  void Run(ir::Block& block, int64_t& allowance);
  // Until this, the program has uses of values that are gone.
  void Finish(ir::Block& program);

 private:
  // A value that is kept between trips, as a block finds it and as it leaves it.
  struct Memo {
    ir::Value* before;  // A placeholder, until the enclosing op is known to supply it.
    ir::Value* after;
    bool is_flag = false;
  };
  using Memos = std::vector<Memo>;

  Memos Remember(ir::Block& block, const Invariants& invariants);
  Memos Within(ir::Block& block, const Variance& variance, bool is_conditional, int64_t& allowance);
  Memos ThroughCase(std::unique_ptr<ir::Op>& choice, const Variance& variance, int64_t& allowance);
  Memos ThroughLoop(std::unique_ptr<ir::Op>& loop, const Variance& variance, bool is_conditional,
                    int64_t& allowance);
  void Grow(std::unique_ptr<ir::Op>& op, Memos& memos);

  ir::ValueMap replaced_;
  ir::Block removed_;  // Its arguments are the placeholders.
  absl::flat_hash_set<const ir::Block*> run_once_;
};

}  // namespace keel::compile
