#include "delegate/child/objects.h"

namespace keel::remote {

void Objects::Define(Id id, Object object) {
  const std::lock_guard lock(mutex_);
  if (freed_early_.erase(id) == 0) objects_[id] = std::move(object);
}

void Objects::Free(Id id) {
  std::unique_lock lock(mutex_);
  const auto freed = objects_.extract(id);
  if (!freed) freed_early_.insert(id);
  lock.unlock();
}

void Objects::FreeAll() {
  std::unique_lock lock(mutex_);
  const auto freed = std::exchange(objects_, {});
  lock.unlock();
}

}  // namespace keel::remote
