// Divides many floats by one number without the divider, and with the same bits.
//
// The product with the rounded reciprocal, corrected once by its exact remainder, is the rounded
// quotient if nothing overflows or underflows (Brisebarre, Muller and Raina, 2004).
#pragma once

#include "codegen/llvm/builder.h"

namespace keel::codegen {

class SharedDivisor {
 public:
  // Emits what depends on the scalar `divisor` alone.
  SharedDivisor(const LlvmBuilder& llvm, Value divisor, ir::ElementType type, int64_t lanes);

  Value Divide(const LlvmBuilder& llvm, Value dividends) const;

 private:
  Value AreUsual(const LlvmBuilder& llvm, Value dividends) const;

  ir::ElementType type_;
  Value divisor_;
  Value reciprocal_;
  Value limit_;  // Of a dividend's bits without the sign. 0 if the divisor itself is unusual.
};

}  // namespace keel::codegen
