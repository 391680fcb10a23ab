#include "import/convert/symbols.h"

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "import/limits.h"
#include "import/refusal.h"
#include "ir/graph.h"

namespace keel::import {
namespace {

using syntax::Operation;

void CheckDepths(int nesting, int call_depth) {
  CheckLimit(nesting, ir::kMaxNesting, "levels of regions within regions");
  CheckLimit(call_depth, kMaxCallDepth, "levels of calls within calls");
}

// `nesting` and `call_depth` tell how deep the walk itself is, which bounds its recursion.
class Measurer {
 public:
  Measurer(syntax::Document& document, const Symbols& symbols)
      : document_(document), symbols_(symbols) {}

  InlinedSize OfFunction(const Operation& function, int nesting, int call_depth) {
    const auto [found, is_new] = sizes_.try_emplace(&function);
    if (found->second) return *found->second;
    if (!is_new) {
      const auto name = document_.Get<syntax::Text>(document_.Find(function, "sym_name"), "name");
      Refuse("the function ", Excerpt(name), " calls itself. Write recursion as a while loop");
    }
    const InlinedSize size = OfRegion(function.regions[0], nesting, call_depth);
    sizes_[&function] = size;
    return size;
  }

 private:
  InlinedSize OfRegion(const syntax::Region& region, int nesting, int call_depth) {
    CheckDepths(nesting, call_depth);
    InlinedSize total{.values = std::ssize(region.arguments)};
    const auto add = [&](const InlinedSize& part, int more_nesting, int more_calls) {
      total.ops = SaturatingAdd(total.ops, part.ops);
      total.values = SaturatingAdd(total.values, part.values);
      total.nesting = std::max(total.nesting, part.nesting + more_nesting);
      total.call_depth = std::max(total.call_depth, part.call_depth + more_calls);
    };
    for (const Operation& op : region.operations) {
      add({1, std::ssize(op.operands) + std::ssize(op.result_types) + std::ssize(op.regions)}, 0,
          0);
      for (const syntax::Region& inner : op.regions) {
        add(OfRegion(inner, nesting + 1, call_depth), 1, 0);
      }
      if (const Operation* callee = symbols_.CalleeOf(op)) {
        // A custom call's function becomes a region.
        const int levels = document_.Is(op, "stablehlo", "custom_call") ? 1 : 0;
        add(OfFunction(*callee, nesting + levels, call_depth + 1), levels, 1);
      }
    }
    CheckDepths(nesting + total.nesting, call_depth + total.call_depth);
    return total;
  }

  syntax::Document& document_;
  const Symbols& symbols_;
  absl::flat_hash_map<const Operation*, std::optional<InlinedSize>>
      sizes_;  // None while it is measured.
};

}  // namespace

Symbols::Symbols(syntax::Document& document) : document_(document) {
  if (!document.Is(document.module, "builtin", "module") || document.module.regions.size() != 1) {
    Refuse("the program is not a module");
  }
  for (const Operation& op : document.module.regions[0].operations) {
    const bool is_function = document.Is(op, "stablehlo", "func");
    if (!is_function && !document.Is(op, "sdy", "mesh")) {
      const syntax::OpName& name = document.names[op.name];
      RefuseUnsupported("the op ", Excerpt(name.dialect), ".", Excerpt(name.name),
                        " is not supported outside a function");
    }
    const auto name = document.Get<syntax::Text>(document.Find(op, "sym_name"), "sym_name");
    if (is_function && op.regions.size() != 1) Refuse("function ", Excerpt(name), " has no body");
    if (!by_name_.emplace(name, &op).second) Refuse(Excerpt(name), " is defined twice");
  }
}

const Operation& Symbols::Entry() const {
  const auto is_function = [&](const Operation& op) {
    return document_.Is(op, "stablehlo", "func");
  };
  const auto main = by_name_.find("main");
  if (main != by_name_.end() && is_function(*main->second)) return *main->second;
  const auto& ops = document_.module.regions[0].operations;
  if (std::ranges::count_if(ops, is_function) != 1)
    Refuse("the program has no function named main");
  return *std::ranges::find_if(ops, is_function);
}

const Operation& Symbols::Named(syntax::AttributeId name, std::string_view dialect,
                                std::string_view kind) const {
  const auto text = document_.Get<syntax::Text>(name, kind);
  const Operation*& op = by_attribute_[name];
  if (op == nullptr) {
    if (const auto found = by_name_.find(text); found != by_name_.end()) op = found->second;
  }
  if (op == nullptr || !document_.Is(*op, dialect, kind)) {
    Refuse("the program has no ", kind, " named ", Excerpt(text));
  }
  return *op;
}

const Operation* Symbols::CalleeOf(const Operation& op) const {
  syntax::AttributeId name = syntax::kAbsent;
  if (document_.Is(op, "stablehlo", "call")) {
    name = document_.Find(op, "callee");
  } else if (document_.Is(op, "stablehlo", "composite")) {
    name = document_.Find(op, "decomposition");
  } else if (document_.Is(op, "stablehlo", "custom_call")) {
    const syntax::AttributeId list = document_.Find(op, "called_computations");
    if (list == syntax::kAbsent) return nullptr;
    const auto& names = document_.Get<syntax::List>(list, "called_computations");
    if (names.empty()) return nullptr;
    name = names[0];
  } else {
    return nullptr;
  }
  return &Named(name, "stablehlo", "func");
}

const syntax::Mesh& Symbols::MeshOf(syntax::AttributeId id) const {
  if (const auto* mesh = std::get_if<syntax::Mesh>(&document_.attribute(id))) return *mesh;
  return document_.Get<syntax::Mesh>(document_.Find(Named(id, "sdy", "mesh"), "mesh"), "mesh");
}

InlinedSize MeasureInlined(syntax::Document& document, const Symbols& symbols,
                           const Operation& entry) {
  return Measurer(document, symbols).OfFunction(entry, 0, 0);
}

}  // namespace keel::import
