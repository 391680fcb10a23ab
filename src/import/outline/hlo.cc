#include <algorithm>
#include <map>

#include "abi/element_types.h"
#include "base/arithmetic.h"
#include "import/hlo/shardings.h"
#include "import/limits.h"
#include "import/outline/readers.h"
#include "import/tiles.h"
#include "import/wire.h"
#include "proto/xla.h"

namespace keel::import {
namespace {

using wire::ListIn;
using wire::Message;
using wire::MessageIn;
using wire::NumberIn;
using wire::Reader;
using wire::TextIn;
using Tensors = std::vector<Outline::Tensor>;

void Flatten(Reader message, Tensors& leaves, int depth = 0) {
  CheckLimit(depth, kMaxStructureDepth, "levels of tuples within tuples");
  CheckLimit(leaves.size(), kMaxTupleMembers, "members in one tuple");
  const int number = static_cast<int>(NumberIn(message, proto::shape::kElementType));
  if (number == proto::shape::kTupleType) {
    while (message.next(proto::shape::kTupleShapes)) Flatten(Message(message), leaves, depth + 1);
    return;
  }
  Outline::Tensor& tensor = leaves.emplace_back();
  tensor.on_host = NumberIn(MessageIn(message, proto::shape::kLayout),
                            proto::layout::kMemorySpace) == proto::layout::kHostMemorySpace;
  const std::optional<ir::ElementType> element = abi::ElementOfPrimitiveType(number);
  const std::vector<int64_t> dims = ListIn(message, proto::shape::kDimensions);
  if (element && std::ranges::count(ListIn(message, proto::shape::kIsDynamic), 1) == 0 &&
      std::ranges::none_of(dims, [](int64_t size) { return size < 0; })) {
    tensor.type = {*element, {dims.begin(), dims.end()}};
  }
}

std::optional<int64_t> ShardsOf(Reader op, const ir::Type& type) {
  if (!op.next(proto::instruction::kSharding)) return std::nullopt;
  const Reader message = Message(op);
  const int64_t kind = NumberIn(message, proto::sharding::kType);
  if (kind == proto::sharding::kReplicated) return 1;
  const std::vector<int64_t> tiles = ListIn(message, proto::sharding::kTiles);
  if (kind != proto::sharding::kTiled || tiles.size() < type.dims.size()) return std::nullopt;
  return std::max<int64_t>(SaturatingProduct(std::span(tiles).first(type.dims.size())), 1);
}

Tensors ResultsOf(const Reader& op) {
  Tensors leaves;
  Flatten(MessageIn(op, proto::instruction::kShape), leaves);
  if (leaves.size() == 1 && leaves[0].type) leaves[0].shards = ShardsOf(op, *leaves[0].type);
  return leaves;
}

std::string Describe(const Reader& op) {
  const Reader source = MessageIn(op, proto::instruction::kMetadata);
  const std::string_view file = TextIn(source, proto::metadata::kFile);
  return Cat("the result of ", Excerpt(TextIn(op, proto::instruction::kOpcode)),
             file.empty()
                 ? ""
                 : Cat(" at ", Excerpt(file), ":", NumberIn(source, proto::metadata::kLine)));
}

// In both kinds of entry, the path within a tuple follows the parameter's number.
void ReadDonations(Reader list, uint32_t number_tag, std::map<int64_t, Tensors>& parameters) {
  while (list.next(proto::donation::kEntries)) {
    const Reader entry = Message(list);
    const auto parameter = parameters.find(NumberIn(entry, number_tag));
    const std::vector<int64_t> path = ListIn(entry, number_tag + 1);
    const uint64_t leaf = path.empty() ? 0 : path[0];
    if (parameter != parameters.end() && path.size() <= 1 && leaf < parameter->second.size()) {
      parameter->second[leaf].donated = true;
      parameter->second[leaf].aliased |= number_tag == proto::input_alias::kNumber;
    }
  }
}

Outline Read(const Reader& module) {
  Outline outline{.name = Excerpt(TextIn(module, proto::hlo_module::kName))};
  const int64_t entry_id = NumberIn(module, proto::hlo_module::kEntryId);
  std::map<int64_t, Tensors> parameters;
  bool has_root = false;
  for (Reader functions = module; functions.next(proto::hlo_module::kComputations);) {
    Reader function = Message(functions);
    const bool is_entry = NumberIn(function, proto::computation::kId) == entry_id;
    const int64_t root_id = NumberIn(function, proto::computation::kRootId);
    while (function.next(proto::computation::kInstructions)) {
      const Reader op = Message(function);
      const Tensors results = ResultsOf(op);
      for (const Outline::Tensor& result : results) {
        if (!result.type || PackedBytes(*result.type) <= PackedBytes(outline.largest)) continue;
        outline.largest = *result.type;
        outline.largest_source = Describe(op);
      }
      if (!is_entry) continue;
      if (TextIn(op, proto::instruction::kOpcode) == "parameter") {
        parameters[NumberIn(op, proto::instruction::kParameterNumber)] = results;
      }
      if (NumberIn(op, proto::instruction::kId) == root_id) {
        outline.results = results;
        has_root = true;
      }
    }
  }
  if (!has_root) Refuse("the HLO module has no entry computation with a root");
  ReadDonations(MessageIn(module, proto::hlo_module::kAliases), proto::input_alias::kNumber,
                parameters);
  ReadDonations(MessageIn(module, proto::hlo_module::kDonors), proto::donor::kNumber, parameters);
  for (const auto& [number, leaves] : parameters) {
    outline.parameters.insert(outline.parameters.end(), leaves.begin(), leaves.end());
  }
  return outline;
}

ir::Tiling TilingOf(const Tiles& tiles) {
  if (tiles.owner || tiles.is_manual || tiles.is_unknown)
    Refuse("a sharding is neither replicated nor tiled");
  if (tiles.last.size() > tiles.shape.size()) Refuse("a sharding's tiles do not match its devices");
  ir::Tiling tiling = {.tiles = {tiles.shape.begin(), tiles.shape.end()}, .devices = tiles.devices};
  for (const Tiles::Last kind : std::vector(tiles.last.rbegin(), tiles.last.rend())) {
    (kind == Tiles::Last::kReplicated ? tiling.copies : tiling.terms) *= tiling.tiles.back();
    tiling.tiles.pop_back();
  }
  return tiling;
}

void AppendTilings(const Reader& sharding, std::vector<ir::Tiling>& tilings) {
  int64_t devices = 0;
  for (const std::string& text : hlo::ShardingsAsText(sharding, devices))
    tilings.push_back(TilingOf(ParseTiles(text).front()));
}

}  // namespace

Tilings TilingsOfHlo(std::string_view bytes, bool with_config) {
  Reader module(bytes.data(), bytes.size());
  if (with_config) module = MessageIn(module, proto::with_config::kModule);
  Tilings tilings;
  for (Reader each = module; each.next(proto::hlo_module::kParameterShardings);)
    AppendTilings(Message(each), tilings.parameters);
  for (Reader each = module; each.next(proto::hlo_module::kOutputSharding);)
    AppendTilings(Message(each), tilings.results);
  return tilings;
}

Outline OutlineHlo(std::string_view bytes) { return Read({bytes.data(), bytes.size()}); }

Outline OutlineHloWithConfig(std::string_view bytes) {
  return Read(MessageIn({bytes.data(), bytes.size()}, proto::with_config::kModule));
}

}  // namespace keel::import
