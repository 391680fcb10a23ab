// What all parts of the conversion of one program share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "import/convert/symbols.h"
#include "import/limits.h"
#include "import/refusal.h"
#include "import/syntax.h"
#include "ir/graph.h"

namespace keel::import {

using Types = absl::InlinedVector<ir::Type, 1>;

class Context {
 public:
  explicit Context(syntax::Document& document) : document(document), symbols(document) {}

  // The input shares attributes and types among ops, and the IR does not. Whatever copies one says
  // so here, which keeps a small input from filling the memory.
  void Charge(size_t bytes) {
    CheckLimit(charged_bytes_ += bytes, kMaxDescriptionBytes, "bytes of attributes and types");
  }
  std::string Copy(std::string_view text) {
    Charge(text.size());
    return std::string(text);
  }

  // Appends the tensors that a value of this type flattens to.
  void Flatten(syntax::TypeId id, Types& leaves);

  // The innermost line of the user's, and the framework's name for the op. Null if neither is
  // known.
  ir::Location Locate(syntax::AttributeId id);
  // For an op within a function that is inlined at `call`.
  ir::Location Locate(syntax::AttributeId id, const ir::Location& call);

  syntax::Document& document;
  const Symbols symbols;
  bool has_manual_edges = false;

 private:
  uint64_t charged_bytes_ = 0;
  absl::flat_hash_map<syntax::AttributeId, ir::Location> locations_;
};

}  // namespace keel::import
