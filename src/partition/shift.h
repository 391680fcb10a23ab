// Moves elements along a divided dimension, by the same distance for all. Each device receives only
// what it reads, from the few devices that hold it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "partition/shard_builder.h"

namespace keel::partition {

class Shift {
 public:
  // Device i reads `length` elements from `start + i * step`. Those from `end` on do not matter.
  struct Reads {
    int64_t start;
    int64_t step;
    int64_t length;
    int64_t end;
  };

  // For a dimension of `size` in `count` shards. None if it would take too many permutes.
  // Shards are as long as a placement makes them, unless `shard` says otherwise.
  static std::optional<Shift> Plan(const Reads& reads, int64_t size, int64_t count,
                                   int64_t shard = 0);

  int64_t length() const { return reads_.length; }
  int64_t permutes() const { return std::ssize(rounds_) - 1; }
  // The most that one device receives, as a length along the dimension.
  int64_t received() const;

  // Like ReshardCost, for that dimension of a tensor.
  double Cost(ir::Type whole, int64_t dim) const;

  // What this device reads of `x`, laid over `background`, which shows where the tensor has
  // nothing.
  ir::Value* Apply(ShardBuilder& builder, ir::Value* x, int dim, const Axes& axes,
                   ir::Value* background) const;

 private:
  struct Transfer {
    int64_t source;
    int64_t target;
    int64_t begin;  // Positions in the whole tensor.
    int64_t end;
  };
  // No device is twice a source or twice a target.
  struct Round {
    std::vector<Transfer> transfers;
    std::vector<bool> sends;
    int64_t width = 0;
  };

  bool Schedule(const Transfer& transfer);
  ir::Value* ApplyRound(ShardBuilder& builder, const Round& round, ir::Value* x, int dim,
                        const Axes& axes, ir::Value* background) const;

  Reads reads_{};
  int64_t shard_ = 0;
  int64_t count_ = 0;
  std::vector<Round> rounds_;  // The first is what devices have themselves.
};

}  // namespace keel::partition
