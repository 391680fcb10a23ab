#include "plugin/engine/serialization.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/checksum.h"
#include "base/status.h"

namespace keel::plugin {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'K', 'E', 'E', 'L', 'E', 'X', 'E', 'C'};
constexpr uint64_t kVersion = 1;

// The options and the program follow it.
struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  uint64_t options_bytes = 0;
  uint64_t options_checksum = 0;
  uint64_t program_checksum = 0;
};

absl::Status Damaged(std::string_view why) {
  return InvalidArgument("the serialized executable cannot be loaded: ", why,
                         ". Compile the program again.");
}

}  // namespace

std::string Serialize(const Stored& source) {
  const Header header{.options_bytes = source.options.size(),
                      .options_checksum = Checksum(source.options),
                      .program_checksum = Checksum(source.program)};
  return Cat(std::string_view(reinterpret_cast<const char*>(&header), sizeof(header)),
             source.options, source.program);
}

absl::StatusOr<Stored> Deserialize(std::string_view bytes) {
  Header header;
  if (bytes.size() < sizeof(header)) return Damaged(Cat("it has only ", bytes.size(), " bytes"));
  std::memcpy(&header, bytes.data(), sizeof(header));
  bytes.remove_prefix(sizeof(header));
  if (header.magic != kMagic) return Damaged("Keel did not write it");
  if (header.version != kVersion) {
    return Damaged(
        Cat("its format is version ", header.version, ", and this Keel reads ", kVersion));
  }
  if (header.options_bytes > bytes.size()) return Damaged("it is truncated");
  const Stored source{bytes.substr(header.options_bytes), bytes.substr(0, header.options_bytes)};
  if (Checksum(source.options) != header.options_checksum ||
      Checksum(source.program) != header.program_checksum) {
    return Damaged("its checksum is wrong, so it is truncated or corrupt");
  }
  return source;
}

}  // namespace keel::plugin
