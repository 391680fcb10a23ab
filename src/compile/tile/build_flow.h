// Turns the fused program into tasks on tensors.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "codegen/generator.h"
#include "compile/fuse/fusion.h"
#include "compile/tile/flow.h"

namespace keel::compile {

absl::StatusOr<Flow> BuildFlow(const ir::Block& block,
                               std::span<const runtime::Parameter> parameters, const Fusion& fusion,
                               codegen::Generator& generator);

}  // namespace keel::compile
