#include <algorithm>
#include <map>

#include "abi/element_types.h"
#include "base/arithmetic.h"
#include "import/limits.h"
#include "import/outline/readers.h"
#include "import/proto.h"

namespace keel::import {
namespace {

using proto::Append;
using proto::Message;
using proto::Number;
using proto::Reader;
using proto::Text;
using Tensors = std::vector<Outline::Tensor>;

// Field numbers, from XLA's xla.proto, hlo.proto and xla_data.proto.
// clang-format off
namespace with_config { enum : uint8_t { kModule = 1 }; }
namespace hlo_module {
enum : uint8_t { kName = 1, kComputations = 3, kEntryId = 6, kAliases = 8, kDonors = 18 };
}
namespace donation { enum : uint8_t { kEntries = 1, kDonorNumber = 1, kAliasedNumber = 2 }; }
namespace computation { enum : uint8_t { kInstructions = 2, kId = 5, kRootId = 6 }; }
namespace instruction {
enum : uint8_t { kOpcode = 2, kShape = 3, kMetadata = 7, kParameterNumber = 9, kId = 35,
                 kSharding = 40 };
}
namespace metadata { enum : uint8_t { kFile = 3, kLine = 4 }; }
namespace shape {
enum : uint8_t { kElementType = 2, kDimensions = 3, kTupleShapes = 4, kLayout = 5, kIsDynamic = 6 };
}
namespace layout { enum : uint8_t { kMemorySpace = 8 }; }
namespace sharding { enum : uint8_t { kType = 1, kTiles = 3 }; }
// clang-format on

constexpr int kTupleType = 13;
constexpr int kHostMemorySpace = 5;
constexpr int kReplicated = 0;
constexpr int kTiled = 3;

// Protobuf leaves out a field that is zero.
int64_t NumberIn(Reader message, uint32_t tag) {
  int64_t number = 0;
  while (message.next(tag)) number = Number(message);
  return number;
}

std::string_view TextIn(Reader message, uint32_t tag) {
  std::string_view text;
  while (message.next(tag)) text = Text(message);
  return text;
}

Reader MessageIn(Reader message, uint32_t tag) {
  const std::string_view bytes = TextIn(message, tag);
  return {bytes.data(), bytes.size()};
}

std::vector<int64_t> ListIn(Reader message, uint32_t tag) {
  std::vector<int64_t> list;
  while (message.next(tag)) Append(message, list, int64_t{2} * ir::kMaxRank);
  return list;
}

void Flatten(Reader message, Tensors& leaves, int depth = 0) {
  CheckLimit(depth, kMaxStructureDepth, "levels of tuples within tuples");
  CheckLimit(leaves.size(), kMaxTupleMembers, "members in one tuple");
  const int number = static_cast<int>(NumberIn(message, shape::kElementType));
  if (number == kTupleType) {
    while (message.next(shape::kTupleShapes)) Flatten(Message(message), leaves, depth + 1);
    return;
  }
  Outline::Tensor& tensor = leaves.emplace_back();
  tensor.on_host =
      NumberIn(MessageIn(message, shape::kLayout), layout::kMemorySpace) == kHostMemorySpace;
  const std::optional<ir::ElementType> element = abi::ElementOfPrimitiveType(number);
  const std::vector<int64_t> dims = ListIn(message, shape::kDimensions);
  if (element && std::ranges::count(ListIn(message, shape::kIsDynamic), 1) == 0 &&
      std::ranges::none_of(dims, [](int64_t size) { return size < 0; })) {
    tensor.type = {*element, {dims.begin(), dims.end()}};
  }
}

std::optional<int64_t> ShardsOf(Reader op, const ir::Type& type) {
  if (!op.next(instruction::kSharding)) return std::nullopt;
  const Reader message = Message(op);
  const int64_t kind = NumberIn(message, sharding::kType);
  if (kind == kReplicated) return 1;
  const std::vector<int64_t> tiles = ListIn(message, sharding::kTiles);
  if (kind != kTiled || tiles.size() < type.dims.size()) return std::nullopt;
  return std::max<int64_t>(SaturatingProduct(std::span(tiles).first(type.dims.size())), 1);
}

Tensors ResultsOf(const Reader& op) {
  Tensors leaves;
  Flatten(MessageIn(op, instruction::kShape), leaves);
  if (leaves.size() == 1 && leaves[0].type) leaves[0].shards = ShardsOf(op, *leaves[0].type);
  return leaves;
}

std::string Describe(const Reader& op) {
  const Reader source = MessageIn(op, instruction::kMetadata);
  const std::string_view file = TextIn(source, metadata::kFile);
  return Cat(
      "the result of ", Excerpt(TextIn(op, instruction::kOpcode)),
      file.empty() ? "" : Cat(" at ", Excerpt(file), ":", NumberIn(source, metadata::kLine)));
}

// In both kinds of entry, the path within a tuple follows the parameter's number.
void ReadDonations(Reader list, uint32_t number_tag, std::map<int64_t, Tensors>& parameters) {
  while (list.next(donation::kEntries)) {
    const Reader entry = Message(list);
    const auto parameter = parameters.find(NumberIn(entry, number_tag));
    const std::vector<int64_t> path = ListIn(entry, number_tag + 1);
    const uint64_t leaf = path.empty() ? 0 : path[0];
    if (parameter != parameters.end() && path.size() <= 1 && leaf < parameter->second.size()) {
      parameter->second[leaf].donated = true;
      parameter->second[leaf].aliased |= number_tag == donation::kAliasedNumber;
    }
  }
}

Outline Read(const Reader& module) {
  Outline outline{.name = Excerpt(TextIn(module, hlo_module::kName))};
  const int64_t entry_id = NumberIn(module, hlo_module::kEntryId);
  std::map<int64_t, Tensors> parameters;
  bool has_root = false;
  for (Reader functions = module; functions.next(hlo_module::kComputations);) {
    Reader function = Message(functions);
    const bool is_entry = NumberIn(function, computation::kId) == entry_id;
    const int64_t root_id = NumberIn(function, computation::kRootId);
    while (function.next(computation::kInstructions)) {
      const Reader op = Message(function);
      const Tensors results = ResultsOf(op);
      for (const Outline::Tensor& result : results) {
        if (!result.type || PackedBytes(*result.type) <= PackedBytes(outline.largest)) continue;
        outline.largest = *result.type;
        outline.largest_source = Describe(op);
      }
      if (!is_entry) continue;
      if (TextIn(op, instruction::kOpcode) == "parameter") {
        parameters[NumberIn(op, instruction::kParameterNumber)] = results;
      }
      if (NumberIn(op, instruction::kId) == root_id) {
        outline.results = results;
        has_root = true;
      }
    }
  }
  if (!has_root) Refuse("the HLO module has no entry computation with a root");
  ReadDonations(MessageIn(module, hlo_module::kAliases), donation::kAliasedNumber, parameters);
  ReadDonations(MessageIn(module, hlo_module::kDonors), donation::kDonorNumber, parameters);
  for (const auto& [number, leaves] : parameters) {
    outline.parameters.insert(outline.parameters.end(), leaves.begin(), leaves.end());
  }
  return outline;
}

}  // namespace

Outline OutlineHlo(std::string_view bytes) { return Read({bytes.data(), bytes.size()}); }

Outline OutlineHloWithConfig(std::string_view bytes) {
  return Read(MessageIn({bytes.data(), bytes.size()}, with_config::kModule));
}

}  // namespace keel::import
