#include "plugin/open_clients.h"

#include <pthread.h>

#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "lifecycle/contain.h"
#include "lifecycle/interrupt.h"
#include "lifecycle/thread_state.h"
#include "plugin/trace_file.h"

namespace keel::plugin {
namespace {

// How long a shutdown waits for what it cannot cancel.
constexpr std::chrono::seconds kPatience{2};

struct Reaper {
  lifecycle::Birth birth;
  std::future<void> finished;
  std::thread thread;
  Clock::time_point wait_until;
};

struct Registry {
  std::mutex mutex;  // Guards the rest.
  std::vector<PJRT_Client*> open;
  std::vector<PJRT_Client*> closed;
  std::vector<std::unique_ptr<Reaper>> reapers;
};

Registry& TheRegistry() {
  static Registry* const registry = [] {
    pthread_atfork([] { TheRegistry().mutex.lock(); }, [] { TheRegistry().mutex.unlock(); },
                   [] {
                     Registry& inherited = TheRegistry();
                     for (PJRT_Client* client : inherited.open) inherited.closed.push_back(client);
                     inherited.open.clear();
                     inherited.mutex.unlock();
                   });
    return new Registry;
  }();
  return *registry;
}

void StartReaper(PJRT_Client& client, Clock::duration worth_waiting) {
  std::packaged_task<void()> task([&client] {
    lifecycle::BecomeOwnThread("keel-reaper");
    while (!client.Shutdown(runtime::Engine::kGrace, {})) {
    }
  });
  auto reaper = std::make_unique<Reaper>();
  reaper->finished = task.get_future();
  reaper->wait_until = Clock::now() + worth_waiting;
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  registry.reapers.reserve(registry.reapers.size() + 1);
  reaper->thread = std::thread(std::move(task));
  registry.reapers.push_back(std::move(reaper));
}

// Returns whether none is left.
bool JoinReapers(bool wait) {
  Registry& registry = TheRegistry();
  std::unique_lock lock(registry.mutex);
  auto reapers = std::exchange(registry.reapers, {});
  for (auto& reaper : reapers) {
    lock.unlock();
    const Clock::time_point until = wait ? reaper->wait_until : Clock::now();
    const bool finished = !reaper->birth.inherited() &&
                          reaper->finished.wait_until(until) == std::future_status::ready;
    if (finished) reaper->thread.join();
    lock.lock();
    if (!finished) registry.reapers.push_back(std::move(reaper));
  }
  return registry.reapers.empty();
}

// Returns whether the client was open until now.
bool Unlist(PJRT_Client& client) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (std::erase(registry.open, &client) == 0) return false;
  client.gate().Close();
  registry.closed.push_back(&client);
  if (registry.open.empty()) lifecycle::UnhookInterrupts();
  lifecycle::WakeWatcher();
  return true;
}

void CloseAtExit(int /*status*/, void* /*unused*/) {
  lifecycle::Contain([] {
    CloseAllClients();
    return absl::OkStatus();
  }).IgnoreError();
}

}  // namespace

absl::StatusOr<PJRT_Client*> OpenClient(const Settings& settings,
                                        std::unique_ptr<runtime::Network> network) {
  [[maybe_unused]] static const int hooked = on_exit(CloseAtExit, nullptr);
  JoinReapers(false);
  auto client = std::make_unique<PJRT_Client>(settings, std::move(network));
  KEEL_RETURN_IF_ERROR(client->Start());
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  registry.open.push_back(client.get());
  return client.release();
}

std::vector<PJRT_Client*> OpenClients() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  return registry.open;
}

void CloseClient(PJRT_Client& client, Clock::duration grace) {
  if (client.gate().inherited()) return;
  const bool is_first = Unlist(client);
  if (lifecycle::OnOwnThread()) {
    if (is_first) StartReaper(client, runtime::Engine::kGrace + kPatience);
  } else if (!client.Shutdown(grace, kPatience) && is_first) {
    Warn(
        "a host callback or a compilation is still running after the shutdown. Keel keeps its "
        "threads and memory until that returns.");
    StartReaper(client, {});
  }
  if (is_first) WriteTraceFile();
}

bool CloseAllClients() {
  for (PJRT_Client* client : OpenClients()) {
    const Clock::time_point end = Clock::now() + runtime::Engine::kGrace;
    // Callbacks use the client themselves, so it stays open for them.
    if (!lifecycle::OnOwnThread()) client->AwaitHostCalls(end);
    CloseClient(*client, std::max(end - Clock::now(), Clock::duration::zero()));
  }
  return !lifecycle::OnOwnThread() && JoinReapers(true);
}

}  // namespace keel::plugin
