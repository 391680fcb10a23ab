#include "import/convert/context.h"

namespace keel::import {
namespace {

// The innermost activation is a few steps away, and locations may form cycles.
constexpr size_t kMaxLocationSteps = 64;
// Past this, the scope of an inlined op leaves out those of its callers.
constexpr size_t kMaxScopeLength = 512;

}  // namespace

void Context::Flatten(syntax::TypeId id, Types& leaves) {
  const syntax::Type& type = document.type(id);
  if (type.kind == syntax::Type::Kind::kElement) {
    Refuse("a value has type ", ir::Name(type.tensor.element), ", and must be a tensor");
  }
  Charge(sizeof(ir::Value) + (type.tensor.dims.size() * sizeof(int64_t)));
  if (type.kind == syntax::Type::Kind::kTensor) leaves.push_back(type.tensor);
  for (const syntax::Type::Member& member : type.members) Flatten(member.type, leaves);
}

// JAX writes "add:"("jit(f)/add"(callsite("g"(file:line) at ...))), with only the user's frames.
ir::Location Context::Locate(syntax::AttributeId id) {
  if (id == syntax::kAbsent) return nullptr;
  const auto [cached, is_new] = locations_.try_emplace(id);
  if (!is_new) return cached->second;

  std::string_view scope;
  const syntax::FileLine* line = nullptr;
  absl::InlinedVector<syntax::AttributeId, 8> pending = {id};
  for (size_t step = 0; step < kMaxLocationSteps && line == nullptr && !pending.empty(); ++step) {
    const syntax::Attribute& location = document.attribute(pending.back());
    pending.pop_back();
    line = std::get_if<syntax::FileLine>(&location);
    if (const auto* named = std::get_if<syntax::NamedLocation>(&location)) {
      if (scope.empty() && !named->name.ends_with(':')) scope = named->name;
      if (named->child != syntax::kAbsent) pending.push_back(named->child);
    } else if (const auto* parts = std::get_if<syntax::List>(&location)) {
      for (size_t i = std::min(parts->size(), kMaxLocationSteps); i > 0; --i) {
        pending.push_back((*parts)[i - 1]);
      }
    }
  }
  if (line == nullptr && scope.empty()) return nullptr;
  const syntax::FileLine where = line != nullptr ? *line : syntax::FileLine{};
  cached->second = std::make_shared<ir::SourceLine>(
      ir::SourceLine{Copy(where.file), where.line, Copy(scope), where.column});
  return cached->second;
}

// The functions of JAX's own library have no lines of the user's, so the call's line stands in.
ir::Location Context::Locate(syntax::AttributeId id, const ir::Location& call) {
  ir::Location own = Locate(id);
  if (own == nullptr) return call;
  if (call == nullptr) return own;
  const ir::SourceLine& where = own->file.empty() ? *call : *own;
  std::string scope = own->scope.empty() ? call->scope : own->scope;
  if (!own->scope.empty() && !call->scope.empty() && call->scope.size() <= kMaxScopeLength) {
    scope = Cat(call->scope, "/", own->scope);
  }
  Charge(scope.size());
  return std::make_shared<ir::SourceLine>(
      ir::SourceLine{Copy(where.file), where.line, std::move(scope), where.column});
}

}  // namespace keel::import
