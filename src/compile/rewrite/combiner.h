// What is known of the function with which an op joins elements.
#pragma once

#include <optional>

#include "ir/builder.h"
#include "ir/expr/element.h"
#include "ir/graph.h"

namespace keel::compile {

// The op of a region that only adds, multiplies, or takes a minimum, maximum, and, or or xor.
std::optional<ir::OpKind> SimpleCombiner(const ir::Block& region);

// The same, or kSubtract for one that takes its second argument from its first.
std::optional<ir::OpKind> OpOfCombiner(const ir::Block& region);

// Not for narrow floats, nor for the order of complex numbers.
std::optional<ir::Literal> Identity(ir::OpKind kind, ir::ElementType type);

// Values that change no bit of what they are combined with. Zeros where there is no Identity.
ir::Value* NeutralValues(ir::Builder& builder, ir::OpKind kind, const ir::Type& type);

// Whether the initial value of a reduce or reduce_window changes nothing.
bool StartsFromIdentity(const ir::Op& op);

ir::Elements Combine(const ir::Block& region, const ir::Elements& left, const ir::Elements& right);

// Whether any of its results is a float or a complex number.
bool MayRound(const ir::Block& region);

// StableHLO requires a combiner to be associative, and an initial value to be its identity, but
// programs do pass functions such as `total + x * x`. These two try sample values, and return false
// if the result shows such a function, which is then applied from the first element to the last.
bool SeemsAssociative(const ir::Block& region);
bool SeemsIdentity(const ir::Block& region, ir::ValueSpan initial);

}  // namespace keel::compile
