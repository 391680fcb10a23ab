#include "compile/memory/memory_plan.h"

#include <map>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "base/cost_model.h"
#include "compile/memory/arena.h"

namespace keel::compile {
namespace {

using Space = runtime::Slot::Space;

// From how many loops are around each.
using Copies = std::multimap<int, const Task*>;

void CollectCopies(const Tasks& tasks, int loops, Copies& copies) {
  for (const Task& task : tasks) {
    if (task.kind == Task::Kind::kCopy) copies.emplace(loops, &task);
    for (const Tasks& region : task.regions) {
      CollectCopies(region, loops + (task.kind == Task::Kind::kWhile ? 1 : 0), copies);
    }
  }
}

// One that keeps a single thread busy, while the others could start on later steps.
bool IsLongAndWhole(const Task& task) {
  if (task.nest != nullptr)
    return (task.nest->chunks() == 1 || task.nest->has_ordered_chunks()) &&
           task.nest->nanoseconds >= cost::kWorthWaking;
  if (task.routine == nullptr || task.is_foreign) return false;
  const runtime::Kernel::Traits& traits = task.routine->traits();
  return (traits.chunks == 1 || traits.ordered) && traits.nanoseconds >= cost::kWorthWaking;
}

}  // namespace

MemoryPlan::MemoryPlan(const Flow& flow)
    : flow_(flow), liveness_(FindLiveness(flow)), leaders_(flow.tensors.size()) {
  std::iota(leaders_.begin(), leaders_.end(), 0);
  for (const Tensor& tensor : flow.tensors) slots_.push_back(tensor.home);
  for (const auto& [a, b] : flow.ties) Join(Find(a), Find(b));
  ShareAcrossCopies();
  ShareInPlace(flow.tasks);
  for (TensorId tensor = 0; tensor < std::ssize(leaders_); ++tensor)
    leaders_[tensor] = Find(tensor);
  LayOutArena();
}

TensorId MemoryPlan::Find(TensorId tensor) {
  while (leaders_[tensor] != tensor) tensor = leaders_[tensor] = leaders_[leaders_[tensor]];
  return tensor;
}

void MemoryPlan::Join(TensorId a, TensorId b) {
  if (a == b) return;
  if (slots_[b]) std::swap(a, b);
  leaders_[b] = a;
  liveness_.tensors[a].Absorb(liveness_.tensors[b]);
}

bool MemoryPlan::TryJoin(TensorId a, TensorId b) {
  a = Find(a);
  b = Find(b);
  if (a == b) return true;
  const auto is_read_only = [&](TensorId t) {
    return slots_[t] && slots_[t]->space != Space::kOutput;
  };
  if (flow_.tensors[a].bytes != flow_.tensors[b].bytes || (slots_[a] && slots_[b]) ||
      is_read_only(a) || is_read_only(b) || liveness_.tensors[a].Overlaps(liveness_.tensors[b])) {
    return false;
  }
  Join(a, b);
  return true;
}

// Those that would run most often come first. Among equals the last come first, so that a value is
// computed in the place where it must end up.
void MemoryPlan::ShareAcrossCopies() {
  Copies copies;
  CollectCopies(flow_.tasks, 0, copies);
  for (auto copy = copies.rbegin(); copy != copies.rend(); ++copy) {
    TryJoin(copy->second->touches[0].tensor, copy->second->touches[1].tensor);
  }
}

void MemoryPlan::ShareInPlace(const Tasks& tasks) {
  for (const Task& task : tasks) {
    for (const Tasks& region : task.regions) ShareInPlace(region);
    if (task.kind != Task::Kind::kNest) continue;
    for (const Touch& output : task.touches) {
      if (!output.writes || !output.in_step) continue;
      for (const Touch& input : task.touches) {
        if (!input.writes && input.in_step && TryJoin(output.tensor, input.tensor)) break;
      }
    }
  }
}

void MemoryPlan::LayOutArena() {
  std::vector<TensorId> temporaries;
  std::vector<ArenaRequest> requests;
  for (TensorId tensor = 0; tensor < std::ssize(leaders_); ++tensor) {
    const Lifetime& lifetime = liveness_.tensors[tensor];
    if (slots_[tensor] || lifetime.empty() || flow_.tensors[tensor].bytes == 0) continue;
    temporaries.push_back(tensor);
    requests.push_back({flow_.tensors[tensor].bytes, lifetime.begin(), lifetime.end()});
  }
  ArenaLayout layout = LayOut(requests);
  // A step that took over the memory of such a task would have to wait for it.
  constexpr int64_t kTicksBeside = 16;
  constexpr int64_t kMostGrowth = 8;  // A fraction.
  absl::flat_hash_set<TensorId> held;
  for (const Task& task : flow_.tasks) {
    if (!IsLongAndWhole(task)) continue;
    for (const Touch& touch : task.touches) held.insert(Leader(touch.tensor));
  }
  if (!held.empty()) {
    for (size_t i = 0; i < temporaries.size(); ++i)
      requests[i].end += held.contains(temporaries[i]) ? kTicksBeside : 0;
    ArenaLayout loose = LayOut(requests);
    if (loose.bytes - layout.bytes <= layout.bytes / kMostGrowth) layout = std::move(loose);
  }
  for (size_t i = 0; i < temporaries.size(); ++i)
    slots_[temporaries[i]] = {Space::kArena, 0, layout.offsets[i]};
  arena_bytes_ = layout.bytes;
}

runtime::Slot MemoryPlan::SlotOf(const Touch& touch) const {
  runtime::Slot slot = slots_[Leader(touch.tensor)].value_or(runtime::Slot{});
  slot.offset += touch.offset;
  return slot;
}

bool MemoryPlan::Moves(const Task& copy) const {
  const TensorId source = copy.touches[0].tensor;
  return flow_.tensors[source].bytes > 0 && Leader(source) != Leader(copy.touches[1].tensor);
}

bool MemoryPlan::IsAliveAt(TensorId leader, const Task& loop) const {
  return liveness_.tensors[leader].Contains(liveness_.first_tick.at(&loop));
}

}  // namespace keel::compile
