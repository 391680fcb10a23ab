// A long sum of narrow floats would soon stop growing, so whatever accumulates does it in f32.
#pragma once

#include "ir/builder.h"

namespace keel::ir {

constexpr ElementType Widened(ElementType type) {
  return IsNarrowFloat(type) ? ElementType::kF32 : type;
}

// The same combiner on f32 in place of narrow floats. It still rounds where it converts.
Block Widened(const Block& region);

// Makes the results of a product, reduction or scatter f32 where they are narrow floats, with its
// combiner and the operands that meet there. Nothing may use the op yet.
void Widen(Builder& builder, Op& op);

}  // namespace keel::ir
