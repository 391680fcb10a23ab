#include "library/ffi/attributes.h"

#include <cstring>
#include <string>

#include "base/arithmetic.h"
#include "base/status.h"

namespace keel::ffi {

DataType DataTypeOf(ir::ElementType element) {
  using enum ir::ElementType;
  // clang-format off
  switch (element) {
    case kBool: return DataType{1};
    case kI2: return DataType{26};
    case kI4: return DataType{21};
    case kI8: return DataType{2};
    case kI16: return DataType{3};
    case kI32: return DataType{4};
    case kI64: return DataType{5};
    case kU2: return DataType{27};
    case kU4: return DataType{22};
    case kU8: return DataType{6};
    case kU16: return DataType{7};
    case kU32: return DataType{8};
    case kU64: return DataType{9};
    case kF4E2M1FN: return DataType{32};
    case kF8E3M4: return DataType{29};
    case kF8E4M3: return DataType{28};
    case kF8E4M3FN: return DataType{20};
    case kF8E4M3FNUZ: return DataType{25};
    case kF8E4M3B11FNUZ: return DataType{23};
    case kF8E5M2: return DataType{19};
    case kF8E5M2FNUZ: return DataType{24};
    case kF8E8M0FNU: return DataType{33};
    case kBF16: return DataType{16};
    case kF16: return DataType{10};
    case kF32: return DataType{11};
    case kF64: return DataType{12};
    case kC64: return DataType{15};
    case kC128: return DataType{18};
    case kToken: return DataType{17};
  }
  // clang-format on
  return DataType{0};
}

absl::StatusOr<Attributes> Attributes::From(const ir::Config& config) {
  Attributes attributes;
  KEEL_ASSIGN(attributes.dictionary_, attributes.AddDictionary(config));
  return attributes;
}

template <typename T>
T* Attributes::Keep(T value) {
  return static_cast<T*>(storage_.emplace_back(std::make_shared<T>(std::move(value))).get());
}

Text* Attributes::AddString(const std::string& text) {
  return Keep(Text{Keep(text)->data(), text.size()});
}

absl::StatusOr<void*> Attributes::AddLiteral(const ir::Literal& literal) {
  const ir::Type& type = literal.type();
  literal_bytes_ = SaturatingAdd(literal_bytes_, type.bytes());
  if (literal_bytes_ > kMaxAttributeBytes) {
    return ResourceExhausted("its attributes take ", FormatBytes(literal_bytes_),
                             ", but the limit is ", FormatBytes(kMaxAttributeBytes),
                             "; pass large arrays as operands");
  }
  std::byte* data = Keep(std::vector<std::byte>(type.bytes()))->data();
  const std::string_view bytes = literal.bytes();
  for (int64_t at = 0; at < type.bytes(); at += std::ssize(bytes))
    std::memcpy(data + at, bytes.data(), bytes.size());
  if (type.rank() == 0) return Keep(Scalar{DataTypeOf(type.element), data});
  return Keep(Array{DataTypeOf(type.element), static_cast<size_t>(type.elements()), data});
}

// NOLINTNEXTLINE(misc-no-recursion): the reader bounds the nesting.
absl::StatusOr<Dictionary*> Attributes::AddDictionary(const ir::Config& config) {
  auto& types = *Keep(std::vector<AttributeKind>());
  auto& names = *Keep(std::vector<Text*>());
  auto& values = *Keep(std::vector<void*>());
  for (const ir::ConfigEntry& entry : config) {
    names.push_back(AddString(entry.name));
    if (const auto* text = std::get_if<std::string>(&entry.value)) {
      types.push_back(AttributeKind::kString);
      values.push_back(AddString(*text));
    } else if (const auto* literal = std::get_if<ir::Literal>(&entry.value)) {
      types.push_back(literal->type().rank() == 0 ? AttributeKind::kScalar : AttributeKind::kArray);
      KEEL_ASSIGN(values.emplace_back(), AddLiteral(*literal));
    } else {
      types.push_back(AttributeKind::kDictionary);
      KEEL_ASSIGN(values.emplace_back(), AddDictionary(std::get<ir::Config>(entry.value)));
    }
  }
  return Keep(Dictionary{.size = std::ssize(config),
                         .kinds = types.data(),
                         .names = names.data(),
                         .values = values.data()});
}

}  // namespace keel::ffi
