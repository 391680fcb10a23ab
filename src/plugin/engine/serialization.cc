#include "plugin/engine/serialization.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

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

// Part of the format. Each step is a bijection of the state, so a change within one word always
// shows.
uint64_t FormatChecksum(std::string_view bytes) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  uint64_t state = bytes.size();
  while (!bytes.empty()) {
    uint64_t word = 0;
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&word), sizeof(word)));
    state = (state ^ word) * kGoldenRatio;
    state ^= state >> 29;
  }
  return state;
}

absl::Status Damaged(std::string_view why) {
  return InvalidArgument("the serialized executable cannot be loaded: ", why,
                         ". Compile the program again.");
}

}  // namespace

std::string Serialize(const Stored& source) {
  const Header header{.options_bytes = source.options.size(),
                      .options_checksum = FormatChecksum(source.options),
                      .program_checksum = FormatChecksum(source.program)};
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
  if (FormatChecksum(source.options) != header.options_checksum ||
      FormatChecksum(source.program) != header.program_checksum) {
    return Damaged("its checksum is wrong, so it is truncated or corrupt");
  }
  return source;
}

}  // namespace keel::plugin
