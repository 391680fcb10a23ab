// What the library hands to the compiler for an op that is not generated.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/plan/kernel.h"

namespace keel::library {

// An output seen as [batch, rows, columns], and the box of it that a chunk writes. Chunks are
// numbered as their boxes lie in row-major order.
struct OutputTiles {
  std::array<int64_t, 3> dims;
  std::array<int64_t, 3> tile;
};

// The phases run one after the other. Each gets the same buffers: the inputs, the outputs, and
// last the workspace, if there is one. No output overlaps another buffer, and no tensor is empty,
// unless the routine says otherwise.
struct Routine {
  std::vector<std::shared_ptr<const runtime::Kernel>> phases;
  int64_t workspace_bytes = 0;
  // If the last phase's chunks each finish such a box, an epilogue can follow each of them.
  std::optional<OutputTiles> tiles;
};

}  // namespace keel::library
