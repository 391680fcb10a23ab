#include "import/text/document.h"

#include <algorithm>

#include "import/limits.h"
#include "import/refusal.h"
#include "import/text/operations.h"

namespace keel::import::text {

Document::Document(std::string_view text) {
  Parser parser{Scanner(text), *this};
  try {
    OperationParser(parser).ParseFile();
  } catch (const Refusal& refusal) {
    const auto [line, column] = parser.in.Where();
    throw Refusal(Annotate(refusal.status, Cat(kFileName, ":", line, ":", column)));
  }
}

const syntax::Attribute& Document::attribute(syntax::AttributeId id) {
  if (!IsDefined(id)) Refuse("an alias is used before it is defined");
  return *by_id_[id];
}

const syntax::Type& Document::type(syntax::TypeId id) {
  if (const auto* status = std::get_if<absl::Status>(&types_.at(id))) throw Refusal(*status);
  return std::get<syntax::Type>(types_[id]);
}

syntax::AttributeId Document::Add(syntax::Attribute attribute) {
  const syntax::AttributeId id = Reserve();
  by_id_[id] = &attributes_.emplace_back(std::move(attribute));
  return id;
}

syntax::AttributeId Document::AddInt(int64_t value) {
  return Add(syntax::Scalar{ir::ElementType::kI64, static_cast<uint64_t>(value)});
}

syntax::AttributeId Document::AddInts(ir::IntSpan values) {
  return Add(
      ir::Literal({ir::ElementType::kI64, {std::ssize(values)}},
                  std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes())));
}

syntax::AttributeId Document::AddDictionary(syntax::Dictionary fields) {
  std::ranges::sort(fields, {}, &syntax::Field::name);
  const auto twice = std::ranges::adjacent_find(fields, {}, &syntax::Field::name);
  if (twice != fields.end()) Refuse("the attribute ", Excerpt(twice->name), " is given twice");
  return Add(std::move(fields));
}

syntax::AttributeId Document::Reserve() {
  by_id_.push_back(nullptr);
  CheckLimit(by_id_.size(), kMaxTableEntries, "attributes");
  return by_id_.size() - 1;
}

void Document::Define(syntax::AttributeId reserved, syntax::AttributeId value) {
  by_id_[reserved] = &attribute(value);
}

syntax::TypeId Document::AddType(absl::FunctionRef<syntax::Type()> make) {
  CheckLimit(types_.size() + 1, kMaxTableEntries, "types");
  try {
    syntax::Type type = make();
    ir::Ints key = type.tensor.dims;
    for (const syntax::Type::Member& member : type.members) key.push_back(member.type);
    key.push_back(static_cast<int64_t>(type.tensor.element));
    key.push_back(static_cast<int64_t>(type.kind));
    const auto [found, is_new] = type_ids_.try_emplace(std::move(key), types_.size());
    if (!is_new) return found->second;
    types_.emplace_back(std::move(type));
  } catch (const Refusal& refusal) {
    if (!absl::IsUnimplemented(refusal.status)) throw;
    types_.emplace_back(refusal.status);
  }
  return types_.size() - 1;
}

std::string_view Document::Unescaped(std::string_view raw) {
  if (raw.find('\\') == std::string_view::npos) return raw;
  return Keep(Unescape(raw));
}

}  // namespace keel::import::text
