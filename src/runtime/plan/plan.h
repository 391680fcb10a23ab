// What the compiler hands to the runtime: one device's program as a flat list of steps over memory
// that is laid out in advance. Every device of a launch runs the same plan. Immutable once made.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/graph.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "runtime/plan/kernel.h"

namespace keel::runtime {

// An address that is known once a launch has its memory.
struct Slot {
  enum class Space : uint8_t {
    kParameter,    // Read only.
    kOutput,       // May hold other values before it holds the output.
    kArena,        // The launch's temporary memory. `index` is unused.
    kConstant,     // The bytes of Plan::constants[index]. Read only.
    kDeviceIndex,  // A uint32: this device's place in the launch, replica * partitions + partition.
  };
  Space space = Space::kArena;
  int32_t index = 0;
  int64_t offset = 0;  // In bytes.
  bool operator==(const Slot&) const = default;
};

struct KernelStep {
  std::shared_ptr<const Kernel> kernel;
  std::vector<Slot> buffers;
};

// A loop whose work is cut into parts that never read each other's results.
struct LoopParts {
  // A buffer of which each part has its own copy, in its thread's scratch.
  struct Own {
    int32_t buffer = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  int32_t count = 1;
  std::vector<Own> counters;  // Small, equal in all parts, and kept from one pause to the next.
  std::vector<Own> temporaries;
  int64_t scratch_bytes = 0;
};

struct NativeLoopStep {
  std::shared_ptr<const NativeLoop> loop;
  std::vector<Slot> buffers;
  LoopParts parts;
};

// The two ranges do not overlap.
struct CopyStep {
  Slot source;
  Slot target;
  int64_t bytes = 0;
};

struct JumpStep {
  int32_t target = 0;  // The index of a step, or steps.size() for the end.
};

// Goes to targets[selector], or to the last target when the selector is out of range.
struct BranchStep {
  Slot selector;
  bool selector_is_bool = false;  // One byte; otherwise an int32.
  std::vector<int32_t> targets;
};

// All data is flat. With n devices in a group and blocks of `elements` elements:
enum class Collective : uint8_t {
  kAllReduce,      // 1 block in, 1 out.
  kAllGather,      // 1 in, n out, in group order.
  kReduceScatter,  // n in, 1 out: member i gets the reduction of every member's block i.
  kAllToAll,       // n in, n out: block j of member i becomes block i of member j.
  kBroadcast,      // 1 in, 1 out: the first member's. A device in no group gets zeros.
  kPermute,        // 1 in, 1 out. A device that is no target gets zeros.
};

// Applied in group order, within each process first. Minimum and maximum keep NaN. Integers wrap.
enum class Reduction : uint8_t { kAdd, kMultiply, kMinimum, kMaximum, kAnd, kOr, kXor };

struct CollectiveStep {
  // An input never overlaps an output.
  struct Part {
    Slot input;
    Slot output;
    // For a reduction: an integer of 8 to 64 bits, f32 or f64.
    ir::ElementType element = ir::ElementType::kF32;
    int64_t elements = 0;  // In one block; may be 0.
  };

  Collective collective = Collective::kAllReduce;
  Reduction reduction = Reduction::kAdd;
  // Of device indexes. Disjoint; they cover all devices, except for kBroadcast, and are of one
  // size, except for kAllReduce and kBroadcast.
  // For kPermute, pairs of source and target, with no device twice on a side.
  std::vector<std::vector<int32_t>> groups;
  std::vector<Part> parts;
  // So many of the next steps, all kernels and copies, use none of its outputs and change none of
  // its memory.
  int32_t steps_beside = 0;
  bool leaves_others_alone = false;  // Between processes: they get no zeros.

  // What one device brings.
  int64_t InputBytes() const {
    const bool scatters =
        collective == Collective::kReduceScatter || collective == Collective::kAllToAll;
    int64_t bytes = 0;
    for (const Part& part : parts) {
      bytes +=
          ir::Type{part.element, {scatters ? std::ssize(groups[0]) : 1, part.elements}}.bytes();
    }
    return bytes;
  }
};

struct Step {
  std::variant<KernelStep, NativeLoopStep, CopyStep, JumpStep, BranchStep, CollectiveStep> action;
  std::string name;  // The user's op: "all_reduce", "dot_general", "tanh+add".
  ir::Location location;
  // Bit i says that it may run before, or beside, the step i + 1 places earlier. Only among kernels
  // and copies that always follow each other.
  uint32_t may_pass = 0;
};

// How far back a step can look.
inline constexpr int kStepsInWindow = 32;

struct Parameter {
  ir::Type type;  // Of this device's shard.
  std::string name;
  // A donated parameter is reached only through this output's slot, which must hold its bytes when
  // the first step runs: the runtime hands the memory over, or copies where it may not.
  std::optional<int> donated_to;
};

struct Plan {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<ir::Type> outputs;
  std::vector<ir::Literal> constants;  // Never splats of several elements.
  std::vector<Step> steps;
  int32_t replicas = 1;
  int32_t partitions = 1;
  // Whether it does more than give its results, such as to print or to write a file.
  bool has_effects = false;

  // Equal in processes whose plans may meet in collectives. Computed only for a job of several.
  uint64_t identity = 0;
  // Launches on one channel other than 0 are paired apart from the rest, and run in their order.
  uint64_t channel = 0;
  int64_t arena_bytes = 0;
  int64_t code_bytes = 0;
  double flops = 0;
  // The largest tensor that takes memory, for errors: "f32[4096,4096] (dot_general at a.py:3)".
  std::string largest_tensor;
  int64_t largest_tensor_bytes = 0;
  // A rough estimate of one device's run on one core; none if no bound is known, as with a loop
  // whose count depends on data, or a custom call.
  std::optional<int64_t> nanoseconds;
};

}  // namespace keel::runtime
