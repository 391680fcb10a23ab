// Finds the stretches of a nest's body that are worth two versions: a short one for when a
// condition holds in all lanes, and the general one. See ir::Shortcut.
#pragma once

#include <span>
#include <vector>

#include "ir/expr/expr.h"

namespace keel::codegen {

using Nodes = std::span<const ir::NodeId>;

inline bool IsShortcut(const ir::Node& node) {
  return node.primitive == ir::Primitive::kSelect && node.payload != 0;
}

// Those of the nodes after a condition that lead up to its last shortcut, and that one. Empty
// unless they are only arithmetic, and nothing of them but the last is among `kept` or is needed by
// any other of `users`. All are in ascending order but for `kept`.
Nodes StretchAfter(const ir::ExprBuilder& exprs, ir::NodeId condition, Nodes later, Nodes users,
                   Nodes kept);

// What the last node of the stretch needs of it, in one of the two versions.
std::vector<ir::NodeId> VersionOf(const ir::ExprBuilder& exprs, Nodes stretch, ir::NodeId condition,
                                  bool holds);

}  // namespace keel::codegen
