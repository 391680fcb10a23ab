// Goes through a program from its first op to its last, applies the rules of rules.h, shares equal
// computations, and simplifies loops and branches.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "compile/rewrite/ranges.h"
#include "compile/rewrite/rules.h"
#include "ir/builder.h"
#include "ir/computations.h"

namespace keel::compile {

class Simplifier;
// Gets each op of the program once, but none that a rule builds.
using OpRewrite = Replacement (*)(Simplifier& builder, const ir::Op& op);

// Leaves dead ops behind.
void Simplify(ir::Block& program, OpRewrite rewrite = nullptr);

// Builds one block.
class Simplifier final : public ir::Builder {
 public:
  // What the blocks of a program share.
  struct Context {
    OpRewrite rewrite = nullptr;
    ir::ValueMap replaced;
    Ranges ranges;
    // Kept so that no new value takes the address of one that is known here.
    std::vector<std::unique_ptr<ir::Op>> removed_ops;
    std::deque<ir::Block> removed_blocks;
  };

  Simplifier(ir::Block& block, Context& context, const Simplifier* outer, bool in_loop);

  // Simplifies the ops that the block has.
  void Run() { block().results = TakeOps(block()); }

  bool in_loop() const { return in_loop_; }
  ir::Values Insert(std::unique_ptr<ir::Op> op) override;
  // Takes the ops of another block as if they were the program's, and returns its results.
  ir::Values Adopt(ir::Block block, ir::ValueSpan arguments = {});

 private:
  ir::Values TakeOps(ir::Block& source);
  ir::Values Take(std::unique_ptr<ir::Op> op);
  ir::Values TakeCase(std::unique_ptr<ir::Op> op);
  ir::Values TakeWhile(std::unique_ptr<ir::Op> op);
  ir::Values Unroll(const ir::Op& loop, int64_t trips);
  ir::Value* ApplyRules(const ir::Op& op);
  ir::Op* FindEqual(ir::Op& op);
  ir::Values Remove(std::unique_ptr<ir::Op> op, ir::Values replacement);

  Context& context_;
  const Simplifier* outer_;
  bool in_loop_;
  ir::Computations computations_;
};

}  // namespace keel::compile
