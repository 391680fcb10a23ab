// Numbers, arrays and dense constants.

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/escaping.h"
#include "import/dense.h"
#include "import/text/parser.h"

namespace keel::import::text {
namespace {

using enum ir::ElementType;

struct FloatFormat {
  ir::ElementType element;
  int mantissa_bits;
  int bias;
  uint64_t largest;  // The bits of the largest finite number.
  bool has_infinity;
  bool has_negative_zero;
};

constexpr auto kFloatFormats = std::to_array<FloatFormat>({
    {kF4E2M1FN, 1, 1, 0x7, false, true},
    {kF8E3M4, 4, 3, 0x6F, true, true},
    {kF8E4M3, 3, 7, 0x77, true, true},
    {kF8E4M3FN, 3, 7, 0x7E, false, true},
    {kF8E4M3FNUZ, 3, 8, 0x7F, false, false},
    {kF8E4M3B11FNUZ, 3, 11, 0x7F, false, false},
    {kF8E5M2, 2, 15, 0x7B, true, true},
    {kF8E5M2FNUZ, 2, 16, 0x7F, false, false},
    {kF8E8M0FNU, 0, 127, 0xFE, false, false},
    {kBF16, 7, 127, 0x7F7F, true, true},
    {kF16, 10, 15, 0x7BFF, true, true},
    {kF32, 23, 127, 0x7F7FFFFF, true, true},
});

[[noreturn]] void RefuseNumber(std::string_view token, ir::ElementType element) {
  Refuse(Excerpt(token), " is not a value of type ", ir::Name(element));
}

// Rounds to the nearest, with ties to even. None if the format has nothing that near.
std::optional<uint64_t> Narrow(double value, ir::ElementType element) {
  const FloatFormat& format = *std::ranges::find(kFloatFormats, element, &FloatFormat::element);
  // This one has neither a sign nor a zero, and its first exponent is a normal one.
  const bool is_power = element == kF8E8M0FNU;
  if (is_power && value <= 0) return std::nullopt;
  const int lowest = (is_power ? 0 : 1) - format.bias;
  const double size = std::min(std::abs(value), 0x1p200);
  const int exponent = std::max(size == 0 ? lowest : std::ilogb(size), lowest);
  const auto steps = std::llrint(std::ldexp(size, format.mantissa_bits - exponent));
  const int64_t first = (exponent + format.bias - 1) * (int64_t{1} << format.mantissa_bits);
  uint64_t bits = std::max<int64_t>(first + steps, 0);
  if (bits > format.largest) {
    if (!format.has_infinity) return std::nullopt;
    bits = format.largest + 1;
  }
  const bool negative = std::signbit(value) && (bits != 0 || format.has_negative_zero);
  return bits | (negative ? uint64_t{1} << (ir::BitWidth(element) - 1) : 0);
}

// As in MLIR, the text becomes a double first.
uint64_t FloatBits(std::string_view token, ir::ElementType element) {
  double value = 0;
  const char* end = token.data() + token.size();
  const absl::from_chars_result parsed = absl::from_chars(token.data(), end, value);
  if (parsed.ptr != end) RefuseNumber(token, element);
  if (parsed.ec == std::errc::result_out_of_range && std::abs(value) > 1) value *= HUGE_VAL;
  if (element == kF64) return std::bit_cast<uint64_t>(value);
  const std::optional<uint64_t> bits = Narrow(value, element);
  if (!bits) RefuseNumber(token, element);
  return *bits;
}

// Hex gives the bits themselves, also of a float. A signed type takes unsigned values too.
uint64_t Bits(std::string_view token, ir::ElementType element) {
  if (element == kBool && (token == "true" || token == "false")) return token == "true" ? 1 : 0;
  const bool negative = token.starts_with('-');
  std::string_view digits = token.substr(negative ? 1 : 0);
  const bool is_hex = digits.starts_with("0x");
  if (ir::IsFloat(element) && !is_hex) return FloatBits(token, element);
  digits.remove_prefix(is_hex ? 2 : 0);
  uint64_t size = 0;
  const char* end = digits.data() + digits.size();
  const auto [last, error] = std::from_chars(digits.data(), end, size, is_hex ? 16 : 10);
  const uint64_t mask = ~uint64_t{0} >> (64 - ir::BitWidth(element));
  const bool may_be_negative = ir::IsSigned(element) || element == kBool;
  if (error != std::errc() || last != end || (negative && !may_be_negative) ||
      size > (negative ? (mask / 2) + 1 : mask)) {
    RefuseNumber(token, element);
  }
  return (negative ? 0 - size : size) & mask;
}

void AppendNumber(Scanner& in, ir::ElementType element, std::string& bytes) {
  const bool is_word = element == kBool && !in.NumberIsNext();
  const uint64_t bits = Bits(is_word ? in.Word() : in.Number(), element);
  bytes.append(reinterpret_cast<const char*>(&bits), ir::ByteWidth(element));
}

void AppendElement(Scanner& in, ir::ElementType element, std::string& bytes) {
  if (!ir::IsComplex(element)) return AppendNumber(in, element, bytes);
  in.Expect("(");
  AppendNumber(in, ir::PartType(element), bytes);
  in.Expect(",");
  AppendNumber(in, ir::PartType(element), bytes);
  in.Expect(")");
}

void AppendRows(Scanner& in, const ir::Type& type, int dimension, std::string& bytes) {
  if (dimension == type.rank()) return AppendElement(in, type.element, bytes);
  int64_t count = 0;
  in.Expect("[");
  in.List("]", [&] {
    AppendRows(in, type, dimension + 1, bytes);
    ++count;
  });
  if (count == type.dims[dimension]) return;
  Refuse("a constant of type ", type.ToString(), " has ", count, " entries in dimension ",
         dimension);
}

std::string HexBytes(std::string_view text) {
  if (!text.starts_with("0x") || text.size() % 2 != 0 ||
      !std::ranges::all_of(text.substr(2), absl::ascii_isxdigit)) {
    Refuse("a constant in quotes must be \"0x\" and then pairs of hex digits");
  }
  // Debian 12's Abseil has only this form, which later ones deprecate for not checking its input.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  return absl::HexStringToBytes(Piece(text.substr(2)));
#pragma GCC diagnostic pop
}

ir::ElementType ParseScalarType(Parser& parser) {
  const syntax::Type& type = parser.document.type(ParseType(parser));
  if (type.kind != syntax::Type::Kind::kElement || ir::IsComplex(type.tensor.element)) {
    Refuse("a number must be an integer or a float");
  }
  return type.tensor.element;
}

}  // namespace

syntax::Scalar ParseScalar(Parser& parser) {
  const std::string_view token = parser.in.Number();
  ir::ElementType element = token.find('.') == std::string_view::npos ? kI64 : kF64;
  if (parser.in.Accept(":")) element = ParseScalarType(parser);
  return {element, Bits(token, element)};
}

ir::Literal ParseArray(Parser& parser) {
  parser.in.Expect("<");
  const ir::ElementType element = ParseScalarType(parser);
  std::string bytes;
  if (parser.in.Accept(":")) {
    parser.in.List(">", [&] { AppendNumber(parser.in, element, bytes); });
  } else {
    parser.in.Expect(">");
  }
  const int64_t count = std::ssize(bytes) / ir::ByteWidth(element);
  return {{element, {count}}, std::move(bytes)};
}

// The type comes after the elements, so they are passed over first.
ir::Literal ParseDense(Parser& parser, syntax::TypeId& type) {
  Scanner& in = parser.in;
  const size_t start = in.offset();
  in.SkipBrackets();
  in.Expect(":");
  type = ParseType(parser);
  const syntax::Type& whole = parser.document.type(type);
  const ir::Type& tensor = whole.tensor;
  if (whole.kind != syntax::Type::Kind::kTensor || tensor.element == kToken) {
    Refuse("a constant must be a tensor of numbers");
  }
  const size_t end = in.offset();

  in.Seek(start);
  in.Expect("<");
  std::string bytes;
  const bool is_raw = in.Peek() == '"';
  if (is_raw) {
    bytes = HexBytes(in.RawString());
  } else if (in.Peek() == '[') {
    AppendRows(in, tensor, 0, bytes);
  } else if (in.Peek() != '>' || tensor.elements() != 0) {
    AppendElement(in, tensor.element, bytes);
  }
  in.Expect(">");
  in.Seek(end);
  return is_raw ? DenseLiteral(whole, bytes) : ir::Literal(tensor, std::move(bytes));
}

}  // namespace keel::import::text
