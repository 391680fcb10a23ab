#include "compile/emit/extents.h"

#include "base/arithmetic.h"

namespace keel::compile {

Extents ExtentsOf(const Task& task, const Flow& flow, const MemoryPlan& memory) {
  Extents extents;
  extents.reserve(task.touches.size());
  for (size_t i = 0; i < task.touches.size(); ++i) {
    const Touch& touch = task.touches[i];
    const runtime::Slot start = memory.SlotOf(touch);
    const int64_t bytes = task.nest != nullptr ? task.nest->buffers[i].bytes()
                                               : flow.tensors[touch.tensor].bytes - touch.offset;
    extents.push_back({start, SaturatingAdd(start.offset, bytes), touch.writes});
  }
  return extents;
}

}  // namespace keel::compile
