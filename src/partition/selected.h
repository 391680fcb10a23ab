// select_and_scatter, the gradient of max pooling, along a divided dimension. A device takes a
// whole number of strides, with every window that reaches into them, so no partial sums have to
// travel.
#pragma once

#include <optional>

#include "partition/shard_builder.h"

namespace keel::partition {

// These are halo.h's three functions, for one dimension of this op.
std::optional<double> SelectionCost(const ir::Op& op, int64_t dim, int64_t count);
void FetchWindows(ShardBuilder& builder, const ir::Op& op, int dim, const Axes& axes,
                  ir::Op& local);
ir::Value* ReturnSelected(ShardBuilder& builder, const ir::Op& op, int dim, const Axes& axes,
                          ir::Value* result);

}  // namespace keel::partition
