// An op that changes some places of an array, whichever way it names them: a dynamic_update_slice,
// a scatter, or a pad with a constant, which is an update of a splat.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace keel::compile {

class Update {
 public:
  // If the op is an update with one result, which it does not widen.
  static std::optional<Update> Of(const ir::Op& op);
  static std::optional<Update> Of(const ir::Value* array) {
    return array->op == nullptr ? std::nullopt : Of(*array->op);
  }

  // For a pad, its scalar.
  ir::Value* target() const;
  ir::Value* values() const;
  // Whether two of its values can go to one place.
  bool MayCollide() const;
  // Then the next two say where that slice lies. A scatter drops one that does not fit.
  bool IsOneSlice() const;
  ir::Values Starts(ir::Builder& builder) const;
  ir::Ints Sizes() const;

  // The same places of another array, in the shape of the values. What a scatter drops is read
  // elsewhere, and dropped again by the next two.
  ir::Value* Read(ir::Builder& builder, ir::Value* array) const;
  ir::Value* Write(ir::Builder& builder, ir::Value* array, ir::Value* values) const;
  // With the op's own combiner.
  ir::Value* Redo(ir::Builder& builder, ir::Value* array, ir::Value* values) const;

  // Values with which Redo leaves the array as it is.
  bool CanIdle() const;
  ir::Value* IdleValues(ir::Builder& builder, ir::Value* array) const;
  // What it leaves where one value meets each of the old ones.
  ir::Value* Combine(ir::Builder& builder, ir::Value* old, ir::Value* values) const;

 private:
  explicit Update(const ir::Op& op) : op_(&op) {}

  bool Overwrites() const;

  const ir::Op* op_;
};

// Whether it is a constant, and all its bits are zero.
bool IsZero(const ir::Value* value);

// The slices of `source` that a scatter into it would meet. One out of range is read elsewhere.
ir::Value* GatherLike(ir::Builder& builder, const ir::Op& scatter, ir::Value* source);
// `target` with those slices replaced.
ir::Value* ScatterLike(ir::Builder& builder, const ir::Op& scatter, ir::Value* target,
                       ir::Value* slices);
// How many slices of a scatter can meet in one element.
int64_t MostTerms(const ir::Op& scatter);

}  // namespace keel::compile
