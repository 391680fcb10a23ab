// The C API's handles that no backend sees.
#pragma once

#include <atomic>
#include <mutex>

#include "plugin/pjrt/backend.h"

namespace keel::plugin {

// A list of texts in the form that the C API hands out. They must outlive it.
struct TextList {
  void Add(const std::string& text) {
    starts.push_back(text.data());
    sizes.push_back(text.size());
  }

  std::vector<const char*> starts;
  std::vector<size_t> sizes;
};

// A program, with its facts as the arrays that the C API hands out.
struct Executable {
  Executable(const Devices& devices, std::shared_ptr<Program> loaded);

  const std::shared_ptr<Program> program;
  const ProgramFacts& facts;
  const Devices& devices;
  std::vector<PJRT_Device*> local_devices;
  std::vector<abi::LogicalId> logical_ids;
  std::vector<PJRT_Buffer_Type> output_types;
  std::vector<int64_t> output_dims;
  std::vector<size_t> output_ranks;
  TextList output_kinds;
  TextList parameter_kinds;
  std::vector<abi::Layout> output_layouts;
  std::vector<abi::Layout*> output_layout_list;

  std::mutex mutex;  // Guards the rest, which is set once.
  std::optional<abi::NamedValues> costs;
  std::vector<PJRT_NamedValue> cost_list;
};

}  // namespace keel::plugin

struct PJRT_Event {
  keel::plugin::EventOrSuccess event;
};

struct PJRT_ExecuteContext {
  // Launches share it, so adding an entry makes a new one.
  std::shared_ptr<const keel::plugin::UserData> user_data;
};

struct PJRT_Executable {
  const std::shared_ptr<keel::plugin::Executable> shared;
};

struct PJRT_LoadedExecutable {
  const std::shared_ptr<keel::plugin::Executable> shared;
  std::atomic<bool> deleted = false;
};
