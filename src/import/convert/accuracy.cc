#include "import/convert/accuracy.h"

#include "import/refusal.h"

namespace keel::import {
namespace {

using ir::ElementType;
using ir::OpKind;

ElementType Widest(ElementType type) {
  return IsComplex(type) ? ElementType::kC128 : ElementType::kF64;
}

// Products keep every bit of their operands and sum in f32 at least, so only f64 asks for more.
bool AsksForF64Sums(const Site& site) {
  // In bytecode, a product without an algorithm has the type `none` in all its fields.
  const syntax::AttributeId count = site.Find("num_primitive_operations");
  if (count == syntax::kAbsent ||
      !std::holds_alternative<syntax::Scalar>(site.document.attribute(count))) {
    return false;
  }
  const syntax::TypeId sum = site.Get<syntax::TypeName>("accumulation_type").type;
  return site.document.type(sum).tensor.element == ElementType::kF64;
}

// The largest error of a function that is computed in f64 and then rounded to `type`.
int64_t UlpsOfBest(OpKind kind, ElementType type) {
  if (type == ElementType::kC128) return 16;
  if (type != ElementType::kF64) return 1;
  if (kind == OpKind::kLogistic) return 4;
  return kind == OpKind::kRsqrt ? 2 : 1;
}

// The distance from 1 to the next number, or a bound for the floats of up to 8 bits.
double Epsilon(ElementType type) {
  switch (PartType(type)) {
    case ElementType::kF64:
      return 0x1p-52;
    case ElementType::kF32:
      return 0x1p-23;
    case ElementType::kF16:
      return 0x1p-10;
    case ElementType::kBF16:
      return 0x1p-7;
    default:
      return 1;
  }
}

// Of the function's finite results.
std::optional<double> LargestMagnitude(OpKind kind, ElementType type) {
  if (IsComplex(type)) return std::nullopt;
  switch (kind) {
    case OpKind::kCosine:
    case OpKind::kLogistic:
    case OpKind::kSine:
    case OpKind::kTanh:
      return 1;
    case OpKind::kLog:
    case OpKind::kLog2:
    case OpKind::kLogPlusOne:
      return type == ElementType::kF64 ? 1074 : 149;
    default:
      return std::nullopt;
  }
}

void CheckTolerance(const syntax::Accuracy& wanted, OpKind kind, ElementType type) {
  const int64_t ulps = UlpsOfBest(kind, type);
  const double relative = static_cast<double>(ulps) * Epsilon(type);
  const std::optional<double> largest = LargestMagnitude(kind, type);
  if (wanted.ulps >= ulps || wanted.relative >= relative ||
      (largest && wanted.absolute >= *largest * relative)) {
    return;
  }
  RefuseUnsupported("the requested accuracy (atol=", wanted.absolute, ", rtol=", wanted.relative,
                    ", ulps=", wanted.ulps, ") cannot be met for every ", Name(type),
                    ". Allow ulps=", ulps, " or rtol=", 1.00001 * relative,
                    ", or ask for the highest accuracy");
}

}  // namespace

std::optional<ElementType> RequiredType(const Site& site, OpKind kind) {
  if (site.types.size() != 1 || !IsFloat(PartType(site.types[0].element))) return std::nullopt;
  const ElementType type = site.types[0].element;
  if (kind == OpKind::kDotGeneral)
    return AsksForF64Sums(site) ? std::optional(Widest(type)) : std::nullopt;
  if (DefOf(kind).cost != ir::Cost::kExpensive || site.Find("result_accuracy") == syntax::kAbsent)
    return std::nullopt;
  const auto& wanted = site.Get<syntax::Accuracy>("result_accuracy");
  if (wanted.mode == "DEFAULT") return std::nullopt;
  if (wanted.mode != "HIGHEST") CheckTolerance(wanted, kind, type);
  return Widest(type);
}

}  // namespace keel::import
