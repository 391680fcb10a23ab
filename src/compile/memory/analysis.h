// Where one device's memory and work go in a program, for people to read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace keel::compile {

struct Analysis {
  struct Step {
    enum class Kind : uint8_t { kKernel, kLibrary, kCopy, kCollective };
    Kind kind = Kind::kKernel;
    std::string name;
    ir::Location location;
    int loops = 0;           // How many are around it.
    int64_t bytes = 0;       // What it writes, or what a device brings to a collective.
    int64_t live_bytes = 0;  // Of all but the arguments.
  };

  struct Tensor {
    std::string type;    // Empty for a kernel's workspace.
    std::string source;  // The op that makes it, or "argument NAME".
    ir::Location location;
    int64_t bytes = 0;
  };

  // A tensor that is never whole, as the ops around it run in strips.
  struct Strips {
    std::string type;
    ir::Location location;
    int64_t bytes = 0;
    int64_t count = 0;
    int64_t added_bytes = 0;  // That are copied or read again for it.
  };

  std::string name;
  int devices = 1;
  // A launch reserves all three at its start.
  int64_t argument_bytes = 0;
  int64_t output_bytes = 0;  // Without those that take over a donated argument.
  int64_t temporary_bytes = 0;

  std::vector<Step> steps;  // A loop's body is there once.
  int64_t peak_step = 0;
  std::vector<Tensor> live_at_peak;  // Largest first.
  std::vector<Strips> strips;
};

struct Flow;
class MemoryPlan;

// Fills in all from `argument_bytes` to `live_at_peak`.
Analysis Analyze(const Flow& flow, const MemoryPlan& memory, const ir::Block& block,
                 const std::vector<ir::ParameterInfo>& parameters);

}  // namespace keel::compile
