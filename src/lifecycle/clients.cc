#include "lifecycle/clients.h"

#include <pthread.h>

#include <cstdlib>
#include <mutex>

#include "lifecycle/contain.h"
#include "lifecycle/interrupt.h"

namespace keel::lifecycle {
namespace {

struct Registry {
  std::mutex mutex;  // Guards the rest.
  std::vector<Client*> all;
  std::vector<Client*> open;
  size_t inherited = 0;  // How many of `all`, from the first, are a parent's.
};

Registry& TheRegistry() {
  static Registry* const registry = [] {
    pthread_atfork([] { TheRegistry().mutex.lock(); }, [] { TheRegistry().mutex.unlock(); },
                   [] {
                     Registry& copy = TheRegistry();
                     copy.inherited = copy.all.size();
                     copy.open.clear();
                     copy.mutex.unlock();
                   });
    return new Registry;
  }();
  return *registry;
}

void CloseAtExit(int /*status*/, void* /*unused*/) {
  Contain([] {
    CloseAllClients(Occasion::kExit);
    return absl::OkStatus();
  }).IgnoreError();
}

}  // namespace

void List(Client& client) {
  on_exit(CloseAtExit, nullptr);
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  registry.all.push_back(&client);
  registry.open.push_back(&client);
}

bool MarkClosed(Client& client) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (std::erase(registry.open, &client) == 0) return false;
  if (registry.open.empty()) UnhookInterrupts();
  WakeWatcher();
  return true;
}

std::vector<Client*> OpenClients() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  return registry.open;
}

bool CloseAllClients(Occasion occasion) {
  Registry& registry = TheRegistry();
  std::unique_lock lock(registry.mutex);
  const std::vector clients(registry.all.begin() + registry.inherited, registry.all.end());
  lock.unlock();
  bool have_ended = true;
  for (Client* client : clients) have_ended &= client->Close(occasion);
  return have_ended;
}

}  // namespace keel::lifecycle
