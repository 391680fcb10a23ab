// A transform of several dimensions, of which some are divided. It runs along the last while the
// others are divided, and along the others while the last is.
#pragma once

#include "partition/placement.h"
#include "partition/shard_builder.h"

namespace keel::partition {

bool CanTransformInTurns(const ir::Op& fft, const Placement& operand);
Shard TransformInTurns(ShardBuilder& builder, const ir::Op& fft, const Shard& operand);

}  // namespace keel::partition
