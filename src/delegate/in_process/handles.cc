#include "delegate/in_process/handles.h"

#include "absl/container/flat_hash_map.h"
#include "base/log.h"
#include "delegate/in_process/cuda_guard.h"
#include "delegate/in_process/events.h"
#include "delegate/in_process/vendor.h"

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
void Release(abi::Function<Args> function, void* pointer) {
  if (function == nullptr) return;
  Args args = {};
  std::memcpy(reinterpret_cast<char*>(&args) + abi::kSubjectOffset, &pointer, sizeof(pointer));
  const absl::Status status = Vendor().Call(function, args).status();
  if (!status.ok()) Warn(Cat("the plugin failed to free an object: ", status.message()));
}

}  // namespace

Handle::~Handle() {
  if (kind < Kind::kBuffer || session.work().inherited()) return;
  while (DropReference()) {
  }
  if (const lifecycle::Lease lease = session.Touch()) {
    // First, as the vendor may give the address to a new object.
    EraseUnregisteredRow(kind, pointer);
    const CudaGuard guard;
    DestroyAtVendor(kind, pointer);
  }
}

bool Handle::DropReference() {
  int count = references;
  do {
    if (count == 0) return false;
  } while (!references.compare_exchange_weak(count, count - 1));
  session.DropReference(static_cast<PJRT_Buffer*>(pointer), count == 1);
  return true;
}

void DestroyAtVendor(Kind kind, void* pointer) {
  if (kind == Kind::kBuffer) Release(Vendor().table().PJRT_Buffer_Destroy, pointer);
  if (kind == Kind::kLoadedExecutable)
    Release(Vendor().table().PJRT_LoadedExecutable_Destroy, pointer);
  if (kind == Kind::kExecutable) Release(Vendor().table().PJRT_Executable_Destroy, pointer);
  if (kind == Kind::kTransferManager) {
    Release(Vendor().table().PJRT_AsyncHostToDeviceTransferManager_Destroy, pointer);
  }
}

void Handle::DeleteAtVendor() const {
  if (kind == Kind::kBuffer) Release(Vendor().table().PJRT_Buffer_Delete, pointer);
  if (kind == Kind::kLoadedExecutable)
    Release(Vendor().table().PJRT_LoadedExecutable_Delete, pointer);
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

std::shared_ptr<Handle> FindOfAnyKind(const void* pointer) {
  for (int kind = 0; kind <= static_cast<int>(Kind::kTransferManager); ++kind) {
    if (auto handle = Find(static_cast<Kind>(kind), pointer)) return handle;
  }
  return nullptr;
}

std::shared_ptr<Handle> AdoptBuffer(PJRT_Buffer* buffer, Session& session) {
  const auto ready = KEEL_CALL(Vendor(), Buffer_ReadyEvent, .buffer = buffer);
  if (ready.ok()) Follow(ready->event, session.work().Extend(), [](const absl::Status&) {});
  return Register(Kind::kBuffer, buffer, session);
}

absl::StatusOr<std::shared_ptr<Handle>> Resolve(Kind kind, void* pointer) {
  std::shared_ptr<Handle> known = Find(kind, pointer);
  if (known || kind != Kind::kBuffer || pointer == nullptr) return known;
  std::vector<lifecycle::Lease> leases;
  for (lifecycle::Client* open : lifecycle::OpenClients()) {
    if (lifecycle::Lease lease = static_cast<Session*>(open)->Touch())
      leases.push_back(std::move(lease));
  }
  if (leases.empty()) return lifecycle::ShutdownError();
  static std::mutex adopting;
  const std::lock_guard lock(adopting);
  if ((known = Find(kind, pointer))) return known;
  auto* buffer = static_cast<PJRT_Buffer*>(pointer);
  KEEL_ASSIGN(const auto place, KEEL_CALL(Vendor(), Buffer_Device, .buffer = buffer));
  const std::shared_ptr<Handle> device = Find(Kind::kDevice, place.device);
  if (!device) return InvalidArgument("the buffer is on no device that the client has listed");
  return AdoptBuffer(buffer, device->session);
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
