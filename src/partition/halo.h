// Ops that shift elements along a divided dimension: slice, pad, reverse, concatenate, convolution
// and the ops on windows. Each device fetches what it reads beyond its shard, and then works alone.
#pragma once

#include <optional>

#include "ir/factors.h"
#include "ir/graph.h"
#include "partition/division.h"
#include "partition/shard_builder.h"

namespace keel::partition {

// What giving a moved factor `count` shards costs, like ReshardCost. None if it cannot be done.
std::optional<double> HaloCost(const ir::Op& op, const ir::FactorRule& rule, int64_t factor,
                               int64_t count);

// Gives `local`, the op on one device's shards, the operands and attributes that go with that.
void ExchangeHalos(ShardBuilder& builder, const ir::Op& op, const Division& division,
                   ir::Op& local);

// The device's shard, from what `local` gave.
ir::Value* ReturnHalos(ShardBuilder& builder, const ir::Op& op, const Division& division,
                       ir::Value* result);

}  // namespace keel::partition
