// Runs ops that hand large tensors to each other in strips, so that those are never whole:
// attention a few rows of scores at a time, or a gradient a few examples at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "compile/memory/analysis.h"
#include "ir/graph.h"

namespace keel::compile {

using Strips = std::vector<Analysis::Strips>;

// Both leave dead ops behind.
// Only where that is likely to save time.
Strips CutStripsToSaveTime(ir::Block& program);
// Wherever it can be done, for tensors of so many bytes.
Strips CutStripsToSaveMemory(ir::Block& program, int64_t least_bytes);

}  // namespace keel::compile
