// The attributes of the builtin dialect and of StableHLO, and locations.

#include <algorithm>
#include <array>
#include <bit>

#include "import/text/parser.h"

namespace keel::import::text {
namespace {

using syntax::AttributeId;

AttributeId UseAlias(Parser& parser, std::string_view name) {
  const auto [alias, is_new] = parser.attribute_aliases.try_emplace(name);
  if (is_new) alias->second = parser.document.Reserve();
  return alias->second;
}

AttributeId AddBool(Parser& parser, bool value) {
  return parser.document.Add(syntax::Scalar{ir::ElementType::kBool, value ? 1U : 0U});
}

AttributeId ParseLocation(Parser& parser);

// "file":1:2, which may end in a range, or "name" with a location in brackets or none.
AttributeId ParseLocationWithString(Parser& parser) {
  Scanner& in = parser.in;
  const std::string_view name = parser.String();
  if (in.Accept(":")) {
    const int64_t line = in.Int();
    if (in.Accept(":")) in.Int();
    if (in.AcceptWord("to")) {
      if (in.Peek() != ':') in.Int();
      in.Expect(":");
      in.Int();
    }
    return parser.document.Add(syntax::FileLine{name, line});
  }
  syntax::NamedLocation named{name};
  if (in.Accept("(")) {
    named.child = ParseLocation(parser);
    in.Expect(")");
  }
  return parser.document.Add(named);
}

AttributeId ParseLocation(Parser& parser) {
  const Level level(parser);
  Scanner& in = parser.in;
  if (in.Peek() == '#') return UseAlias(parser, in.Name('#'));
  if (in.Peek() == '"') return ParseLocationWithString(parser);
  syntax::List parts;
  if (in.AcceptWord("callsite")) {
    in.Expect("(");
    parts.push_back(ParseLocation(parser));
    in.ExpectWord("at");
    parts.push_back(ParseLocation(parser));
    in.Expect(")");
  } else if (in.AcceptWord("fused")) {
    if (in.Peek() == '<') in.SkipBrackets();
    in.Expect("[");
    in.List("]", [&] { parts.push_back(ParseLocation(parser)); });
  } else if (!in.AcceptWord("unknown")) {
    in.Unexpected("a location");
  }
  return parser.document.Add(std::move(parts));
}

// "name = 1, other = [2, 3]>".
void ParseStruct(Parser& parser, syntax::Dictionary& fields) {
  Scanner& in = parser.in;
  in.List(">", [&] {
    if (in.Peek() == '>') return;  // After a last comma.
    const std::string_view name = in.Word();
    in.Expect("=");
    fields.push_back({name, in.Peek() == '[' ? parser.document.AddInts(ParseInts(parser))
                                             : parser.document.AddInt(in.Int())});
  });
}

AttributeId ParseOutputAlias(Parser& parser) {
  syntax::Dictionary fields;
  parser.in.Expect("<");
  ParseStruct(parser, fields);
  syntax::OutputAlias alias;
  for (const auto& [name, id] : fields) {
    if (name == "output_tuple_indices") alias.result_path = parser.document.Ints(id, name);
    if (name == "operand_index") alias.operand = parser.document.Int(id, name);
    if (name == "operand_tuple_indices") alias.operand_path = parser.document.Ints(id, name);
  }
  return parser.document.Add(std::move(alias));
}

// Groups of numbers that VHLO has as separate attributes.
AttributeId ParseDimensionNumbers(Parser& parser, std::string_view kind) {
  Scanner& in = parser.in;
  syntax::Dictionary fields;
  in.Expect("<");
  if (kind == "conv" && !in.AcceptWord("raw")) {
    ParseConvolutionDimensions(parser, fields);
    in.Expect(">");
  } else {
    ParseStruct(parser, fields);
  }
  constexpr std::string_view kIndexDimension = "index_vector_dim";
  if ((kind == "gather" || kind == "scatter") &&
      std::ranges::count(fields, kIndexDimension, &syntax::Field::name) == 0) {
    fields.push_back({kIndexDimension, parser.document.AddInt(0)});
  }
  for (syntax::Field& field : fields) {
    if (field.name == "handle") field.name = "channel_id";
  }
  return parser.document.AddDictionary(std::move(fields));
}

AttributeId ParseAccuracy(Parser& parser) {
  Document& document = parser.document;
  const AttributeId fields = ParseParameters(parser);
  const auto real = [&](std::string_view name) {
    const AttributeId id = document.Find(fields, name);
    if (id == syntax::kAbsent) return 0.0;
    const auto& number = document.Get<syntax::Scalar>(id, name);
    if (number.element != ir::ElementType::kF64) Refuse(name, " must be a float");
    return std::bit_cast<double>(number.bits);
  };
  const AttributeId ulps = document.Find(fields, "ulps");
  return document.Add(syntax::Accuracy{
      document.Get<syntax::Text>(document.Find(fields, "mode"), "mode"), real("atol"), real("rtol"),
      ulps == syntax::kAbsent ? 0 : document.Int(ulps, "ulps")});
}

AttributeId ParseAliasOrDialectAttribute(Parser& parser) {
  Scanner& in = parser.in;
  const std::string_view name = in.Name('#');
  if ((name == "#stablehlo" || name == "#stablehlo.result_accuracy_mode") && in.Accept("<")) {
    if (name == "#stablehlo") in.Word();  // #stablehlo<comparison_direction LT>
    const std::string_view enumerator = in.Word();
    in.Expect(">");
    return parser.document.Add(enumerator);
  }
  for (const std::string_view kind : {"channel_handle", "conv", "dot", "gather", "scatter"}) {
    constexpr std::string_view kPrefix = "#stablehlo.";
    if (name.starts_with(kPrefix) && name.substr(kPrefix.size()) == kind) {
      return ParseDimensionNumbers(parser, kind);
    }
  }
  if (name == "#stablehlo.output_operand_alias") return ParseOutputAlias(parser);
  if (name == "#stablehlo.replica_group_mesh_axes") return ParseMeshGroups(parser);
  if (name == "#stablehlo.result_accuracy") return ParseAccuracy(parser);
  if (name == "#stablehlo.dot_algorithm") return ParseParameters(parser);
  if (name == "#sdy.mesh") return ParseMesh(parser);
  if (name == "#sdy.op_sharding_rule") return ParseShardingRule(parser);
  if (name == "#sdy.sharding") return ParseSharding(parser);
  if (name == "#sdy.sharding_per_value" && in.Accept("<")) {
    const AttributeId shardings = ParseShardings(parser);
    in.Expect(">");
    return shardings;
  }
  const size_t start = in.offset();
  if (name == "#sdy" && in.Accept("<") && in.AcceptWord("manual_axes")) {
    const AttributeId axes = ParseManualAxes(parser);
    in.Expect(">");
    return axes;
  }
  in.Seek(start);
  if (in.Peek() != '<' && name.find('.') == std::string_view::npos) return UseAlias(parser, name);
  if (in.Peek() == '<') in.SkipBrackets();
  return parser.document.Add(syntax::Opaque{});
}

AttributeId ParseWordAttribute(Parser& parser) {
  Scanner& in = parser.in;
  if (in.AcceptWord("true") || in.AcceptWord("unit")) return AddBool(parser, true);
  if (in.AcceptWord("false")) return AddBool(parser, false);
  if (in.AcceptWord("array")) return parser.document.Add(ParseArray(parser));
  if (syntax::TypeId type = 0; in.AcceptWord("dense")) {
    return parser.document.Add(ParseDense(parser, type));
  }
  if (in.PeekWord() == "loc") return ParseOptionalLocation(parser);
  if (in.PeekWord() == "dense_resource") {
    RefuseUnsupported("constants in resources are not supported. Write them as dense<...>");
  }
  if (in.Peek() != '!' && in.PeekWord().empty()) in.Unexpected("an attribute");
  return parser.document.Add(syntax::TypeName{ParseType(parser)});
}

// One layout, such as [b, 0, 1, f]. `names` are those of the two letters and of the digits.
void ParseConvolutionLayout(Parser& parser, std::string_view letters,
                            const std::array<std::string_view, 3>& names,
                            syntax::Dictionary& fields) {
  Scanner& in = parser.in;
  ir::Ints spatial;
  int64_t position = 0;
  in.Expect("[");
  in.List("]", [&] {
    if (in.NumberIsNext()) {
      const auto index = static_cast<size_t>(in.Int());
      if (index >= ir::kMaxRank) Refuse("a convolution has no spatial dimension ", index);
      spatial.resize(std::max(spatial.size(), index + 1), -1);
      spatial[index] = position++;
      return;
    }
    const size_t which = in.PeekWord().size() == 1 ? letters.find(in.Peek()) : letters.size();
    if (which >= letters.size()) in.Unexpected(Cat("a number or a letter of '", letters, "'"));
    in.Word();
    fields.push_back({names[which], parser.document.AddInt(position++)});
  });
  fields.push_back({names[2], parser.document.AddInts(spatial)});
}

}  // namespace

std::string_view Parser::Symbol() {
  if (!in.Accept("@\"")) return in.Name('@').substr(1);
  in.Seek(in.offset() - 1);
  return String();
}

AttributeId ParseAttribute(Parser& parser) {
  const Level level(parser);
  Scanner& in = parser.in;
  Document& document = parser.document;
  if (in.NumberIsNext()) return document.Add(ParseScalar(parser));
  if (syntax::List list; in.Accept("[")) {
    in.List("]", [&] { list.push_back(ParseAttribute(parser)); });
    return document.Add(std::move(list));
  }
  switch (in.Peek()) {
    case '"':
      return document.Add(parser.String());
    case '@':
      return document.Add(parser.Symbol());
    case '#':
      return ParseAliasOrDialectAttribute(parser);
    case '(':
      ParseFunctionType(parser);
      return document.Add(syntax::Opaque{});
    case '{': {
      syntax::Dictionary fields;
      ParseFields(parser, fields);
      return parser.document.AddDictionary(std::move(fields));
    }
    default:
      return ParseWordAttribute(parser);
  }
}

void ParseFields(Parser& parser, syntax::Dictionary& fields) {
  Scanner& in = parser.in;
  in.Expect("{");
  in.List("}", [&] {
    const std::string_view name = in.Peek() == '"' ? parser.String() : in.Word();
    fields.push_back({name, in.Accept("=") ? ParseAttribute(parser) : AddBool(parser, true)});
  });
}

AttributeId ParseParameters(Parser& parser) {
  Scanner& in = parser.in;
  syntax::Dictionary fields;
  in.Expect("<");
  in.List(">", [&] {
    const std::string_view name = in.Word();
    in.Expect("=");
    fields.push_back({name, ParseAttribute(parser)});
  });
  return parser.document.AddDictionary(std::move(fields));
}

ir::Ints ParseInts(Parser& parser) {
  Scanner& in = parser.in;
  ir::Ints values;
  const auto number = [&] {
    const bool is_true = in.AcceptWord("true");
    values.push_back(is_true || in.AcceptWord("false") ? int64_t{is_true} : in.Int());
  };
  in.Expect("[");
  in.List("]", [&] { in.Accept("[") ? in.List("]", number) : number(); });
  return values;
}

void ParseConvolutionDimensions(Parser& parser, syntax::Dictionary& fields) {
  ParseConvolutionLayout(
      parser, "bf",
      {"input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"}, fields);
  parser.in.Expect("x");
  ParseConvolutionLayout(parser, "io",
                         {"kernel_input_feature_dimension", "kernel_output_feature_dimension",
                          "kernel_spatial_dimensions"},
                         fields);
  parser.in.Expect("->");
  ParseConvolutionLayout(
      parser, "bf",
      {"output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"}, fields);
}

AttributeId ParseOptionalLocation(Parser& parser) {
  if (!parser.in.AcceptWord("loc")) return syntax::kAbsent;
  parser.in.Expect("(");
  const AttributeId location = ParseLocation(parser);
  parser.in.Expect(")");
  return location;
}

}  // namespace keel::import::text
