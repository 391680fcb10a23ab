#include "codegen/nest/shortcuts.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace keel::codegen {

using ir::NodeId;
using ir::Primitive;

Nodes StretchAfter(const ir::ExprBuilder& exprs, NodeId condition, Nodes later, Nodes users,
                   Nodes kept) {
  // No function is longer.
  constexpr size_t kLongestStretch = 64;
  size_t length = 0;
  for (size_t i = 0; i < std::min(later.size(), kLongestStretch); ++i) {
    const ir::Node& node = exprs.node(later[i]);
    if (node.primitive <= Primitive::kVariable) break;
    if (IsShortcut(node) && node.inputs[0] == condition) length = i + 1;
  }
  if (length == 0) return {};
  const auto is_inside = [&](NodeId id) {
    return std::ranges::binary_search(later.first(length - 1), id);
  };
  bool is_shared = std::ranges::any_of(kept, is_inside);
  for (const NodeId user : Nodes(std::ranges::upper_bound(users, later[length - 1]), users.end()))
    exprs.ForEachInput(user, [&](NodeId input) { is_shared = is_shared || is_inside(input); });
  return later.first(is_shared ? 0 : length);
}

std::vector<NodeId> VersionOf(const ir::ExprBuilder& exprs, Nodes stretch, NodeId condition,
                              bool holds) {
  absl::flat_hash_set<NodeId> needed = {stretch.back()};
  std::vector<NodeId> version;
  for (auto id = stretch.rbegin(); id != stretch.rend(); ++id) {
    if (!needed.contains(*id)) continue;
    version.push_back(*id);
    const ir::Node& node = exprs.node(*id);
    if (IsShortcut(node) && node.inputs[0] == condition) {
      needed.insert(node.inputs[holds ? 1 : 2]);
    } else {
      exprs.ForEachInput(*id, [&](NodeId input) { needed.insert(input); });
    }
  }
  std::ranges::reverse(version);
  return version;
}

}  // namespace keel::codegen
