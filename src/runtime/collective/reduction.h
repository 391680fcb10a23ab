// The arithmetic of collectives.
#pragma once

#include <array>
#include <cstdint>

#include "ir/type.h"
#include "runtime/plan/plan.h"

namespace keel::runtime {

// total[i] = total[i] op values[i], over `bytes` bytes. The two do not overlap.
using Accumulate = void (*)(void* total, const void* values, int64_t bytes);

// Several streams come from memory sooner together than one after the other.
inline constexpr int kTermsInOnePass = 4;
using Terms = std::array<const void*, kTermsInOnePass>;

struct Arithmetic {
  Accumulate accumulate = nullptr;
  // What accumulating the others into a copy of the first would give.
  void (*combine)(void* total, const Terms& terms, int64_t bytes) = nullptr;
};

// For the element types that CollectiveStep allows.
Arithmetic ArithmeticOf(Reduction reduction, ir::ElementType element);

}  // namespace keel::runtime
