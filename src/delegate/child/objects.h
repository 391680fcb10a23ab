// The vendor's objects by the parent's numbers. Safe on any thread.
#pragma once

#include <memory>
#include <mutex>

#include "abi/plugin.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "delegate/channel/messages.h"

namespace keel::remote {

// Each frees the vendor's object with its last owner.
using SharedBuffer = std::shared_ptr<PJRT_Buffer>;

struct LoadedProgram {
  std::shared_ptr<PJRT_LoadedExecutable> loaded;
  std::shared_ptr<PJRT_Executable> executable;
  std::vector<ir::Type> outputs;
  std::atomic<bool> has_shown_its_outputs = false;
};

class Objects {
 public:
  using Object = std::variant<absl::Status, SharedBuffer, std::shared_ptr<LoadedProgram>>;

  // Every number gets an object, or the reason why there is none.
  void Define(Id id, Object object);
  void Free(Id id);
  void FreeAll();

  template <typename T>
  absl::StatusOr<std::shared_ptr<T>> Get(Id id) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(id);
    if (found == objects_.end()) return InvalidArgument("Buffer has been deleted or donated.");
    if (const auto* failure = std::get_if<absl::Status>(&found->second)) return *failure;
    return std::get<std::shared_ptr<T>>(found->second);
  }

 private:
  std::mutex mutex_;  // Guards the rest. No object is dropped under it.
  absl::flat_hash_map<Id, Object> objects_;
  absl::flat_hash_set<Id> freed_early_;  // By a parent that has given up waiting for them.
};

}  // namespace keel::remote
