// The scheduled loop nests of all fused groups, on tensors in the arrangement that is fastest.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "codegen/nest/loop_nest.h"
#include "compile/fuse/fusion.h"
#include "compile/tile/arrangement.h"

namespace keel::compile {

struct GroupNests {
  // For each buffer: the value, and whether it is in step (see codegen/nest/in_place.h).
  std::vector<const ir::Value*> operands;
  std::vector<bool> in_step;
  // The nests of one piece run in order, and share the further buffers that they have.
  std::vector<std::vector<codegen::LoopNest>> pieces;
};

struct Kernels {
  Arrangement arrangement;
  absl::flat_hash_map<const Group*, GroupNests> by_group;
};

absl::StatusOr<Kernels> BuildKernels(const ir::Block& program, const Fusion& fusion);

}  // namespace keel::compile
