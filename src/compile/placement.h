// Takes one device's program through the passes, and again in other ways until it fits its budget.
#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "codegen/generator.h"
#include "compile/dump.h"
#include "compile/memory/memory_plan.h"
#include "compile/strips/strips.h"

namespace keel::compile {

// A program with every tensor in its place. Its members point to each other.
struct Placed {
  ir::Block program;
  int64_t hoisted_bytes = 0;
  Flow flow;
  std::unique_ptr<MemoryPlan> memory;
  Strips strips;
  double flops = 0;
  int64_t spare_bytes = 0;  // What may still be spent to save time.
};

// If nothing fits, the smallest that was found.
absl::StatusOr<std::unique_ptr<Placed>> PlaceWithin(int64_t budget, bool has_peers,
                                                    ir::Block program,
                                                    std::span<const runtime::Parameter> parameters,
                                                    codegen::Generator& generator, Dump& dump);

}  // namespace keel::compile
