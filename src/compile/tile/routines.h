// The library routine for each op that is not generated.
#pragma once

#include "absl/status/statusor.h"
#include "codegen/generator.h"
#include "compile/tile/arrangement.h"
#include "ir/graph.h"
#include "library/routine.h"

namespace keel::compile {

// Its buffers are the op's operands and then its results. A sort's comparator goes to `generator`.
absl::StatusOr<library::Routine> RoutineFor(const ir::Op& op, const Arrangement& arrangement,
                                            codegen::Generator& generator);

}  // namespace keel::compile
