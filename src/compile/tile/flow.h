// The program between fusion and the plan: tasks in their final order, on tensors that have no
// address yet. Wherever a value must end up in a certain place there is a copy; storage assignment
// then removes each copy whose two sides can share their memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "codegen/nest/loop_nest.h"
#include "compile/tile/independent_trips.h"
#include "ir/graph.h"
#include "runtime/plan/plan.h"

namespace keel::compile {

using TensorId = int;

struct Tensor {
  int64_t bytes = 0;
  const ir::Value* value = nullptr;   // For messages. Null for a workspace.
  std::optional<runtime::Slot> home;  // For a parameter, an output or a constant.
};

struct Touch {
  TensorId tensor = 0;
  bool writes = false;
  bool in_step = false;  // See codegen/nest/in_place.h.
  int64_t offset = 0;    // In bytes: where the task's buffer starts.
};

struct Task;
using Tasks = std::vector<Task>;

struct Task {
  enum class Kind : uint8_t {
    kNest,
    kRoutine,
    kCopy,        // Touches the source, then the target.
    kCollective,  // Touches each part's input, then its output.
    kWhile,       // Touches the bool that its condition leaves. Regions: condition, body.
    kCase,        // Touches the index. Regions: the branches.
    kMark,        // Does nothing, but its tensors must be there.
  };

  Kind kind = Kind::kMark;
  std::vector<Touch> touches;
  std::string name;
  ir::Location location;

  std::shared_ptr<const codegen::LoopNest> nest;
  std::shared_ptr<const runtime::Kernel> routine;
  // A nest with the chunks of the routine just before it. Each runs right after its namesake.
  bool is_epilogue = false;
  bool joins_pieces = false;           // Of a reduction that an earlier nest has begun.
  bool is_foreign = false;             // A custom call, which may take any time.
  bool ends_exchange = false;          // A mark: the last collective may run until here.
  runtime::CollectiveStep collective;  // Without its slots.
  std::vector<Tasks> regions;
  std::vector<TensorId> carried;  // A loop's state, as its regions see it.
  std::optional<int64_t> trip_count;
  std::optional<IndependentTrips> independent;
};

struct Flow {
  std::vector<Tensor> tensors;
  Tasks tasks;
  // Tensors that must share their memory, and are never alive together.
  std::vector<std::pair<TensorId, TensorId>> ties;
  std::vector<ir::Literal> constants;
};

}  // namespace keel::compile
