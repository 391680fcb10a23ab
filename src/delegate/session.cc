#include "delegate/session.h"

#include <cstdlib>

#include "absl/time/time.h"
#include "base/log.h"
#include "delegate/cuda_guard.h"
#include "delegate/events.h"
#include "delegate/getters.h"
#include "delegate/handles.h"
#include "delegate/vendor.h"

namespace keel::delegate {
namespace {

struct Sessions {
  std::mutex mutex;  // Guards the rest.
  std::vector<Session*> all;
  // Those that the framework has yet to destroy, oldest first. A client that was shut down may
  // have left its address to a new one.
  std::vector<Session*> held;
};

Sessions& TheSessions() {
  static auto* const sessions = new Sessions;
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
  std::vector<std::string> warnings;
  const absl::StatusOr<Settings> settings = ReadSettings(ProcessEnvironment(), {}, warnings);
  for (const std::string& warning : warnings) Warn(warning);
  KEEL_RETURN_IF_ERROR(settings.status());
  CudaGuard::FindDriver();
  const CudaGuard guard;
  KEEL_RETURN_IF_ERROR(Vendor().Forward(&PJRT_Api::PJRT_Client_Create, args));
  auto* session = new Session(args.client, *settings);
  RegisterParts(*session);
  // After the vendor's client exists, so that this runs before the vendor's own exit handlers.
  std::atexit([] {
    lifecycle::Contain([] {
      CloseAllSessions(Session::Occasion::kExit);
      return absl::OkStatus();
    }).IgnoreError();
  });
  Sessions& sessions = TheSessions();
  const std::lock_guard lock(sessions.mutex);
  sessions.all.push_back(session);
  sessions.held.push_back(session);
  return absl::OkStatus();
}

absl::Status DestroyClient(PJRT_Client_Destroy_Args& args) {
  Sessions& sessions = TheSessions();
  std::unique_lock lock(sessions.mutex);
  const auto held = std::ranges::find(sessions.held, args.client, &Session::client);
  if (held == sessions.held.end()) return absl::OkStatus();
  Session* session = *held;
  sessions.held.erase(held);
  lock.unlock();
  session->Close(Session::Occasion::kRequest);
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

bool Session::Close(Occasion occasion) {
  if (work_.inherited()) return false;
  work_.Close();
  // The vendor's own thread cannot wait for the vendor. The exit handler takes over.
  if (InEventCallback()) return false;
  const std::lock_guard lock(close_mutex_);
  if (is_destroyed_) return true;
  const std::chrono::nanoseconds patience = settings_.delegate_drain;
  if (!work_.AwaitEmpty(has_warned_ ? std::chrono::nanoseconds(0) : patience)) {
    if (!std::exchange(has_warned_, true)) {
      Warn(Cat("the plugin's work has not ended within ",
               absl::FormatDuration(absl::FromChrono(patience)),
               " (KEEL_DELEGATE_DRAIN), so its client is leaked and not destroyed under it"));
    }
    return false;
  }
  DestroyAll(occasion);
  is_destroyed_ = true;
  return true;
}

void Session::DestroyAll(Occasion occasion) {
  threads_.Stop();
  if (deadlines_) deadlines_->Stop();
  objects_.Close();
  objects_.AwaitEmpty(kMaxTimeout);
  const CudaGuard guard;
  const Remains remains = CollectRemains(*this);
  for (const auto& handle : remains.held) KeepAnswers(*handle);
  answers_kept_.Set(absl::OkStatus());
  for (const auto& [kind, pointer] : remains.abandoned) DestroyAtVendor(kind, pointer);
  for (const auto& handle : remains.held) {
    if (occasion == Occasion::kExit) {
      DestroyAtVendor(handle->kind, handle->pointer);
    } else {
      handle->DeleteAtVendor();
      emptied_.push_back(handle->pointer);
    }
  }
  const auto destroyed = KEEL_CALL(Vendor(), Client_Destroy, .client = client_);
  if (!destroyed.ok()) Warn(Cat("destroying the plugin's client: ", destroyed.status().message()));
}

bool CloseAllSessions(Session::Occasion occasion) {
  std::unique_lock lock(TheSessions().mutex);
  const std::vector<Session*> sessions = TheSessions().all;
  lock.unlock();
  bool all_destroyed = true;
  for (Session* session : sessions) all_destroyed &= session->Close(occasion);
  return all_destroyed;
}

void ServeSessions(PJRT_Api& api) {
  api.PJRT_Client_Create = Entry<CreateClient>;
  Intercept(api.PJRT_Client_Destroy, Entry<DestroyClient>);
}

}  // namespace keel::delegate
