#include "import/text/operations.h"

#include <algorithm>
#include <array>

#include "ir/graph.h"

namespace keel::import::text {
namespace {

using syntax::kAbsent;

// Attributes whose members VHLO has as attributes of the op itself.
constexpr auto kGroups =
    std::to_array<std::string_view>({"algorithm", "channel_handle", "dimension_numbers",
                                     "dot_dimension_numbers", "scatter_dimension_numbers"});
constexpr size_t kMaxGroupSize = 9;  // A convolution's.

// The pretty form leaves out the dialects of module, call and return.
syntax::OpName SplitName(std::string_view name) {
  const size_t dot = name.find('.');
  if (dot == std::string_view::npos) return {name == "module" ? "builtin" : "stablehlo", name};
  const std::string_view dialect = name.substr(0, dot);
  return {dialect == "func" ? "stablehlo" : dialect, name.substr(dot + 1)};
}

bool IsModule(const Draft& draft) {
  return draft.name.name == "module" && draft.name.dialect == "builtin";
}

bool IsFunction(const Draft& draft) {
  return draft.name.name == "func" && draft.name.dialect == "stablehlo";
}

}  // namespace

void OperationParser::ParseFile() {
  Document& document = parser.document;
  std::vector<syntax::Operation> top;
  while (!in.AtEnd()) {
    if (in.Peek() == '#' || in.Peek() == '!') {
      ParseAliasDefinition();
    } else {
      top.push_back(ParseOperation());
    }
  }
  std::string_view undefined;
  for (const auto& [name, id] : parser.attribute_aliases) {
    if (!document.IsDefined(id)) undefined = std::max(undefined, name);
  }
  if (!undefined.empty()) Refuse("the alias ", Excerpt(undefined), " is never defined");
  if (top.empty()) in.Unexpected("a module or a function");
  if (top.size() == 1 && document.Is(top[0], "builtin", "module")) {
    document.module = std::move(top[0]);
  } else {
    document.module.name = IndexOfName({"builtin", "module"});
    document.module.regions.push_back({.operations = std::move(top)});
  }
}

void OperationParser::ParseAliasDefinition() {
  const std::string_view name = in.Name(in.Peek());
  in.Expect("=");
  bool is_new = true;
  if (name[0] == '!') {
    const syntax::TypeId type = ParseType(parser);
    is_new = parser.type_aliases.emplace(name, type).second;
  } else {
    const syntax::AttributeId value = ParseAttribute(parser);
    const auto [alias, is_first_mention] = parser.attribute_aliases.emplace(name, value);
    is_new = is_first_mention || !parser.document.IsDefined(alias->second);
    parser.document.Define(alias->second, value);
  }
  if (!is_new) Refuse("the alias ", Excerpt(name), " is defined twice");
}

// "%a, %b:2 ="
OperationParser::ResultNames OperationParser::ParseResultNames() {
  ResultNames names;
  if (in.Peek() != '%') return names;
  in.List("=", [&] {
    const std::string_view name = in.Name('%');
    const int64_t count = in.Accept(":") ? in.Int() : 1;
    if (count < 1 || count > kMaxValues) Refuse(Excerpt(name), " names ", count, " results");
    names.emplace_back(name, count);
  });
  return names;
}

syntax::Operation OperationParser::ParseOperation() {
  const Level level(parser);
  CheckLimit(++op_count_, kMaxOps, "ops");
  const Scanner::Position position = in.Where();
  const ResultNames result_names = ParseResultNames();
  Draft draft;
  for (const auto& [name, count] : result_names) draft.named_results += count;
  const bool is_generic = in.Peek() == '"';
  if (!is_generic && in.PeekWord().empty()) in.Unexpected("an op");
  draft.name = SplitName(is_generic ? parser.String() : in.Word());
  CheckPlace(draft);
  is_generic ? ParseGenericForm(draft) : ParsePrettyForm(*this, draft);

  syntax::Operation& op = draft.op;
  if (!result_names.empty() && draft.named_results != op.result_types.size()) {
    Refuse("the op on line ", position.line, " has ", op.result_types.size(), " results, and ",
           draft.named_results, " are named");
  }
  op.name = IndexOfName(draft.name);
  AttachFields(draft);
  op.location = ParseOptionalLocation(parser);
  if (op.location == kAbsent) {
    op.location = parser.document.Add(syntax::FileLine{kFileName, position.line, position.column});
  }
  op.first_result = NewValues(op.result_types);
  syntax::ValueId next = op.first_result;
  for (const auto& [name, count] : result_names) {
    NameValues(name, {next, count});
    next += count;
  }
  return std::move(op);
}

void OperationParser::CheckPlace(const Draft& draft) const {
  if (IsModule(draft) && (op_count_ > 1)) Refuse("a module must be outermost");
  if (IsFunction(draft) && regions_ > 0) Refuse("a function must be directly in the module");
}

void OperationParser::ParseGenericForm(Draft& draft) {
  ParseOperands(draft);
  if (in.Accept("<")) {
    ParseFields(parser, draft.fields);
    in.Expect(">");
  }
  if (in.Accept("(")) in.List(")", [&] { ParseRegion(draft); });
  ParseOptionalFields(draft);
  in.Expect(":");
  ParseSignature(draft);
}

void OperationParser::AttachFields(Draft& draft) {
  if (draft.fields.empty()) return;
  for (const std::string_view group : kGroups) {
    const auto found = std::ranges::find(draft.fields, group, &syntax::Field::name);
    if (found == draft.fields.end()) continue;
    const auto& members = parser.document.Get<syntax::Dictionary>(found->value, group);
    if (members.size() > kMaxGroupSize) Refuse(group, " has ", members.size(), " members");
    draft.fields.insert(draft.fields.end(), members.begin(), members.end());
  }
  draft.op.dictionary = parser.document.AddDictionary(std::move(draft.fields));
}

syntax::ValueId OperationParser::ParseOperand() {
  CheckLimit(++value_count_, kMaxValues, "values");
  const size_t start = in.offset();
  const std::string_view name = in.Name('%');
  const int64_t index = in.Accept("#") ? in.Int() : 0;
  const auto found = values_.find(name);
  if (found != values_.end() && static_cast<size_t>(index) < found->second.count) {
    return found->second.first + index;
  }
  in.Seek(start);
  if (found == values_.end()) Refuse(Excerpt(name), " is not defined");
  Refuse(Excerpt(name), " has no result ", index);
}

void OperationParser::ParseOperands(Draft& draft) {
  in.Expect("(");
  in.List(")", [&] { draft.op.operands.push_back(ParseOperand()); });
}

void OperationParser::ParseOptionalFields(Draft& draft) {
  if (in.Peek() == '{') ParseFields(parser, draft.fields);
}

void OperationParser::ParseSignature(Draft& draft) {
  const size_t start = in.offset();
  const FunctionType type = ParseFunctionType(parser);
  const size_t end = in.offset();
  in.Seek(start);  // Where an error should point.
  CheckTypes(draft.op.operands, type.inputs, "operand");
  in.Seek(end);
  draft.op.result_types.assign(type.results.begin(), type.results.end());
}

void OperationParser::CheckTypes(std::span<const syntax::ValueId> values, const TypeIds& types,
                                 const char* what) const {
  Document& document = parser.document;
  if (values.size() != types.size()) {
    Refuse("there are ", values.size(), " ", what, "s and ", types.size(), " types for them");
  }
  const auto describe = [&](syntax::TypeId id) {
    const syntax::Type& type = document.type(id);
    return type.kind == syntax::Type::Kind::kTuple ? "a tuple" : type.tensor.ToString();
  };
  for (size_t i = 0; i < values.size(); ++i) {
    const syntax::TypeId actual = TypeOf(values[i]);
    if (actual == types[i] || !document.IsSupported(actual)) continue;
    Refuse(what, " ", i, " is ", describe(actual), " where ", describe(types[i]), " is declared");
  }
}

NamedArgument OperationParser::ParseArgument(syntax::AttributeId* attributes) {
  NamedArgument named{in.Name('%')};
  in.Expect(":");
  named.argument.type = ParseType(parser);
  if (attributes != nullptr && in.Peek() == '{') *attributes = ParseAttribute(parser);
  named.argument.location = ParseOptionalLocation(parser);
  return named;
}

void OperationParser::ParseRegion(Draft& draft, std::span<const NamedArgument> arguments) {
  const int levels = IsModule(draft) ? 0 : 1;
  if (regions_ == 0) value_types_.clear();
  regions_ += levels;
  if (regions_ > ir::kMaxNesting + 1)
    RefuseExcess(ir::kMaxNesting, "levels of regions within regions");
  CheckLimit(++value_count_, kMaxValues, "values");
  in.Expect("{");
  std::vector<NamedArgument> labelled;
  if (arguments.empty() && in.Peek() == '^') {
    in.Name('^');
    if (in.Accept("(")) in.List(")", [&] { labelled.push_back(ParseArgument()); });
    in.Expect(":");
    arguments = labelled;
  }

  const size_t outer_names = names_in_scope_.size();
  syntax::Region region{.first_argument = static_cast<syntax::ValueId>(value_types_.size())};
  for (const auto& [name, argument] : arguments) {
    region.arguments.push_back(argument);
    NameValues(name, {NewValues({&argument.type, 1}), 1});
  }
  while (!in.Accept("}")) region.operations.push_back(ParseOperation());
  draft.op.regions.push_back(std::move(region));
  for (; names_in_scope_.size() > outer_names; names_in_scope_.pop_back()) {
    values_.erase(names_in_scope_.back());
  }
  regions_ -= levels;
  if (regions_ == 0) draft.op.value_count = value_types_.size();
}

void OperationParser::AddCombiner(Draft& draft, std::string_view op_name, syntax::TypeId scalar) {
  const syntax::ValueId first = NewValues(std::array{scalar, scalar, scalar});
  syntax::Region& region = draft.op.regions.emplace_back();
  region.first_argument = first;
  region.arguments.resize(2, {scalar});
  region.operations.push_back({.name = IndexOfName(SplitName(op_name)),
                               .first_result = first + 2,
                               .result_types = {scalar},
                               .operands = {first, first + 1}});
  region.operations.push_back({.name = IndexOfName(SplitName("return")), .operands = {first + 2}});
}

uint32_t OperationParser::IndexOfName(syntax::OpName name) {
  auto& names = parser.document.names;
  const auto [found, is_new] = name_indexes_.try_emplace({name.dialect, name.name}, names.size());
  if (is_new) names.push_back(name);
  return found->second;
}

syntax::ValueId OperationParser::NewValues(std::span<const syntax::TypeId> types) {
  if (regions_ == 0 && !types.empty()) Refuse("a value is outside every function");
  CheckLimit(value_count_ += types.size(), kMaxValues, "values");
  value_types_.insert(value_types_.end(), types.begin(), types.end());
  return value_types_.size() - types.size();
}

void OperationParser::NameValues(std::string_view name, NamedValues values) {
  if (!values_.emplace(name, values).second) Refuse(Excerpt(name), " is defined twice");
  names_in_scope_.push_back(name);
}

}  // namespace keel::import::text
