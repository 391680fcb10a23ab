#include "ir/ops/parts.h"

#include "base/arithmetic.h"

namespace keel::ir {
namespace {

int ClassOf(ElementType type) {
  if (type == ElementType::kBool) return kBools;
  if (IsInteger(type)) return kIntegers;
  if (IsFloat(type)) return kFloats;
  return IsComplex(type) ? kComplexes : 0;
}

int64_t Dilated(int64_t size, int64_t dilation) {
  return size == 0 ? 0 : SaturatingAdd(SaturatingMul(size - 1, dilation), 1);
}

}  // namespace

absl::Status CheckClass(const Type& type, int allowed) {
  KEEL_REQUIRE((ClassOf(type.element) & allowed) != 0, "it is not defined for ", type.ToString());
  return absl::OkStatus();
}

absl::Status CheckType(const char* what, const Type& actual, const Type& expected) {
  KEEL_REQUIRE(actual == expected, what, " is ", actual.ToString(), ", but must be ",
               expected.ToString());
  return absl::OkStatus();
}

absl::Status CheckTypes(const char* what, const std::vector<Type>& actual,
                        const std::vector<Type>& expected) {
  KEEL_REQUIRE(actual.size() == expected.size(), what, " are ", actual.size(), ", but must be ",
               expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    KEEL_REQUIRE(actual[i] == expected[i], "number ", i, " of ", what, " is ", actual[i].ToString(),
                 ", but must be ", expected[i].ToString());
  }
  return absl::OkStatus();
}

absl::Status CheckDim(const char* what, int64_t dim, int rank) {
  KEEL_REQUIRE(dim >= 0 && dim < rank, what, " names dimension ", dim, ", but the rank is ", rank);
  return absl::OkStatus();
}

absl::Status CheckDims(const char* what, IntSpan dims, int rank) {
  for (size_t i = 0; i < dims.size(); ++i) {
    KEEL_RETURN_IF_ERROR(CheckDim(what, dims[i], rank));
    KEEL_REQUIRE(!Contains(dims.first(i), dims[i]), what, " names dimension ", dims[i], " twice");
  }
  return absl::OkStatus();
}

absl::Status CheckList(const Op& op, Key<Ints> key, int64_t count, int64_t least) {
  const Ints& list = op.Get(key);
  KEEL_REQUIRE(list.size() == count, key.name, " has ", list.size(), " entries, but needs ", count);
  for (const int64_t entry : list) {
    KEEL_REQUIRE(entry >= least && entry <= kMaxStep, key.name, " holds ", entry,
                 ", but must lie between ", least, " and ", kMaxStep);
  }
  return absl::OkStatus();
}

absl::Status CheckRegion(const Block& region, const std::vector<Type>& arguments,
                         const std::vector<Type>& results) {
  KEEL_RETURN_IF_ERROR(
      CheckTypes("the region's arguments", TypesOf(ArgumentsOf(region)), arguments));
  return CheckTypes("the region's results", TypesOf(region.results), results);
}

absl::Status CheckCombiner(const Op& op, ValueSpan inputs) {
  KEEL_REQUIRE(!inputs.empty() && inputs.size() == op.results.size(), "it has ", inputs.size(),
               " inputs for ", op.results.size(), " results");
  std::vector<Type> scalars;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ElementType element = op.results[i].type.element;
    KEEL_RETURN_IF_ERROR(CheckClass(inputs[i]->type, ClassOf(element)));
    scalars.push_back({element, {}});
  }
  std::vector<Type> twice = scalars;
  twice.insert(twice.end(), scalars.begin(), scalars.end());
  return CheckRegion(op.regions.back(), twice, scalars);
}

absl::Status CheckUniform(const Op& op, int allowed) {
  for (const Value* operand : op.operands) {
    KEEL_RETURN_IF_ERROR(CheckType("an operand", operand->type, op.type()));
  }
  return CheckClass(op.type(), allowed);
}

int64_t CountWindows(int64_t size, int64_t dilation, int64_t low, int64_t high, int64_t window,
                     int64_t window_dilation, int64_t stride) {
  const int64_t padded = SaturatingAdd(Dilated(size, dilation), low + high);
  const int64_t span = Dilated(window, window_dilation);
  return padded <= 0 || span > padded ? 0 : SaturatingAdd((padded - span) / stride, 1);
}

FactorRule EmptyRule(const Op& op) {
  FactorRule rule;
  for (const Value* operand : op.operands) rule.operands.emplace_back(operand->type.rank());
  for (const Value& result : op.results) rule.results.emplace_back(result.type.rank());
  return rule;
}

FactorRule SharedFactors(const Op& op, IntSpan dims) {
  FactorRule rule = EmptyRule(op);
  for (const int64_t dim : dims) {
    const int64_t factor = rule.Add(op.type().dims[dim]);
    for (auto* side : {&rule.operands, &rule.results}) {
      for (TensorFactors& tensor : *side) {
        if (tensor.size() == op.type().dims.size()) tensor[dim] = {factor};
      }
    }
  }
  return rule;
}

FactorRule ShiftingFactors(const Op& op, IntSpan dims) {
  FactorRule rule = ElementwiseFactors(op);
  for (const int64_t dim : Complement(op.type().rank(), dims)) {
    rule.factors[dim].kind = Factor::Kind::kMoved;
  }
  return rule;
}

FactorRule ElementwiseFactors(const Op& op) {
  return SharedFactors(op, Sequence(op.type().rank()));
}

}  // namespace keel::ir
