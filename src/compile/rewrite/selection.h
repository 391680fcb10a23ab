// Combiners that only compare their arguments and choose among them, as those of argmax do. Such a
// function depends on nothing but their order, so trying it on every order is a proof.
#pragma once

#include <optional>

#include "ir/expr/element.h"
#include "ir/graph.h"

namespace keel::compile {

// Whether its terms can be joined in any order, and any number of times each.
bool ChoosesInAnyOrder(const ir::Block& combiner);

// For a combiner of a value and an index that finds the first extreme, or else the first NaN that
// it meets: kMaximum or kMinimum.
std::optional<ir::OpKind> ArgCombiner(const ir::Block& combiner);

// The same as that combiner, except that of two NaNs it keeps the lower index. That makes it
// commutative.
ir::Elements CombineArg(ir::OpKind kind, ir::ElementType type, const ir::Elements& a,
                        const ir::Elements& b);
// The same in fewer steps, where the index of `later` is not below that of `best`.
ir::Elements CombineLaterArg(ir::OpKind kind, ir::ElementType type, const ir::Elements& best,
                             const ir::Elements& later);

}  // namespace keel::compile
