// Keeps an update of a few elements as cheap as it is, where a choice or a sum would go through the
// whole array: in guarded writes, in batched loops, and in the gradients of indexed reads.
#pragma once

#include "compile/rewrite/simplify.h"

namespace keel::compile {

// For Simplify. Changes no bits, except that zeros which are not added leave a -0 as it is.
Replacement KeepUpdatesSparse(Simplifier& builder, const ir::Op& op);

}  // namespace keel::compile
