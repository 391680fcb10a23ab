#include "import/convert/calls.h"

#include "ir/op_def.h"

namespace keel::import {

ir::Values InlinedCalls::Inline(const syntax::Operation& function, ir::ValueSpan arguments,
                                absl::FunctionRef<ir::Values()> add_ops) {
  CompareNewOps();
  auto call = std::pair(&function, computations_.Representatives(arguments));
  if (const auto found = results_.find(call); found != results_.end()) return found->second;
  const size_t first_op = compared_;
  ir::Values results = add_ops();
  CompareNewOps();
  if (end_of_effects_ <= first_op) results_.emplace(std::move(call), results);
  return results;
}

void InlinedCalls::CompareNewOps() {
  while (compared_ < block_.ops.size()) {
    ir::Op& op = *block_.ops[compared_++];
    if (!IsMovable(op)) end_of_effects_ = compared_;
    if (ir::Op* earlier = computations_.FindOrAdd(op)) computations_.Equate(op, *earlier);
  }
}

}  // namespace keel::import
