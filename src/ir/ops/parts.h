// What the definitions of ops are made of. Each other file here defines one family of ops.
#pragma once

#include <span>
#include <vector>

#include "base/status.h"
#include "ir/op_def.h"

// Fails the check with a message made of the other arguments.
#define KEEL_REQUIRE(condition, ...)                               \
  do {                                                             \
    if (!(condition)) return ::keel::InvalidArgument(__VA_ARGS__); \
  } while (false)

namespace keel::ir {

std::span<const OpDef> ArithmeticOps();
std::span<const OpDef> TranscendentalOps();
std::span<const OpDef> ConversionOps();
std::span<const OpDef> MovementOps();
std::span<const OpDef> IndexingOps();
std::span<const OpDef> ReductionOps();
std::span<const OpDef> OrderingOps();
std::span<const OpDef> ContractionOps();
std::span<const OpDef> SmallMatrixOps();
std::span<const OpDef> ControlOps();
std::span<const OpDef> DistributionOps();

// Sets of element types.
enum TypeClass : uint8_t {
  kBools = 1,
  kIntegers = 2,
  kFloats = 4,
  kComplexes = 8,
  kLogical = kBools | kIntegers,
  kInexact = kFloats | kComplexes,
  kNumbers = kIntegers | kInexact,
  kAnyData = kBools | kNumbers,
};

absl::Status CheckClass(const Type& type, int allowed);
// `what` is, for example, "the result".
absl::Status CheckType(const char* what, const Type& actual, const Type& expected);
absl::Status CheckTypes(const char* what, const std::vector<Type>& actual,
                        const std::vector<Type>& expected);
absl::Status CheckDim(const char* what, int64_t dim, int rank);
// Each is below `rank`, and none comes twice.
absl::Status CheckDims(const char* what, IntSpan dims, int rank);
// The attribute has `count` entries, each at least `least`.
absl::Status CheckList(const Op& op, Key<Ints> key, int64_t count, int64_t least);
absl::Status CheckRegion(const Block& region, const std::vector<Type>& arguments,
                         const std::vector<Type>& results);
// The region joins two sets of scalars into one set of the results' element types, to which those
// of `inputs` can be promoted.
absl::Status CheckCombiner(const Op& op, ValueSpan inputs);
// All operands and the result have one type, which is in `allowed`.
absl::Status CheckUniform(const Op& op, int allowed);

template <int Allowed>
absl::Status CheckUniform(const Op& op) {
  return CheckUniform(op, Allowed);
}

// No padding, stride or dilation is larger, so that arithmetic on a few of them cannot overflow.
inline constexpr int64_t kMaxStep = int64_t{1} << 60;

// How many windows fit along a dimension.
int64_t CountWindows(int64_t size, int64_t dilation, int64_t low, int64_t high, int64_t window,
                     int64_t window_dilation, int64_t stride);

// A rule with no factors yet: every dimension is needed whole.
FactorRule EmptyRule(const Op& op);
// Operands and results of the first result's rank share a factor along each of `dims`.
FactorRule SharedFactors(const Op& op, IntSpan dims);
// The same, and they share a moved factor along each other dimension.
FactorRule ShiftingFactors(const Op& op, IntSpan dims);
FactorRule ElementwiseFactors(const Op& op);

using ElementSpan = std::span<const Element>;

constexpr OpDef Elementwise(OpKind kind, const char* name, int operands,
                            decltype(OpDef::check) check, decltype(OpDef::compute) compute,
                            Cost cost = Cost::kCheap,
                            std::span<const AttributeSpec> attributes = {}) {
  return {.kind = kind,
          .name = name,
          .operands = operands,
          .attributes = attributes,
          .check = check,
          .factors = ElementwiseFactors,
          .compute = compute,
          .cost = cost};
}

}  // namespace keel::ir
