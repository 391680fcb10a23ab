#include "ir/printer.h"

#include <bit>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "ir/op_def.h"

namespace keel::ir {
namespace {

std::string Show(const Literal& literal) {
  if (!literal.is_splat()) return "...";
  const ElementType type = literal.type().element;
  const uint64_t bits = literal.Bits(0);
  if (type == ElementType::kBool || IsSigned(type)) return Cat(literal.Int(0));
  if (IsUnsigned(type)) return Cat(bits);
  if (type == ElementType::kF32)
    return absl::StrFormat("%.9g", std::bit_cast<float>(static_cast<uint32_t>(bits)));
  if (type == ElementType::kF64) return absl::StrFormat("%.17g", std::bit_cast<double>(bits));
  return Cat("0x", absl::Hex(bits),
             IsComplex(type) ? Cat("+0x", absl::Hex(literal.Bits(0, 1)), "i") : "");
}

std::string Show(const IntRows& rows) {
  std::string text;
  for (const Ints& row : rows) text += ToString(row);
  return Cat("[", text, "]");
}

std::string ShowAttribute(const Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& value) -> std::string {
        if constexpr (std::is_enum_v<T>) return NamesOf(value)[static_cast<size_t>(value)];
        if constexpr (std::is_same_v<T, int64_t>) return Cat(value);
        if constexpr (std::is_same_v<T, std::string>) return Printable(value);
        if constexpr (std::is_same_v<T, Ints>) return ToString(value);
        if constexpr (std::is_same_v<T, IntRows> || std::is_same_v<T, Literal>) return Show(value);
        return "...";
      },
      attribute);
}

class Printer {
 public:
  explicit Printer(std::function<std::string(const Op&)> remark) : remark_(std::move(remark)) {}

  void PrintBlock(const Block& block, const std::string& indent) {
    if (!block.arguments.empty()) Line(indent, "(", Names(ArgumentsOf(block), true), ")");
    for (const auto& op : block.ops) {
      const std::string results = Names(ResultsOf(*op), true);
      std::string attributes;
      for (const auto& [name, value] : op->attributes)
        attributes += Cat(" ", name, "=", ShowAttribute(value));
      if (const std::string remark = remark_ ? remark_(*op) : ""; !remark.empty())
        attributes += Cat("  # ", remark);
      Line(indent, results, " = ", DefOf(op->kind).name, "(", Names(op->operands), ")", attributes);
      for (const Block& region : op->regions) PrintBlock(region, indent + "    ");
    }
    Line(indent, "return ", Names(block.results));
  }

  std::string Take() { return std::move(text_); }

 private:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    text_ += Cat(parts..., "\n");
  }

  std::string Names(ValueSpan values, bool with_types = false) {
    std::string names;
    for (const Value* value : values) {
      const size_t number = numbers_.try_emplace(value, numbers_.size()).first->second;
      names += Cat(names.empty() ? "%" : ", %", number);
      if (with_types) names += Cat(": ", value->type.ToString());
    }
    return names;
  }

  absl::flat_hash_map<const Value*, size_t> numbers_;
  std::string text_;
  std::function<std::string(const Op&)> remark_;
};

}  // namespace

std::string Print(const Block& block, const std::function<std::string(const Op&)>& remark) {
  Printer printer(remark);
  printer.PrintBlock(block, "");
  return printer.Take();
}

}  // namespace keel::ir
