#include "library/ffi/registry.h"

#include <map>
#include <mutex>
#include <string>

#include "base/status.h"

namespace keel::ffi {
namespace {

// XLA counts its ids up from 1, and jaxlib uses addresses. Both may be in use here too.
constexpr int64_t kFirstTypeId = int64_t{1} << 62;

struct UserType {
  std::string name;
  Deleter deleter = nullptr;
};

struct Registry {
  std::mutex mutex;  // Guards the rest.
  std::map<std::string, Handler, std::less<>> handlers;
  std::map<int64_t, UserType> types;
  int64_t next_type_id = kFirstTypeId;

  int64_t IdFor(std::string_view name) {
    for (const auto& [id, type] : types) {
      if (type.name == name) return id;
    }
    while (types.contains(next_type_id)) ++next_type_id;
    return next_type_id;
  }
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

}  // namespace

absl::Status RegisterHandler(std::string_view name, const Handler& handler) {
  if (handler.execute == nullptr) {
    return InvalidArgument("the FFI handler '", name, "' has no function for the execute stage");
  }
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  registry.handlers.insert_or_assign(std::string(name), handler);
  return absl::OkStatus();
}

std::optional<Handler> FindHandler(std::string_view name) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.handlers.find(name);
  if (found == registry.handlers.end()) return std::nullopt;
  return found->second;
}

absl::StatusOr<int64_t> RegisterType(std::string_view name, int64_t id, Deleter deleter) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (id == 0) id = registry.IdFor(name);
  UserType& type = registry.types.try_emplace(id, UserType{std::string(name)}).first->second;
  if (type.name != name) {
    return InvalidArgument("the FFI type '", name, "' cannot have the id ", id,
                           ", which belongs to '", type.name, "'");
  }
  if (deleter != nullptr) type.deleter = deleter;
  return id;
}

Deleter FindDeleter(int64_t type_id) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.types.find(type_id);
  return found == registry.types.end() ? nullptr : found->second.deleter;
}

}  // namespace keel::ffi
