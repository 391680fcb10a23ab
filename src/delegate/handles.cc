#include "delegate/handles.h"

#include "absl/container/flat_hash_map.h"
#include "base/log.h"
#include "delegate/cuda_guard.h"
#include "delegate/vendor.h"

namespace keel::delegate {
namespace {

// A row stays until the vendor destroys its object, so that shutdown misses none.
struct Row {
  const Session* session = nullptr;
  std::shared_ptr<Handle> handle;  // Null once unregistered.
};

struct HandleTable {
  std::mutex mutex;  // Guards `rows`. No handle is dropped under it.
  absl::flat_hash_map<std::pair<Kind, const void*>, Row> rows;
};

HandleTable& TheHandles() {
  static auto* const table = new HandleTable;
  return *table;
}

void EraseUnregisteredRow(Kind kind, const void* pointer) {
  HandleTable& table = TheHandles();
  const std::lock_guard lock(table.mutex);
  const auto found = table.rows.find({kind, pointer});
  if (found != table.rows.end() && !found->second.handle) table.rows.erase(found);
}

// XLA's client aborts on an error from a destructor, so this only logs.
template <typename Args>
void Release(abi::Slot<Args> slot, void* pointer) {
  if (Vendor().table().*slot == nullptr) return;
  Args args = {};
  std::memcpy(reinterpret_cast<char*>(&args) + kSubjectOffset, &pointer, sizeof(pointer));
  const absl::Status status = Vendor().Call(slot, args).status();
  if (!status.ok()) Warn(Cat("the plugin failed to free an object: ", status.message()));
}

}  // namespace

Handle::~Handle() {
  if (kind < Kind::kBuffer || session.work().inherited()) return;
  if (const lifecycle::Lease lease = session.Touch()) {
    // First, as the vendor may give the address to a new object.
    EraseUnregisteredRow(kind, pointer);
    const CudaGuard guard;
    DestroyAtVendor(kind, pointer);
  }
}

void DestroyAtVendor(Kind kind, void* pointer) {
  if (kind == Kind::kBuffer) Release(&PJRT_Api::PJRT_Buffer_Destroy, pointer);
  if (kind == Kind::kLoadedExecutable) Release(&PJRT_Api::PJRT_LoadedExecutable_Destroy, pointer);
  if (kind == Kind::kExecutable) Release(&PJRT_Api::PJRT_Executable_Destroy, pointer);
  if (kind == Kind::kTransferManager) {
    Release(&PJRT_Api::PJRT_AsyncHostToDeviceTransferManager_Destroy, pointer);
  }
}

void Handle::DeleteAtVendor() const {
  if (kind == Kind::kBuffer) Release(&PJRT_Api::PJRT_Buffer_Delete, pointer);
  if (kind == Kind::kLoadedExecutable) Release(&PJRT_Api::PJRT_LoadedExecutable_Delete, pointer);
}

std::shared_ptr<Handle> Register(Kind kind, void* pointer, Session& session) {
  auto handle = std::make_shared<Handle>(kind, pointer, session);
  Row replaced;
  const std::lock_guard lock(TheHandles().mutex);
  replaced = std::exchange(TheHandles().rows[{kind, pointer}], Row{&session, handle});
  return handle;
}

std::shared_ptr<Handle> Find(Kind kind, const void* pointer) {
  HandleTable& table = TheHandles();
  const std::lock_guard lock(table.mutex);
  const auto found = table.rows.find({kind, pointer});
  return found == table.rows.end() ? nullptr : found->second.handle;
}

bool Unregister(Kind kind, const void* pointer) {
  HandleTable& table = TheHandles();
  std::shared_ptr<Handle> dropped;
  const std::lock_guard lock(table.mutex);
  const auto found = table.rows.find({kind, pointer});
  if (found != table.rows.end()) dropped = std::move(found->second.handle);
  return dropped != nullptr;
}

Remains CollectRemains(const Session& session) {
  HandleTable& table = TheHandles();
  Remains remains;
  const std::lock_guard lock(table.mutex);
  for (const auto& [key, row] : table.rows) {
    if (row.session != &session) continue;
    if (row.handle) {
      remains.held.push_back(row.handle);
    } else {
      remains.abandoned.emplace_back(key.first, const_cast<void*>(key.second));
    }
  }
  for (const auto& [kind, pointer] : remains.abandoned) table.rows.erase({kind, pointer});
  return remains;
}

}  // namespace keel::delegate
