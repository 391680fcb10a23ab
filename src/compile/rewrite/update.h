// An op that changes some places of an array, whichever way it names them: a dynamic_update_slice,
// a scatter, or a pad with a constant, which is an update of a splat.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace keel::compile {

class Update {
 public:
  // The update that gives `array`. It has one result, and does not widen it.
  static std::optional<Update> Of(ir::Value* array);

  // For a pad, its scalar.
  ir::Value* target() const;
  ir::Value* values() const;
  // Whether two of its values can go to one place.
  bool MayCollide() const;

  // The same places of another array, in the shape of the values. What a scatter drops is read
  // elsewhere, and dropped again by the next two.
  ir::Value* Read(ir::Builder& builder, ir::Value* array) const;
  ir::Value* Write(ir::Builder& builder, ir::Value* array, ir::Value* values) const;
  // With the op's own combiner.
  ir::Value* Redo(ir::Builder& builder, ir::Value* array, ir::Value* values) const;

  // Values with which Redo leaves the array as it is.
  bool CanIdle() const;
  ir::Value* IdleValues(ir::Builder& builder, ir::Value* array) const;
  // What it leaves in its places if they were zero, and no two are the same.
  ir::Value* AppliedToZeros(ir::Builder& builder) const;

 private:
  explicit Update(const ir::Op& op) : op_(&op) {}

  bool Overwrites() const;
  ir::Values Starts(ir::Builder& builder) const;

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
