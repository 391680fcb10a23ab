#include "abi/named_value.h"

#include "abi/entry.h"
#include "absl/strings/str_join.h"
#include "base/overloaded.h"

namespace keel::abi {
namespace {

absl::StatusOr<Value> ReadValue(const PJRT_NamedValue& value, std::string_view name) {
  switch (NumberOf(value.type)) {
    case PJRT_NamedValue_kString: {
      KEEL_ASSIGN(const std::string_view text, TextOf(value.string_value, value.value_size, name));
      return Value(std::string(text));
    }
    case PJRT_NamedValue_kInt64:
      return Value(value.int64_value);
    case PJRT_NamedValue_kInt64List: {
      KEEL_ASSIGN(const auto list, ArrayOf(value.int64_array_value, value.value_size, name));
      return Value(std::vector(list.begin(), list.end()));
    }
    case PJRT_NamedValue_kFloat:
      return Value(value.float_value);
    case PJRT_NamedValue_kBool:
      return Value(value.bool_value);
    default:
      return InvalidArgument("the option ", name, " has the unknown type ", NumberOf(value.type));
  }
}

}  // namespace

absl::StatusOr<NamedValues> ReadNamedValues(const PJRT_NamedValue* values, size_t count) {
  KEEL_ASSIGN(const auto list, ArrayOf(values, count, "a list of options"));
  NamedValues read;
  for (const PJRT_NamedValue& value : list) {
    KEEL_ASSIGN(const std::string_view name,
                TextOf(value.name, value.name_size, "an option's name"));
    KEEL_ASSIGN(Value content, ReadValue(value, name));
    read.emplace_back(name, std::move(content));
  }
  return read;
}

std::vector<PJRT_NamedValue> ViewOf(const NamedValues& values) {
  std::vector<PJRT_NamedValue> view;
  for (const auto& [name, value] : values) {
    PJRT_NamedValue& named =
        view.emplace_back(PJRT_NamedValue{.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                          .name = name.data(),
                                          .name_size = name.size(),
                                          .type = static_cast<PJRT_NamedValue_Type>(value.index()),
                                          .value_size = 1});
    std::visit(Overloaded{[&](const std::string& text) {
                            named.string_value = text.data();
                            named.value_size = text.size();
                          },
                          [&](const std::vector<int64_t>& list) {
                            named.int64_array_value = list.data();
                            named.value_size = list.size();
                          },
                          [&](int64_t number) { named.int64_value = number; },
                          [&](float real) { named.float_value = real; },
                          [&](bool flag) { named.bool_value = flag; }},
               value);
  }
  return view;
}

NamedTexts AsTexts(const NamedValues& values) {
  const Overloaded as_text = {
      [](const std::vector<int64_t>& list) { return absl::StrJoin(list, ","); },
      [](bool flag) { return std::string(flag ? "true" : "false"); },
      [](const auto& other) { return Cat(other); }};
  NamedTexts texts;
  for (const auto& [name, value] : values) texts.emplace_back(name, std::visit(as_text, value));
  return texts;
}

}  // namespace keel::abi
