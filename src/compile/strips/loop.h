// Builds the loop that runs a region strip by strip.
#pragma once

#include "compile/strips/axis.h"
#include "ir/builder.h"

namespace keel::compile {

struct StripLoop {
  ir::Op* loop = nullptr;
  ir::ValueMap outputs;  // What stands for the region's.
};

// An axis in strips of `step` units.
struct Slicing {
  Axis axis;
  int64_t step = 1;

  int64_t whole_strips() const { return axis.units / step; }
};

// What is left over follows the loop. With a second axis, neither may leave anything over or have
// partial results.
StripLoop BuildLoop(ir::Builder& builder, const Region& region, const Slicing& first,
                    const std::optional<Slicing>& second, const LargeValues& large);

}  // namespace keel::compile
