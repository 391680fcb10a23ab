// The compile-time parameters of an op. Which ones an op has is stated in its OpDef.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "ir/literal.h"
#include "ir/sharding.h"
#include "ir/type.h"

namespace keel::ir {

// What a custom call hands to its target, with the exact types that the user gave.
struct ConfigEntry;
using Config = std::vector<ConfigEntry>;  // Sorted by name.
struct ConfigEntry {
  std::string name;
  // A literal of rank 0 is a scalar; of rank 1, an array.
  std::variant<std::string, Literal, Config> value;
  bool operator==(const ConfigEntry&) const = default;
};

using IntRows = std::vector<Ints>;

enum class Direction : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };
// In the total one, -0 is below 0 and NaN has a place.
enum class FloatOrder : uint8_t { kPartial, kTotal };
enum class FftType : uint8_t { kFft, kIfft, kRfft, kIrfft };

// StableHLO's names for the values of an enumeration, in their order.
constexpr auto NamesOf(Direction /*tag*/) { return std::array{"EQ", "NE", "LT", "LE", "GT", "GE"}; }
constexpr auto NamesOf(FloatOrder /*tag*/) { return std::array{"FLOAT", "TOTALORDER"}; }
constexpr auto NamesOf(FftType /*tag*/) { return std::array{"FFT", "IFFT", "RFFT", "IRFFT"}; }

// A boolean is an integer. Padding is flat: low and high of dimension 0, then of dimension 1, ...
using Attribute = std::variant<int64_t, Ints, IntRows, std::string, Literal, std::vector<Sharding>,
                               Config, Direction, FloatOrder, FftType>;

// The place of T among Attribute's alternatives.
template <typename T, size_t Index = 0>
constexpr size_t KindOf() {
  if constexpr (std::is_same_v<T, std::variant_alternative_t<Index, Attribute>>) {
    return Index;
  } else {
    return KindOf<T, Index + 1>();
  }
}

// The only way to an attribute. All keys are in attribute_keys.h.
template <typename T>
struct Key {
  std::string_view name;
};

// A key whose type is known only at run time.
struct AttributeSpec {
  template <typename T>
  // NOLINTNEXTLINE(google-explicit-constructor): definitions of ops list their keys.
  constexpr AttributeSpec(Key<T> key) : name(key.name), kind(KindOf<T>()) {}

  std::string_view name;
  size_t kind;
};

struct NamedAttribute {
  template <typename T>
  NamedAttribute(Key<T> key, std::type_identity_t<T> value)
      : name(key.name), value(std::move(value)) {}

  std::string_view name;
  Attribute value;
  bool operator==(const NamedAttribute&) const = default;
};

using Attributes = std::vector<NamedAttribute>;

}  // namespace keel::ir
