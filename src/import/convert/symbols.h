// The functions and meshes of a module, and the check that inlining its calls stays within limits.
#pragma once

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "import/syntax.h"

namespace keel::import {

class Symbols {
 public:
  explicit Symbols(syntax::Document& document);

  // The function named main, or the only one.
  const syntax::Operation& Entry() const;
  // The function that a call, a composite or a custom call names; otherwise null.
  const syntax::Operation* CalleeOf(const syntax::Operation& op) const;
  // From a mesh or the name of one.
  const syntax::Mesh& MeshOf(syntax::AttributeId id) const;

 private:
  const syntax::Operation& Named(syntax::AttributeId name, std::string_view dialect,
                                 std::string_view kind) const;

  syntax::Document& document_;
  absl::flat_hash_map<std::string_view, const syntax::Operation*> by_name_;
  // Long names are hashed once, however many ops use them.
  mutable absl::flat_hash_map<syntax::AttributeId, const syntax::Operation*> by_attribute_;
};

struct InlinedSize {
  int64_t ops = 0;
  int64_t values = 0;
  int nesting = 0;
  int call_depth = 0;
};

// With every call inlined. Refuses recursion, and a program that would nest too deep. Its time
// follows the program as written.
InlinedSize MeasureInlined(syntax::Document& document, const Symbols& symbols,
                           const syntax::Operation& entry);

}  // namespace keel::import
