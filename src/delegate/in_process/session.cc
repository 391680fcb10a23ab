#include "delegate/in_process/session.h"

#include "absl/time/time.h"
#include "base/log.h"
#include "delegate/in_process/cuda_guard.h"
#include "delegate/in_process/events.h"
#include "delegate/in_process/getters.h"
#include "delegate/in_process/handles.h"
#include "delegate/in_process/vendor.h"

namespace keel::delegate {
namespace {

std::atomic<bool> has_deadlines = false;

// The sessions that the framework has yet to destroy, oldest first. A client that was shut down may
// have left its address to a new one.
struct HeldSessions {
  std::mutex mutex;  // Guards `list`.
  std::vector<Session*> list;
};

HeldSessions& TheHeldSessions() {
  static auto* const sessions = new HeldSessions;
  return *sessions;
}

void RegisterDescriptions(Session& session, PJRT_TopologyDescription* topology) {
  Register(Kind::kTopology, topology, session);
  const auto listed =
      KEEL_CALL(Vendor(), TopologyDescription_GetDeviceDescriptions, .topology = topology);
  for (size_t i = 0; listed.ok() && i < listed->num_descriptions; ++i) {
    Register(Kind::kDescription, listed->descriptions[i], session);
  }
}

// What the client owns, and what so ends with it.
void RegisterParts(Session& session) {
  PJRT_Client* client = session.client();
  Register(Kind::kClient, client, session);
  const auto devices = KEEL_CALL(Vendor(), Client_Devices, .client = client);
  for (size_t i = 0; devices.ok() && i < devices->num_devices; ++i) {
    Register(Kind::kDevice, devices->devices[i], session);
    const auto described =
        KEEL_CALL(Vendor(), Device_GetDescription, .device = devices->devices[i]);
    if (described.ok()) Register(Kind::kDescription, described->device_description, session);
  }
  const auto memories = KEEL_CALL(Vendor(), Client_AddressableMemories, .client = client);
  for (size_t i = 0; memories.ok() && i < memories->num_addressable_memories; ++i) {
    Register(Kind::kMemory, memories->addressable_memories[i], session);
  }
  const auto topology = KEEL_CALL(Vendor(), Client_TopologyDescription, .client = client);
  if (topology.ok() && topology->topology != nullptr)
    RegisterDescriptions(session, topology->topology);
}

absl::Status CreateClient(PJRT_Client_Create_Args& args) {
  args.client = nullptr;
  KEEL_ASSIGN(const Settings settings, SettingsWithWarnings({}));
  CudaDriver::Find();
  const CudaGuard guard;
  KEEL_RETURN_IF_ERROR(Vendor().Forward(Vendor().table().PJRT_Client_Create, args));
  auto* session = new Session(args.client, settings);
  if (settings.execution_timeout) has_deadlines = true;
  RegisterParts(*session);
  lifecycle::List(*session);
  HeldSessions& held = TheHeldSessions();
  const std::lock_guard lock(held.mutex);
  held.list.push_back(session);
  return absl::OkStatus();
}

absl::Status DestroyClient(PJRT_Client_Destroy_Args& args) {
  HeldSessions& held = TheHeldSessions();
  std::unique_lock lock(held.mutex);
  const auto found = std::ranges::find(held.list, args.client, &Session::client);
  if (found == held.list.end()) return absl::OkStatus();
  Session* session = *found;
  held.list.erase(found);
  lock.unlock();
  session->Close(lifecycle::Occasion::kDestroy);
  return absl::OkStatus();
}

}  // namespace

Session::Session(PJRT_Client* client, const Settings& settings)
    : client_(client), settings_(settings) {
  if (settings.execution_timeout) deadlines_.emplace(*settings.execution_timeout);
}

lifecycle::Lease Session::Touch() {
  if (objects_.inherited()) return objects_.closed() ? nullptr : objects_.Extend();
  absl::StatusOr<lifecycle::Lease> lease = objects_.Enter();
  if (lease.ok()) return *std::move(lease);
  answers_kept_.Await().IgnoreError();
  return nullptr;
}

void Session::DropReference(PJRT_Buffer* buffer, bool is_last) {
  if (work_.inherited()) return;
  const std::lock_guard lock(client_mutex_);
  if (is_destroyed_) return;
  const CudaGuard guard;
  KEEL_CALL(Vendor(), Buffer_DecreaseExternalReferenceCount, .buffer = buffer).IgnoreError();
  if (is_last && objects_.closed())
    KEEL_CALL(Vendor(), Buffer_Delete, .buffer = buffer).IgnoreError();
  if (--pins_ == 0 && !InEventCallback()) DestroyClient();
}

bool Session::Close(lifecycle::Occasion occasion) {
  if (work_.inherited()) return false;
  work_.Close();
  // The vendor's own thread cannot wait for the vendor. The exit handler takes over.
  if (InEventCallback()) return false;
  const std::lock_guard closing(close_mutex_);
  if (!is_empty_ && !Drain()) return false;
  const std::lock_guard lock(client_mutex_);
  const CudaGuard guard;
  if (!std::exchange(is_empty_, true)) {
    EmptyObjects(occasion);
    lifecycle::MarkClosed(*this);
    --pins_;
  }
  if (pins_ == 0 || occasion == lifecycle::Occasion::kExit) DestroyClient();
  return true;
}

bool Session::Drain() {
  const std::chrono::nanoseconds patience = settings_.delegate_drain;
  if (!work_.AwaitEmpty(has_warned_ ? std::chrono::nanoseconds(0) : patience)) {
    if (!std::exchange(has_warned_, true)) {
      Warn(Cat("the plugin's work has not ended within ",
               absl::FormatDuration(absl::FromChrono(patience)),
               " (KEEL_DELEGATE_DRAIN), so its client is leaked and not destroyed under it"));
    }
    return false;
  }
  threads_.Stop();
  if (deadlines_) deadlines_->Stop();
  EndShortcut();
  objects_.Close();
  objects_.AwaitEmpty(kMaxTimeout);
  return true;
}

void Session::EmptyObjects(lifecycle::Occasion occasion) {
  const Remains remains = CollectRemains(*this);
  for (const auto& handle : remains.held) KeepAnswers(*handle);
  answers_kept_.Set(absl::OkStatus());
  for (const auto& [kind, pointer] : remains.abandoned) DestroyAtVendor(kind, pointer);
  for (const auto& handle : remains.held) {
    if (occasion == lifecycle::Occasion::kExit) {
      handle->references = 0;
      DestroyAtVendor(handle->kind, handle->pointer);
    } else {
      // A vendor may wait in Delete for the references to go.
      if (handle->references == 0) handle->DeleteAtVendor();
      emptied_.push_back(handle->pointer);
    }
  }
}

void Session::DestroyClient() {
  if (std::exchange(is_destroyed_, true)) return;
  const auto destroyed = KEEL_CALL(Vendor(), Client_Destroy, .client = client_);
  if (!destroyed.ok()) Warn(Cat("destroying the plugin's client: ", destroyed.status().message()));
}

bool HasDeadlines() { return has_deadlines; }

void ServeSessions(abi::Api& api) {
  api.PJRT_Client_Create = Entry<CreateClient>;
  Intercept(api.PJRT_Client_Destroy, Entry<DestroyClient>);
}

}  // namespace keel::delegate
