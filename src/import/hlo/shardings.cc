#include "import/hlo/shardings.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/arithmetic.h"

namespace keel::import::hlo {
namespace {

std::string Joined(const Reader& sharding, uint32_t tag) {
  return absl::StrJoin(wire::ListIn(sharding, tag, kMaxProgramDevices), ",");
}

const char* WordFor(int64_t type) {
  switch (type) {
    case proto::sharding::kReplicated:
      return "replicated";
    case proto::sharding::kManual:
      return "manual";
    case proto::sharding::kUnknown:
      return "unknown";
    case proto::sharding::kUnreduced:
      return "unreduced";
    default:
      RefuseUnsupported("Keel does not know shardings of type ", type);
  }
}

std::string TilesText(const Reader& sharding, int64_t& most_devices) {
  using namespace proto::sharding;
  const std::vector<int64_t> tiles = wire::ListIn(sharding, kTiles);
  if (std::ranges::any_of(tiles, [](int64_t count) { return count < 1; }))
    Refuse("a sharding has the tiles ", ir::ToString(tiles));
  most_devices = std::max(most_devices, SaturatingProduct(tiles));
  std::string text = Cat("devices=[", absl::StrJoin(tiles, ","), "]");
  text += wire::Has(sharding, kIotaDims)
              ? Cat("<=[", Joined(sharding, kIotaDims), "]T(", Joined(sharding, kIotaOrder), ")")
              : Joined(sharding, kDevices);
  if (wire::NumberIn(sharding, kLastIsReplicated) != 0) return text + " last_tile_dim_replicate";
  const auto word = [](std::string* out, int64_t type) { *out += WordFor(type); };
  return Cat(text, " last_tile_dims={",
             absl::StrJoin(wire::ListIn(sharding, kLastKinds), ",", word), "}");
}

std::string TextOf(const Reader& sharding, int64_t& most_devices) {
  using namespace proto::sharding;
  if (wire::Has(sharding, kNamed))
    RefuseUnsupported("in HLO, Keel reads shardings by tiles, and not by the axes of a mesh");
  const int64_t type = wire::NumberIn(sharding, kType);
  return Cat("{",
             type == kTiled     ? TilesText(sharding, most_devices)
             : type == kMaximal ? Cat("maximal device=", Joined(sharding, kDevices))
                                : WordFor(type),
             wire::NumberIn(sharding, kIsInGroup) != 0
                 ? Cat(" shard_as ", wire::NumberIn(sharding, kGroup))
                 : "",
             "}");
}

}  // namespace

std::vector<std::string> ShardingsAsText(const Reader& sharding, int64_t& most_devices) {
  if (wire::NumberIn(sharding, proto::sharding::kType) != proto::sharding::kTuple)
    return {TextOf(sharding, most_devices)};
  std::vector<std::string> all;
  wire::ForEachIn(sharding, proto::sharding::kTupleShardings, [&](const Reader& member) {
    CheckLimit(all.size() + 1, kMaxTupleMembers, "members in one tuple");
    all.push_back(TextOf(member, most_devices));
  });
  return all;
}

std::vector<std::string> ShardingsOf(Translation& hlo, const Reader& instruction) {
  if (!wire::Has(instruction, proto::instruction::kSharding)) return {};
  return ShardingsAsText(wire::MessageIn(instruction, proto::instruction::kSharding),
                         hlo.partitions);
}

syntax::Field ShardingField(Translation& hlo, std::string text) {
  return {"mhlo.sharding", hlo.Text(hlo.document.Keep(std::move(text)))};
}

}  // namespace keel::import::hlo
