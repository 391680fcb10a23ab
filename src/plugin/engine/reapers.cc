#include "plugin/engine/reapers.h"

#include <future>
#include <mutex>
#include <thread>

#include "lifecycle/thread_state.h"

namespace keel::plugin {
namespace {

struct Reaper {
  std::future<void> finished;
  std::thread thread;
  Clock::time_point wait_until;
};

struct Reapers {
  lifecycle::Birth birth;
  std::mutex mutex;  // Guards `all`.
  std::vector<std::unique_ptr<Reaper>> all;
};

// A forked child starts anew, because its parent's lock may be held for good.
Reapers& TheReapers() {
  static std::atomic<Reapers*> current = new Reapers;
  Reapers* seen = current;
  if (seen->birth.inherited()) current.compare_exchange_strong(seen, new Reapers);
  return *current;
}

}  // namespace

void StartReaper(runtime::Engine& engine, Clock::duration worth_waiting) {
  std::packaged_task<void()> task([&engine] {
    lifecycle::BecomeOwnThread("keel-reaper");
    while (!engine.Shutdown(runtime::Engine::kGrace, {})) {
    }
  });
  auto reaper = std::make_unique<Reaper>();
  reaper->finished = task.get_future();
  reaper->wait_until = Clock::now() + worth_waiting;
  Reapers& reapers = TheReapers();
  const std::lock_guard lock(reapers.mutex);
  reapers.all.reserve(reapers.all.size() + 1);
  reaper->thread = std::thread(std::move(task));
  reapers.all.push_back(std::move(reaper));
}

bool JoinReapers(bool wait) {
  Reapers& reapers = TheReapers();
  std::unique_lock lock(reapers.mutex);
  for (auto& reaper : std::exchange(reapers.all, {})) {
    lock.unlock();
    const Clock::time_point until = wait ? reaper->wait_until : Clock::now();
    const bool finished = reaper->finished.wait_until(until) == std::future_status::ready;
    if (finished) reaper->thread.join();
    lock.lock();
    if (!finished) reapers.all.push_back(std::move(reaper));
  }
  return reapers.all.empty();
}

}  // namespace keel::plugin
