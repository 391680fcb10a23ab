// What an op sees when it is fused: it gives one element of its result, from elements of its
// operands that it asks for. Indexes compose, so that moving data about costs nothing.
#pragma once

#include <span>
#include <vector>

#include "ir/expr/element.h"
#include "ir/expr/expr.h"
#include "ir/graph.h"

namespace keel::ir {

// An index for each dimension. It may lie outside the tensor; the element is then arbitrary.
struct Position : absl::InlinedVector<Index, 4> {
  using InlinedVector::InlinedVector;
};

class Expansion {
 public:
  explicit Expansion(ExprBuilder& builder) : builder_(&builder) {}
  virtual ~Expansion() = default;
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;

  ExprBuilder& builder() const { return *builder_; }
  virtual Element At(const Value* value, const Position& position) = 0;

  // The element of a fusable op's result.
  Element Expand(const Op& op, const Position& position);
  // The row-major offset of a position.
  Index Flatten(const Position& position, IntSpan dims) const;
  // The position of the same element after a reshape.
  Position Reshape(const Position& position, IntSpan from, IntSpan to) const;
  // An element of an index tensor, limited to [0, high]. `fits` is set to whether it was within,
  // and whoever asks for that gets any valid index for one that was not.
  Index ClampedIndex(const Value* indices, const Position& position, int64_t high,
                     Expr* fits = nullptr);

 private:
  ExprBuilder* builder_;
};

// An elementwise op on encoded elements.
Element Compute(ExprBuilder& builder, const Op& op, std::span<const Element> operands);
// `kind` of two elements of one type, with no attributes.
Element Compute(OpKind kind, ElementType type, const Element& a, const Element& b);

// Whether a region is arithmetic and branches on scalars, which ApplyRegion can do on elements.
bool IsScalarRegion(const Block& region);
Elements ApplyRegion(ExprBuilder& builder, const Block& region, std::span<const Element> arguments);

}  // namespace keel::ir
