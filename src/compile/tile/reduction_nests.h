// The reduction loops of the ops that join many elements into one.
#pragma once

#include "compile/tile/nest_builder.h"

namespace keel::compile {

// For the group's reduce, reduce_window or dot_general: adds the reduction loops, and returns the
// elements of the results at `position`.
ir::Elements BuildReduction(NestBuilder& nest, const Group& group, const ir::Position& position);

// These build the whole nest.
void BuildConvolution(NestBuilder& nest, const ir::Op& op);
void BuildCumulative(NestBuilder& nest, const ir::Op& op);

}  // namespace keel::compile
