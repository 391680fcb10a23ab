// Tensors with operators, for writing an op in terms of simpler ones as one would in NumPy.
//
// Nothing here checks shapes: an expansion checks its operands first, and the verifier the rest.
#pragma once

#include <functional>
#include <vector>

#include "import/convert/converter.h"

namespace keel::import::expand {

class Array;
using Arrays = std::vector<Array>;

// Where the ops of one expansion go: at the site, or within a loop that is being written.
class Scope {
 public:
  explicit Scope(Site& site);

  // Each use counts as an op towards the limit on the program's memory.
  ir::Builder& builder();

  Array Operand(size_t index);
  Array Wrap(ir::Value* value);
  Array Full(const ir::Type& type, double value);
  Array Iota(const ir::Type& type, int64_t dimension);

  // The functions may use arrays from outside the loop.
  Arrays While(const Arrays& state, const std::function<Array(const Arrays&)>& condition,
               const std::function<Arrays(const Arrays&)>& body);
  // The body gets 0, 1, ..., count - 1 as an i64 scalar.
  Arrays For(int64_t count, Arrays state, const std::function<Arrays(Array, const Arrays&)>& body);

 private:
  ir::Block Region(const Arrays& state, const std::function<Arrays(const Arrays&)>& body);

  Site& site_;
  ir::Builder* builder_;
};

// The operands of an elementwise function are scalars, or have one rank and stretch their
// dimensions of size 1. A real one is made complex if it meets a complex one.
class Array {
 public:
  Array(Scope& scope, ir::Value* value) : scope_(&scope), value_(value) {}

  Scope& scope() const { return *scope_; }
  ir::Value* value() const { return value_; }
  const ir::Type& type() const { return value_->type; }
  const ir::Ints& dims() const { return value_->type.dims; }
  ir::ElementType element() const { return value_->type.element; }

  // Scalars of the same element type.
  Array Like(double value) const;
  Array LikeBits(uint64_t bits) const;

  Array As(ir::ElementType element) const;
  Array Bitcast(ir::ElementType element) const;
  // As f32 if it is a narrower float.
  Array Widened() const;
  Array Real() const;
  Array Imaginary() const;
  Array Conjugate() const;
  Array Abs() const;
  Array Apply(ir::OpKind kind) const;

  Array Reshape(ir::Ints dims) const;
  Array Stretch(const ir::Ints& dims) const;
  // Swaps the last two dimensions.
  Array Transposed() const;
  Array Adjoint() const { return Transposed().Conjugate(); }
  Array Slice(int64_t dimension, int64_t start, int64_t limit) const;
  // The slice at a scalar index, and this with that slice replaced.
  Array At(int64_t dimension, Array index, int64_t width = 1) const;
  Array With(int64_t dimension, Array index, Array slice) const;

  // These keep the dimensions, with size 1.
  Array Sum(const ir::Ints& dimensions) const;
  Array Largest(const ir::Ints& dimensions) const;  // Of numbers that are not negative.
  Array Any(const ir::Ints& dimensions) const;

 private:
  Array Reduce(ir::OpKind kind, const ir::Ints& dimensions) const;
  ir::Values Corner(int64_t dimension, Array index) const;

  Scope* scope_;
  ir::Value* value_;
};

Array Apply(ir::OpKind kind, Array x, Array y);
Array Compare(ir::Direction direction, Array x, Array y);
Array Where(Array condition, Array if_true, Array if_false);
Array Concatenate(const Arrays& parts, int64_t dimension);
// Of stacks of matrices: [b, m, k] and [b, k, n].
Array MatMul(Array x, Array y);

inline Array operator+(Array x, Array y) { return Apply(ir::OpKind::kAdd, x, y); }
inline Array operator-(Array x, Array y) { return Apply(ir::OpKind::kSubtract, x, y); }
inline Array operator*(Array x, Array y) { return Apply(ir::OpKind::kMultiply, x, y); }
inline Array operator/(Array x, Array y) { return Apply(ir::OpKind::kDivide, x, y); }
inline Array operator&(Array x, Array y) { return Apply(ir::OpKind::kAnd, x, y); }
inline Array operator|(Array x, Array y) { return Apply(ir::OpKind::kOr, x, y); }
inline Array operator^(Array x, Array y) { return Apply(ir::OpKind::kXor, x, y); }
inline Array operator<<(Array x, int n) { return Apply(ir::OpKind::kShiftLeft, x, x.Like(n)); }
inline Array operator>>(Array x, int n) {
  return Apply(ir::OpKind::kShiftRightLogical, x, x.Like(n));
}
inline Array operator-(Array x) { return x.Apply(ir::OpKind::kNegate); }
inline Array operator~(Array x) { return x.Apply(ir::OpKind::kNot); }
inline Array operator<(Array x, Array y) { return Compare(ir::Direction::kLt, x, y); }
inline Array operator>(Array x, Array y) { return Compare(ir::Direction::kGt, x, y); }
inline Array Equal(Array x, Array y) { return Compare(ir::Direction::kEq, x, y); }
inline Array IsZero(Array x) { return Equal(x, x.Like(0)); }
inline Array Sqrt(Array x) { return x.Apply(ir::OpKind::kSqrt); }
inline Array ZeroUnless(Array condition, Array x) { return Where(condition, x, x.Like(0)); }

}  // namespace keel::import::expand
