// The parts of MLIR's text below the level of ops: types, attributes, constants and shardings.
#pragma once

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "import/limits.h"
#include "import/refusal.h"
#include "import/text/document.h"
#include "import/text/scanner.h"

namespace keel::import::text {

// What messages call the text.
inline constexpr std::string_view kFileName = "<program>";

struct Parser {
  std::string_view String() { return document.Unescaped(in.RawString()); }
  // Without its '@'.
  std::string_view Symbol();

  Scanner in;
  Document& document;
  absl::flat_hash_map<std::string_view, syntax::AttributeId> attribute_aliases;
  absl::flat_hash_map<std::string_view, syntax::TypeId> type_aliases;
  int depth = 0;
};

// Every function that recurses holds one, which bounds the stack.
class Level {
 public:
  explicit Level(Parser& parser) : parser_(parser) {
    CheckLimit(++parser.depth, kMaxTextDepth, "levels of brackets within brackets");
  }
  ~Level() { --parser_.depth; }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

 private:
  Parser& parser_;
};

using TypeIds = std::vector<syntax::TypeId>;
struct FunctionType {
  TypeIds inputs;
  TypeIds results;
};

// types.cc
syntax::TypeId ParseType(Parser& parser);
TypeIds ParseTypes(Parser& parser);  // One or more, with commas.
FunctionType ParseFunctionType(Parser& parser);

// attributes.cc
syntax::AttributeId ParseAttribute(Parser& parser);
void ParseFields(Parser& parser, syntax::Dictionary& fields);  // With the braces.
syntax::AttributeId ParseParameters(Parser& parser);           // "<name = attribute, ...>"
ir::Ints ParseInts(Parser& parser);  // "[1, 2]". Rows, "[[1, 2], [3, 4]]", come flat.
void ParseConvolutionDimensions(Parser& parser, syntax::Dictionary& fields);
syntax::AttributeId ParseOptionalLocation(Parser& parser);

// numbers.cc: each starts after its keyword, if it has one.
syntax::Scalar ParseScalar(Parser& parser);
ir::Literal ParseArray(Parser& parser);
ir::Literal ParseDense(Parser& parser, syntax::TypeId& type);

// shardings.cc
syntax::AttributeId ParseMesh(Parser& parser);      // <["x"=2]>
syntax::AttributeId ParseSharding(Parser& parser);  // <@mesh, [{"x"}]>
syntax::AttributeId ParseShardingRule(Parser& parser);
syntax::AttributeId ParseShardings(Parser& parser);  // [<...>, <...>]
syntax::AttributeId ParseMeshGroups(Parser& parser);
syntax::AttributeId ParseManualAxes(Parser& parser);  // {"x", "y"}

}  // namespace keel::import::text
