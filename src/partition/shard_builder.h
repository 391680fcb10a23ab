// Builds the ops by which a device finds its place in a mesh and talks to its peers.
#pragma once

#include <optional>

#include "ir/builder.h"
#include "partition/devices.h"

namespace keel::partition {

// The binary op that a region applies to its two arguments, if it is one that collectives have.
std::optional<ir::OpKind> CombinerKind(const ir::Block& region);
// The op that adds elements of this type.
ir::OpKind SumKind(ir::ElementType element);

// Changes one entry of an attribute that is a list.
void SetEntry(ir::Op& op, ir::Key<ir::Ints> name, int64_t index, int64_t value);

class ShardBuilder : public ir::Builder {
 public:
  ShardBuilder(ir::Block& block, Devices& devices) : Builder(block), devices_(&devices) {}

  Devices& devices() const { return *devices_; }

  // Scalars of type ui32.
  ir::Value* PartitionId();
  ir::Value* ReplicaId();
  // Scalars of type i64.
  ir::Value* Index(int64_t value);
  ir::Value* Coordinate(const Axes& axes);
  // Where this device's part begins, when parts of `size` elements lie along `axes`.
  ir::Value* Offset(const Axes& axes, int64_t size);

  // table[Coordinate(axes)]
  ir::Value* Lookup(const ir::Ints& table, const Axes& axes);

  // Indexes, starts and sizes that are values have type i64; starts and sizes are scalars.
  // Whether 0 <= index < size.
  ir::Value* IsWithin(ir::Value* indexes, ir::Value* size);
  // start, start + 1, ..., as a vector of `length`.
  ir::Value* Run(ir::Value* start, int64_t length);
  ir::Value* RunIsWithin(ir::Value* start, int64_t length, ir::Value* size) {
    return IsWithin(Run(start, length), size);
  }
  ir::Value* SliceAt(ir::Value* x, int dim, ir::Value* start, int64_t length);
  // For a start from `lowest` to `highest`, the slice may reach beyond `x`, and has zeros there.
  ir::Value* SliceBeyond(ir::Value* x, int dim, ir::Value* start, int64_t length, int64_t lowest,
                         int64_t highest);
  ir::Value* PadInDim(ir::Value* x, int dim, int64_t low, int64_t high);

  ir::Value* Zeros(const ir::Type& type);
  // `x` where the condition holds, which is a scalar or has the dimensions of `x`.
  ir::Value* Where(ir::Value* condition, ir::Value* x, ir::Value* otherwise);
  // `x` on the first device along `axes`, and what leaves `combiner` unchanged on the others.
  ir::Value* CountOnce(ir::Value* x, const Axes& axes, ir::OpKind combiner);

  // This device's part of `x`, when `axes` divide its dimension `dim`.
  ir::Value* TakePart(ir::Value* x, int dim, const Axes& axes);
  // The reverse: `x` in its place, among zeros.
  ir::Value* PlacePart(ir::Value* x, int dim, const Axes& axes);

  ir::Value* AllGather(ir::Value* x, int dim, const Axes& axes);
  ir::Value* AllReduce(ir::Value* x, const Axes& axes, ir::OpKind combiner);
  ir::Value* ReduceScatter(ir::Value* x, int dim, const Axes& axes, ir::OpKind combiner);
  ir::Value* AllToAll(ir::Value* x, int split_dim, int concat_dim, const Axes& axes);
  ir::Value* Permute(ir::Value* x, ir::IntRows pairs);
  // Every partition gets the `x` of this one.
  ir::Value* BroadcastFrom(ir::Value* x, int partition);

 private:
  ir::Value* Unsigned(int64_t value);
  ir::Value* Position(int order);
  ir::Value* Collective(ir::OpKind kind, ir::Value* x, const ir::Type& type, ir::IntRows groups,
                        ir::Attributes attributes, std::optional<ir::OpKind> combiner = {});

  Devices* devices_;
};

}  // namespace keel::partition
