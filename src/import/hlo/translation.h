// What the parts of the reader of HLO share. It turns each instruction into ops of StableHLO, so
// all that checks and converts those serves HLO too.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "import/text/document.h"
#include "import/wire.h"
#include "proto/xla.h"

namespace keel::import::hlo {

using syntax::AttributeId;
using syntax::TypeId;
using syntax::ValueId;
using wire::Reader;

struct Translation {
  struct Function {
    AttributeId name;
    std::vector<syntax::Argument> arguments;
    TypeId result;
  };

  explicit Translation(text::Document& document) : document(document) {}

  AttributeId Int(int64_t value) { return document.AddInt(value); }
  AttributeId Ints(ir::IntSpan values) { return document.AddInts(values); }
  AttributeId Text(std::string_view text) { return document.Add(text); }
  AttributeId Dictionary(syntax::Dictionary fields) {
    return document.AddDictionary(std::move(fields));
  }

  uint32_t NameOf(std::string_view name, std::string_view dialect = "stablehlo") {
    const auto [found, is_new] = names.try_emplace(Piece(name), document.names.size());
    if (is_new) document.names.push_back({dialect, document.Keep(std::string(name))});
    return found->second;
  }

  const Function& FunctionWithId(int64_t id) const {
    const auto found = functions.find(id);
    if (found == functions.end()) Refuse("no computation ", id, " has been defined before");
    return found->second;
  }

  text::Document& document;
  absl::flat_hash_map<std::string, uint32_t> names;
  absl::flat_hash_map<int64_t, Function> functions;
  std::vector<std::string_view> payloads;  // Configurations that several instructions share.
  int64_t partitions = 1;                  // The most devices that a sharding has named.
  int64_t ops = 0;
  int64_t values = 0;
};

}  // namespace keel::import::hlo
