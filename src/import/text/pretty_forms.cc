// The pretty forms of ops. Most follow one pattern, so that a new op needs at most a row in
// kKeywords; the others have a function each.

#include <algorithm>
#include <array>

#include "import/text/operations.h"

namespace keel::import::text {
namespace {

using syntax::kAbsent;

// "dims = [1]" in a transpose sets `permutation`. A keyword that is not here is its own attribute.
struct Keyword {
  std::string_view op;
  std::string_view keyword;
  std::string_view attribute;
  std::string_view second_attribute;  // For "[0] x [1]".
};

constexpr auto kKeywords = std::to_array<Keyword>({
    {"broadcast", "sizes", "broadcast_sizes"},
    {"broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"concatenate", "dim", "dimension"},
    {"convolution", "lhs_dilate", "lhs_dilation"},
    {"convolution", "pad", "padding"},
    {"convolution", "reverse", "window_reversal"},
    {"convolution", "rhs_dilate", "rhs_dilation"},
    {"convolution", "stride", "window_strides"},
    {"dot_general", "batching_dims", "lhs_batching_dimensions", "rhs_batching_dimensions"},
    {"dot_general", "contracting_dims", "lhs_contracting_dimensions", "rhs_contracting_dimensions"},
    {"dynamic_slice", "sizes", "slice_sizes"},
    {"fft", "length", "fft_length"},
    {"fft", "type", "fft_type"},
    {"get_dimension_size", "dim", "dimension"},
    {"iota", "dim", "iota_dimension"},
    {"pad", "high", "edge_padding_high"},
    {"pad", "interior", "interior_padding"},
    {"pad", "low", "edge_padding_low"},
    {"reverse", "dims", "dimensions"},
    {"rng", "distribution", "rng_distribution"},
    {"rng_bit_generator", "algorithm", "rng_algorithm"},
    {"transpose", "dims", "permutation"},
});

// "e8m23"
void ParsePrecisionFormat(Parser& parser, Draft& draft) {
  parser.in.Expect("e");
  draft.Set("exponent_bits", parser.document.AddInt(parser.in.Int()));
  parser.in.Expect("m");
  draft.Set("mantissa_bits", parser.document.AddInt(parser.in.Int()));
}

syntax::AttributeId ParseKeywordValue(Parser& parser) {
  Scanner& in = parser.in;
  if (in.NumberIsNext()) return parser.document.AddInt(in.Int());
  if (in.Peek() == '[') return parser.document.AddInts(ParseInts(parser));
  if (in.PeekWord().empty() || in.PeekWord() == "true" || in.PeekWord() == "false") {
    return ParseAttribute(parser);
  }
  return parser.document.Add(in.Word());
}

// What follows "keyword =".
void ParseAssignment(Parser& parser, Draft& draft, std::string_view keyword) {
  Scanner& in = parser.in;
  if (keyword == "precision") return in.SkipBrackets();  // Keel never rounds an operand.
  if (keyword == "algorithm" && in.Peek() == '<')
    return draft.Set(keyword, ParseParameters(parser));
  if (keyword == "format") return ParsePrecisionFormat(parser, draft);
  if (keyword == "dim_numbers") return ParseConvolutionDimensions(parser, draft.fields);
  if (keyword == "out_sharding") return draft.Set(keyword, ParseSharding(parser));
  if (keyword == "manual_axes") return draft.Set(keyword, ParseManualAxes(parser));
  if (keyword.ends_with("_shardings")) return draft.Set(keyword, ParseShardings(parser));
  if (keyword == "window" && in.Accept("{")) {
    const Level level(parser);
    return in.List("}", [&] {
      const std::string_view inner = in.Word();
      in.Expect("=");
      ParseAssignment(parser, draft, inner);
    });
  }
  const auto* row = std::ranges::find_if(kKeywords, [&](const Keyword& candidate) {
    return candidate.keyword == keyword && candidate.op == draft.name.name;
  });
  draft.Set(row == kKeywords.end() ? keyword : row->attribute, ParseKeywordValue(parser));
  if (row == kKeywords.end() || row->second_attribute.empty()) return;
  in.Expect("x");
  draft.Set(row->second_attribute, ParseKeywordValue(parser));
}

void ParseAssignments(Parser& parser, Draft& draft) {
  while (!parser.in.PeekWord().empty()) {
    const std::string_view keyword = parser.in.Word();
    parser.in.Expect("=");
    ParseAssignment(parser, draft, keyword);
    parser.in.Accept(",");
  }
}

// A signature, or a list of types that ends with those of the results.
void ParseEnding(OperationParser& ops, Draft& draft) {
  ParseAssignments(ops.parser, draft);
  ops.ParseOptionalFields(draft);
  ops.in.Expect(":");
  if (ops.in.Peek() == '(') return ops.ParseSignature(draft);
  const TypeIds types = ParseTypes(ops.parser);
  const size_t results = draft.name.name == "sharding_group" ? 0 : 1;
  draft.op.result_types.assign(types.end() - results, types.end());
}

// Takes a comma after the last one too.
void ParseBareOperands(OperationParser& ops, Draft& draft) {
  while (ops.in.Peek() == '%') {
    draft.op.operands.push_back(ops.ParseOperand());
    if (!ops.in.Accept(",")) return;
  }
}

// "%a, %b, keyword = value {attributes} : types"
void ParseUsual(OperationParser& ops, Draft& draft) {
  ops.in.Peek() == '(' ? ops.ParseOperands(draft) : ParseBareOperands(ops, draft);
  ParseEnding(ops, draft);
}

// "%a, %b : type, type", or nothing.
TypeIds ParseTypedOperands(OperationParser& ops, Draft& draft) {
  ops.ParseOptionalFields(draft);
  ParseBareOperands(ops, draft);
  if (draft.op.operands.empty()) return {};
  ops.ParseOptionalFields(draft);
  ops.in.Expect(":");
  TypeIds types = ParseTypes(ops.parser);
  ops.CheckTypes(draft.op.operands, types, "operand");
  return types;
}

void ParseReturn(OperationParser& ops, Draft& draft) { ParseTypedOperands(ops, draft); }

void ParseBarrier(OperationParser& ops, Draft& draft) {
  const TypeIds types = ParseTypedOperands(ops, draft);
  draft.op.result_types.assign(types.begin(), types.end());
  if (types.empty()) ops.ParseOperands(draft);
}

void ParseModule(OperationParser& ops, Draft& draft) {
  if (ops.in.Peek() == '@') draft.Set("sym_name", ops.parser.document.Add(ops.parser.Symbol()));
  if (ops.in.AcceptWord("attributes")) ParseFields(ops.parser, draft.fields);
  ops.ParseRegion(draft);
}

void ParseFunction(OperationParser& ops, Draft& draft) {
  Parser& parser = ops.parser;
  Scanner& in = ops.in;
  if (in.Peek() != '@') in.Word();  // Its visibility.
  draft.Set("sym_name", parser.document.Add(parser.Symbol()));
  std::vector<NamedArgument> arguments;
  syntax::List dictionaries;
  in.Expect("(");
  in.List(")",
          [&] { arguments.push_back(ops.ParseArgument(&dictionaries.emplace_back(kAbsent))); });
  draft.Set("arg_attrs", parser.document.Add(std::exchange(dictionaries, {})));
  TypeIds results;
  const bool has_results = in.Accept("->");
  if (has_results && in.Accept("(")) {
    in.List(")", [&] {
      results.push_back(ParseType(parser));
      dictionaries.push_back(in.Peek() == '{' ? ParseAttribute(parser) : kAbsent);
    });
  } else if (has_results) {
    results.push_back(ParseType(parser));
  }
  draft.Set("res_attrs", parser.document.Add(std::move(dictionaries)));
  if (in.AcceptWord("attributes")) ParseFields(parser, draft.fields);
  ops.ParseRegion(draft, arguments);
  const auto& body = draft.op.regions[0].operations;
  if (!body.empty()) ops.CheckTypes(body.back().operands, results, "result");
}

void ParseCall(OperationParser& ops, Draft& draft) {
  draft.Set(draft.name.name == "call" ? "callee" : "call_target_name",
            ops.parser.document.Add(ops.parser.Symbol()));
  ParseUsual(ops, draft);
}

void ParseComposite(OperationParser& ops, Draft& draft) {
  draft.Set("name", ops.parser.document.Add(ops.parser.String()));
  ParseUsual(ops, draft);
}

void ParseConstant(OperationParser& ops, Draft& draft) {
  ops.ParseOptionalFields(draft);
  ops.in.ExpectWord("dense");
  draft.Set("value",
            ops.parser.document.Add(ParseDense(ops.parser, draft.op.result_types.emplace_back())));
}

void ParseCompare(OperationParser& ops, Draft& draft) {
  Document& document = ops.parser.document;
  draft.Set("comparison_direction", document.Add(ops.in.Word()));
  ops.in.Expect(",");
  ParseBareOperands(ops, draft);
  if (!ops.in.PeekWord().empty()) draft.Set("compare_type", document.Add(ops.in.Word()));
  ParseEnding(ops, draft);
}

void ParseGetTupleElement(OperationParser& ops, Draft& draft) {
  ParseBareOperands(ops, draft);
  ops.in.Expect("[");
  draft.Set("index", ops.parser.document.AddInt(ops.in.Int()));
  ops.in.Expect("]");
  ParseEnding(ops, draft);
}

// "%x [0:4, 0:8:2]"
void ParseSlice(OperationParser& ops, Draft& draft) {
  Scanner& in = ops.in;
  ParseBareOperands(ops, draft);
  ir::Ints starts;
  ir::Ints limits;
  ir::Ints strides;
  in.Expect("[");
  in.List("]", [&] {
    starts.push_back(in.Int());
    in.Expect(":");
    limits.push_back(in.Int());
    strides.push_back(in.Accept(":") ? in.Int() : 1);
  });
  draft.Set("start_indices", ops.parser.document.AddInts(starts));
  draft.Set("limit_indices", ops.parser.document.AddInts(limits));
  draft.Set("strides", ops.parser.document.AddInts(strides));
  ParseEnding(ops, draft);
}

// The text pairs each input with its initial value, and each argument with its partner.
void ParseReduce(OperationParser& ops, Draft& draft) {
  Scanner& in = ops.in;
  std::vector<syntax::ValueId> initial;
  do {
    in.Expect("(");
    draft.op.operands.push_back(ops.ParseOperand());
    in.ExpectWord("init");
    in.Expect(":");
    initial.push_back(ops.ParseOperand());
    in.Expect(")");
  } while (in.Accept(","));
  draft.op.operands.insert(draft.op.operands.end(), initial.begin(), initial.end());
  const std::string_view combiner = in.AcceptWord("applies") ? in.Word() : "";
  in.ExpectWord("across");
  ParseEnding(ops, draft);
  if (!combiner.empty()) return ops.AddCombiner(draft, combiner, ops.TypeOf(initial[0]));

  in.ExpectWord("reducer");
  std::vector<NamedArgument> arguments(2 * initial.size());
  for (size_t i = 0; i < initial.size(); ++i) {
    in.Expect("(");
    arguments[i] = ops.ParseArgument();
    in.Expect(",");
    arguments[initial.size() + i] = ops.ParseArgument();
    in.Expect(")");
  }
  ops.ParseRegion(draft, arguments);
}

void ParseWhile(OperationParser& ops, Draft& draft) {
  Scanner& in = ops.in;
  std::vector<NamedArgument> arguments;
  in.Expect("(");
  in.List(")", [&] {
    const std::string_view name = in.Name('%');
    in.Expect("=");
    draft.op.operands.push_back(ops.ParseOperand());
    draft.op.result_types.push_back(ops.TypeOf(draft.op.operands.back()));
    arguments.push_back({name, {draft.op.result_types.back()}});
  });
  if (in.Accept(":")) ops.CheckTypes(draft.op.operands, ParseTypes(ops.parser), "operand");
  if (in.AcceptWord("attributes")) ParseFields(ops.parser, draft.fields);
  for (const std::string_view label : {"cond", "do"}) {
    in.ExpectWord(label);
    ops.ParseRegion(draft, arguments);
  }
}

void ParseMeshOp(OperationParser& ops, Draft& draft) {
  draft.Set("sym_name", ops.parser.document.Add(ops.parser.Symbol()));
  ops.in.Expect("=");
  draft.Set("mesh", ParseMesh(ops.parser));
  ops.ParseOptionalFields(draft);
}

void ParseConstraint(OperationParser& ops, Draft& draft) {
  ParseBareOperands(ops, draft);
  draft.Set("sharding", ParseSharding(ops.parser));
  ParseEnding(ops, draft);
}

// Shardy's collectives start with their axes, which `out_sharding` implies.
void ParseShardyOp(OperationParser& ops, Draft& draft) {
  ops.in.SkipBrackets();
  ParseUsual(ops, draft);
}

void ParseComputation(OperationParser& ops, Draft& draft) {
  if (ops.in.Peek() == '<') ops.in.SkipBrackets();  // Its name.
  ops.ParseOperands(draft);
  ParseAssignments(ops.parser, draft);
  std::vector<NamedArgument> arguments;
  ops.in.Expect("(");
  ops.in.List(")", [&] { arguments.push_back(ops.ParseArgument()); });
  ops.ParseRegion(draft, arguments);
  ParseEnding(ops, draft);
}

struct Form {
  std::string_view name;
  void (*parse)(OperationParser&, Draft&);
};

constexpr auto kForms = std::to_array<Form>({
    {"call", ParseCall},
    {"compare", ParseCompare},
    {"composite", ParseComposite},
    {"constant", ParseConstant},
    {"custom_call", ParseCall},
    {"func", ParseFunction},
    {"get_tuple_element", ParseGetTupleElement},
    {"manual_computation", ParseComputation},
    {"mesh", ParseMeshOp},
    {"named_computation", ParseComputation},
    {"optimization_barrier", ParseBarrier},
    {"reduce", ParseReduce},
    {"reshard", ParseConstraint},
    {"return", ParseReturn},
    {"sharding_constraint", ParseConstraint},
    {"slice", ParseSlice},
    {"while", ParseWhile},
});

}  // namespace

void ParsePrettyForm(OperationParser& ops, Draft& draft) {
  const auto [dialect, name] = draft.name;
  if (dialect == "builtin" && name == "module") return ParseModule(ops, draft);
  if (dialect != "stablehlo" && dialect != "sdy") {
    RefuseUnsupported("Keel does not support the op ", Excerpt(dialect), ".", Excerpt(name),
                      ". Convert the program to StableHLO first");
  }
  const auto* form = std::ranges::find(kForms, name, &Form::name);
  if (form != kForms.end()) return form->parse(ops, draft);
  dialect == "sdy" ? ParseShardyOp(ops, draft) : ParseUsual(ops, draft);
}

}  // namespace keel::import::text
