// Builds the loop that runs a region strip by strip.
#pragma once

#include "compile/strips/axis.h"
#include "ir/builder.h"

namespace keel::compile {

struct StripLoop {
  ir::Op* loop = nullptr;
  ir::ValueMap outputs;  // What stands for the region's.
};

// Each strip has `step` units of the axis. What is left over follows the loop.
StripLoop BuildLoop(ir::Builder& builder, const Region& region, const Axis& axis, int64_t step,
                    const LargeValues& large);

}  // namespace keel::compile
