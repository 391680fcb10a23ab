// Appends ops to a block. The helpers work out result types, and return their input where the op
// would change nothing.
#pragma once

#include <memory>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "ir/graph.h"

namespace keel::ir {

// From the values of an old block to those that replace them in a new one.
using ValueMap = absl::flat_hash_map<const Value*, Value*>;

// Values that the map lacks stand for themselves.
Values Remap(ValueSpan values, const ValueMap& map);
Block Clone(const Block& block, ValueMap& map);
Block Clone(const Block& block);

// A copy of the op, with its regions, on other operands and with other results.
std::unique_ptr<Op> CloneOnto(const Op& op, Values operands, std::span<const Type> types);

// A region that applies a binary op to two scalars.
Block Combiner(OpKind kind, ElementType element);

class Builder {
 public:
  explicit Builder(Block& block) : block_(&block) {}
  virtual ~Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Block& block() const { return *block_; }
  // The location of the ops that follow.
  void set_location(Location location) { location_ = std::move(location); }

  // Every op passes through here, so a subclass can put other values in place of its results.
  virtual Values Insert(std::unique_ptr<Op> op);

  Values Add(OpKind kind, Values operands, std::span<const Type> types, Attributes attributes = {},
             std::vector<Block> regions = {});
  Value* AddOne(OpKind kind, Values operands, const Type& type, Attributes attributes = {});
  // Copies the op with its regions, and records its results in `map`.
  Values Copy(const Op& op, ValueMap& map);
  // Copies a block's ops here, with `arguments` for its own. Returns its results.
  Values Inline(const Block& block, ValueSpan arguments);

  Value* Constant(Literal literal);
  // Every element is `value`.
  Value* Splat(const Type& type, double value);
  // A scalar or a tensor of an integer type, with the low bits of `value`.
  Value* Integer(const Type& type, int64_t value);
  Value* Iota(const Type& type, int64_t dimension);
  Value* Unary(OpKind kind, Value* x);
  Value* Binary(OpKind kind, Value* x, Value* y);
  Value* Compare(Direction direction, Value* x, Value* y);
  Value* Select(Value* condition, Value* if_true, Value* if_false);
  Value* Convert(Value* x, ElementType element);
  Value* Bitcast(Value* x, ElementType element);  // Between types of one width.
  Value* Reshape(Value* x, Ints dims);
  // Dimension i of `x` becomes dimension mapping[i] of the result.
  Value* Broadcast(Value* x, Ints dims, Ints mapping = {});
  Value* Transpose(Value* x, Ints permutation);
  Value* Reverse(Value* x, Ints dimensions);
  Value* Slice(Value* x, Ints starts, Ints limits, Ints strides = {});
  Value* SliceInDim(Value* x, int64_t dimension, int64_t start, int64_t limit);
  Value* Pad(Value* x, Value* fill, Ints low, Ints high, Ints interior = {});
  Value* Concatenate(Values parts, int64_t dimension);
  Value* DynamicSlice(Value* x, ValueSpan starts, Ints sizes);
  Value* DynamicUpdateSlice(Value* x, Value* update, ValueSpan starts);
  Value* Reduce(Value* x, Value* init, Ints dimensions, Block combiner);

 private:
  Block* block_;
  Location location_;
};

}  // namespace keel::ir
