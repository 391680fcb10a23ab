// Structs as bytes, for two processes of one build. Any bytes at all are safe to decode.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "base/status.h"
#include "ir/type.h"

namespace keel::remote {

struct WireTag {};

// Lists the fields of a struct, all of them or it does not compile.
#define KEEL_WIRE(Struct, ...)                            \
  inline auto FieldsOf(WireTag /*tag*/, Struct& record) { \
    auto& [__VA_ARGS__] = record;                         \
    return std::tie(__VA_ARGS__);                         \
  }

// A C struct of numbers, as its bytes.
template <typename Struct>
struct Raw {
  Struct value;
};

namespace wire {

template <typename T>
concept Record = requires(T& record) { FieldsOf(WireTag{}, record); };
template <typename T>
concept List = requires(T& list) { list.emplace_back(); };
using Payloads = std::vector<std::pair<std::string, std::string>>;

class Writer {
 public:
  template <typename T>
  void Put(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else if constexpr (Record<T>) {
      std::apply([&](const auto&... fields) { (Put(fields), ...); },
                 FieldsOf(WireTag{}, const_cast<T&>(value)));
    } else if constexpr (List<T>) {
      Put(uint64_t{value.size()});
      for (const auto& element : value) Put(element);
    } else {
      static_assert(std::is_empty_v<T>);
    }
  }
  void Put(const std::string& text) {
    Put(uint64_t{text.size()});
    bytes += text;
  }
  void Put(const ir::Type& type) {
    Put(type.element);
    Put(type.dims);
  }
  void Put(const absl::Status& status) {
    Put(static_cast<uint8_t>(status.code()));
    if (status.ok()) return;
    Payloads payloads;
    status.ForEachPayload([&](absl::string_view key, const absl::Cord& value) {
      payloads.emplace_back(std::string(key), std::string(value));
    });
    Put(std::pair(std::string(status.message()), payloads));
  }
  template <typename T>
  void Put(const Raw<T>& raw) {
    bytes.append(reinterpret_cast<const char*>(&raw), sizeof(raw));
  }
  template <typename A, typename B>
  void Put(const std::pair<A, B>& pair) {
    Put(pair.first);
    Put(pair.second);
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename... Ts>
  void Put(const std::variant<Ts...>& value) {
    Put(static_cast<uint8_t>(value.index()));
    std::visit([&](const auto& held) { Put(held); }, value);
  }

  std::string bytes;
};

// Each Get returns whether the bytes were sound.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  bool is_at_end() const { return rest_.empty(); }

  template <typename T>
  bool Get(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      return GetBytes(&value, sizeof(value));
    } else if constexpr (Record<T>) {
      return std::apply([&](auto&... fields) { return (Get(fields) && ...); },
                        FieldsOf(WireTag{}, value));
    } else if constexpr (List<T>) {
      // It grows with what has been read, so a false count allocates nothing.
      uint64_t count = 0;
      bool is_sound = Get(count);
      while (is_sound && value.size() < count) is_sound = Get(value.emplace_back());
      return is_sound;
    } else {
      return std::is_empty_v<T>;
    }
  }
  bool Get(bool& flag) {
    uint8_t byte = 0;
    const bool is_sound = Get(byte) && byte <= 1;
    flag = byte == 1;
    return is_sound;
  }
  bool Get(std::string& text) {
    uint64_t size = 0;
    if (!Get(size) || size > rest_.size()) return false;
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }
  bool Get(ir::Type& type) {
    return Get(type.element) && type.element <= ir::ElementType::kToken && Get(type.dims) &&
           type.dims.size() <= ir::kMaxRank &&
           std::ranges::all_of(type.dims, [](int64_t size) { return size >= 0; });
  }
  bool Get(absl::Status& status) {
    uint8_t code = 0;
    if (!Get(code) || code > static_cast<int>(absl::StatusCode::kUnauthenticated)) return false;
    std::pair<std::string, Payloads> rest;
    if (code != 0 && !Get(rest)) return false;
    status = absl::Status(static_cast<absl::StatusCode>(code), rest.first);
    for (const auto& [key, value] : rest.second) status.SetPayload(key, absl::Cord(value));
    return true;
  }
  template <typename T>
  bool Get(Raw<T>& raw) {
    return GetBytes(&raw, sizeof(raw));
  }
  template <typename A, typename B>
  bool Get(std::pair<A, B>& pair) {
    return Get(pair.first) && Get(pair.second);
  }
  template <typename T>
  bool Get(std::optional<T>& value) {
    bool is_there = false;
    return Get(is_there) && (!is_there || Get(value.emplace()));
  }
  template <typename... Ts>
  bool Get(std::variant<Ts...>& value) {
    uint8_t index = 0;
    uint8_t next = 0;
    return Get(index) && ((next++ == index && Get(value.template emplace<Ts>())) || ...);
  }

 private:
  bool GetBytes(void* target, size_t size) {
    if (size > rest_.size()) return false;
    std::memcpy(target, rest_.data(), size);
    rest_.remove_prefix(size);
    return true;
  }

  std::string_view rest_;
};

}  // namespace wire

template <typename T>
std::string Encode(const T& value) {
  wire::Writer writer;
  writer.bytes.reserve(128);
  writer.Put(value);
  return std::move(writer.bytes);
}

template <typename T>
absl::StatusOr<T> Decode(std::string_view bytes) {
  wire::Reader reader(bytes);
  T value = {};
  if (reader.Get(value) && reader.is_at_end()) return value;
  return absl::DataLossError("it is malformed");
}

}  // namespace keel::remote
