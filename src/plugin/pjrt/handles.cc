#include "plugin/pjrt/handles.h"

#include <algorithm>

#include "abi/element_types.h"

namespace keel::plugin {

Executable::Executable(const Devices& all, std::shared_ptr<Program> loaded)
    : program(std::move(loaded)), facts(program->facts()), devices(all) {
  for (const int id : facts.local_devices) {
    const auto found = std::ranges::find(facts.assignment, id);
    const auto position = static_cast<int>(
        found != facts.assignment.end() ? found - facts.assignment.begin() : local_devices.size());
    logical_ids.push_back({position / facts.partitions, position % facts.partitions});
    local_devices.push_back(devices.WithId(id).value());
  }
  for (const OutputFacts& output : facts.outputs) {
    output_types.push_back(abi::BufferTypeOf(output.type.element));
    output_dims.insert(output_dims.end(), output.type.dims.begin(), output.type.dims.end());
    output_ranks.push_back(output.type.dims.size());
    output_kinds.Add(output.memory_kind);
    output_layouts.push_back({output.layout});
  }
  for (abi::Layout& layout : output_layouts) output_layout_list.push_back(&layout);
  if (!facts.parameter_memory_kinds) return;
  for (const std::string& kind : *facts.parameter_memory_kinds) parameter_kinds.Add(kind);
}

}  // namespace keel::plugin
