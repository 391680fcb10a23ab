// A program in MLIR's text, in the pretty or the generic form of each op.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "import/syntax.h"

namespace keel::import::text {

class Document final : public syntax::Document {
 public:
  // Empty, for another reader to fill.
  Document() = default;
  // The text must outlive the document. A refusal gives the line and the column.
  explicit Document(std::string_view text);

  const syntax::Attribute& attribute(syntax::AttributeId id) override;
  const syntax::Type& type(syntax::TypeId id) override;

  syntax::AttributeId Add(syntax::Attribute attribute);
  syntax::AttributeId AddInt(int64_t value);
  syntax::AttributeId AddInts(ir::IntSpan values);
  // Refuses a name that is given twice.
  syntax::AttributeId AddDictionary(syntax::Dictionary fields);
  // A number for an alias that is used before it is defined, as those of locations are.
  syntax::AttributeId Reserve();
  bool IsDefined(syntax::AttributeId id) const { return by_id_[id] != nullptr; }
  void Define(syntax::AttributeId reserved, syntax::AttributeId value);

  // Equal types get one number. A type that Keel does not support is refused only where it is used.
  syntax::TypeId AddType(absl::FunctionRef<syntax::Type()> make);
  bool IsSupported(syntax::TypeId id) const {
    return std::holds_alternative<syntax::Type>(types_[id]);
  }

  // Both results are kept as long as the document.
  std::string_view Keep(std::string text) { return strings_.emplace_back(std::move(text)); }
  std::string_view Unescaped(std::string_view raw);

 private:
  std::deque<syntax::Attribute> attributes_;
  std::vector<const syntax::Attribute*> by_id_;
  std::deque<std::variant<syntax::Type, absl::Status>> types_;
  absl::flat_hash_map<ir::Ints, syntax::TypeId> type_ids_;
  std::deque<std::string> strings_;
};

}  // namespace keel::import::text
