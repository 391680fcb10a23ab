// Tensors whose last dimensions are short, as those of a vmapped program are, leave most lanes of a
// vector idle. Where only generated code sees one, it may be stored with its long dimension last.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compile/fuse/fusion.h"
#include "ir/graph.h"

namespace keel::compile {

// For a stored value, the dimension that lies innermost in memory. The others keep their order.
using Arrangement = absl::flat_hash_map<const ir::Value*, int>;

// Which values could be rearranged, in families that must go together as they share their memory.
class Families {
 public:
  Families(const ir::Block& program, const Fusion& fusion);

  // All of them rearranged.
  const Arrangement& arrangement() const { return arrangement_; }
  // For a value of that arrangement: the same for all of its family.
  const ir::Value* HeadOf(const ir::Value* value);
  void Join(const ir::Value* a, const ir::Value* b);

 private:
  void Survey(const ir::Block& block);
  void SurveyControlFlow(const ir::Op& op);
  void Share(const ir::Value* a, const ir::Value* b);
  void Pin(const ir::Value* value) { pinned_.push_back(value); }

  const Fusion& fusion_;
  std::vector<const ir::Value*> values_;
  std::vector<const ir::Value*> pinned_;  // Seen in row-major order by someone else.
  absl::flat_hash_map<const ir::Value*, const ir::Value*> towards_head_;
  Arrangement arrangement_;
};

}  // namespace keel::compile
