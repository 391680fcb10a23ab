// Clients learn an executable's shapes and shardings only from its "optimized program", as XLA's
// HloModuleProtoWithConfig. This writes the least that says so: the parameters, and one custom call
// that lists the plan's steps.
#pragma once

#include <string>

#include "compile/compile.h"

namespace keel::plugin {

std::string HloStub(const compile::Program& program, int replicas, int partitions);

}  // namespace keel::plugin
