#include "runtime/sched/pool.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/cost_model.h"
#include "base/os/machine.h"
#include "base/status.h"
#include "lifecycle/thread_state.h"
#include "runtime/sched/spin.h"

namespace keel::runtime {
namespace {

// A worker's place in its pool, counted from 1.
thread_local int worker_number = 0;

// Each thread that is woken wakes so many others, since a wake-up keeps its sender busy too.
constexpr int kWakeUpsEach = 4;

// Deletes itself when it has run.
class OwnedJob final : public Runnable {
 public:
  explicit OwnedJob(std::function<void()> job) : job_(std::move(job)) {}

  void Run() override {
    const std::unique_ptr<OwnedJob> self(this);
    const lifecycle::DefaultFloatMode restored_afterwards;
    job_();
  }

 private:
  std::function<void()> job_;
};

std::vector<int> SeatsOfCpus(int threads) {
  const std::vector<int> cpus = threads > 1 ? CpusByNearness() : std::vector<int>();
  if (std::ssize(cpus) != threads) return {};
  std::vector<int> seats(std::ranges::max(cpus) + 1);
  for (int seat = 0; seat < threads; ++seat) seats[cpus[seat]] = seat;
  return seats;
}

}  // namespace

absl::Status Pool::Start(int threads) {
  threads_ = threads;
  boards_ = std::make_unique<Boards>(threads);
  seats_ = SeatsOfCpus(threads);
  try {
    for (int i = 0; i < threads; ++i) AddWorker();
  } catch (const std::system_error& error) {
    const size_t started = workers_.size();
    Stop();
    return ResourceExhausted("only ", started, " of ", threads, " threads could be started (",
                             error.what(), "). Lower KEEL_NUM_THREADS.");
  }
  return absl::OkStatus();
}

void Pool::AddWorker() {
  workers_.emplace_back([this, number = static_cast<int>(workers_.size())] { Work(number + 1); });
}

void Pool::Stop() {
  {
    const auto lock = Lock();
    stopping_ = true;
  }
  work_arrived_.notify_all();
  // No worker retires from here on.
  for (auto* threads : {&workers_, &retired_}) {
    for (std::thread& thread : std::exchange(*threads, {})) thread.join();
  }
}

int Pool::Reinforce(int count) {
  const auto lock = Lock();
  for (std::thread& thread : std::exchange(retired_, {})) thread.join();
  int started = 0;
  try {
    for (; started < count && !stopping_; ++started) AddWorker();
  } catch (const std::system_error&) {
    return started;
  }
  return started;
}

void Pool::Retire(int count) {
  const auto lock = Lock();
  surplus_ += count;
  work_arrived_.notify_all();
}

void Pool::Submit(Runnable& task) {
  auto lock = Lock();
  PushAndUnlock(lock, task);
}

void Pool::PushAndUnlock(std::unique_lock<std::mutex>& lock, Runnable& task) {
  tasks_.Push(task);
  const int waiting = ++waiting_tasks_;
  WakeAndUnlock(lock, waiting - wake_ups_ - lingering_);
}

bool Pool::TryStart(std::function<void()> job) {
  if (has_job_.load(std::memory_order_relaxed) || has_job_.exchange(true)) return false;
  job_ = std::move(job);
  Submit(*this);
  return true;
}

bool Pool::TryHandOver(std::function<void()> job) {
  auto task = std::make_unique<OwnedJob>(std::move(job));
  auto lock = Lock();
  if (stopping_ || running_tasks_ + waiting_tasks_ >= threads_) return false;
  PushAndUnlock(lock, *task.release());
  return true;
}

void Pool::Run() {
  std::exchange(job_, {})();
  has_job_ = false;
}

void Pool::ForEach(int64_t count, Helpers helpers, Boards::Body body) {
  const bool is_shared = count > 1 && count <= INT32_MAX && threads_ > 1;
  const Boards::Board board =
      is_shared ? boards_->Post(static_cast<int32_t>(count), body) : Boards::kNone;
  if (board == Boards::kNone) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  if (helpers == Helpers::kWakeThem) WakeFor(count);
  boards_->Work(board, Seat());
  AwaitHelpers([&] { return boards_->HasEnded(board); });
  boards_->Release(board);
}

void Pool::WakeFor(int64_t iterations) {
  // A caller from outside takes the place of a worker.
  const int reserved = worker_number == 0 ? 1 : 0;
  const auto wanted = [&] {
    const int sleeping = sleeping_.load();
    const int running = running_tasks_.load(std::memory_order_relaxed);
    const int idle = threads_ - sleeping - running;
    // The other tasks probably have as much to offer.
    const int64_t needed = (iterations - 1) * (running + reserved);
    return static_cast<int>(std::min<int64_t>(needed - idle, sleeping - reserved));
  };
  if (wanted() <= 0) return;
  auto lock = Lock();
  WakeAndUnlock(lock, wanted());
}

int Pool::Seat() const {
  if (seats_.empty()) return worker_number % threads_;
  const auto cpu = static_cast<size_t>(CurrentCpu());
  return cpu < seats_.size() ? seats_[cpu] : 0;
}

// The mutex is held for nanoseconds, and sleeping on it would cost microseconds.
std::unique_lock<std::mutex> Pool::Lock() {
  if (!SpinBriefly([this] { return mutex_.try_lock(); })) mutex_.lock();
  return {mutex_, std::adopt_lock};
}

void Pool::WakeAndUnlock(std::unique_lock<std::mutex>& lock, int wanted) {
  const int count = std::clamp(wanted, 0, sleeping_.load());
  sleeping_ -= count;
  wake_ups_ += count;
  lock.unlock();
  for (int i = 0; i < std::min(count, kWakeUpsEach); ++i) work_arrived_.notify_one();
}

void Pool::Work(int number) {
  lifecycle::BecomeOwnThread("keel-worker");
  worker_number = number;
  while (Sleep()) {
    while (RunTask() || boards_->Help(Seat(), waiting_tasks_) || SpinForWork()) {
    }
  }
}

// Returns whether the worker goes on.
bool Pool::Sleep() {
  auto lock = Lock();
  if (waiting_tasks_ > 0) return true;
  ++sleeping_;
  // Whoever has posted a loop just now took this worker for awake.
  if (boards_->HasWork()) {
    --sleeping_;
    return true;
  }
  work_arrived_.wait(lock, [this] { return wake_ups_ > 0 || stopping_ || surplus_ > 0; });
  if (wake_ups_ > 0) {
    const int others = std::min(--wake_ups_, kWakeUpsEach);
    lock.unlock();
    for (int i = 0; i < others; ++i) work_arrived_.notify_one();
    return true;
  }
  --sleeping_;
  if (waiting_tasks_ > 0) return true;
  if (stopping_) return false;
  --surplus_;
  const auto self = std::ranges::find(workers_, std::this_thread::get_id(), &std::thread::get_id);
  retired_.push_back(std::move(*self));
  workers_.erase(self);
  return false;
}

bool Pool::RunTask() {
  if (waiting_tasks_ == 0) return false;
  auto lock = Lock();
  Runnable* task = tasks_.Pop();
  if (task == nullptr) return false;
  --waiting_tasks_;
  ++running_tasks_;
  lock.unlock();
  task->Run();
  --running_tasks_;
  return true;
}

bool Pool::SpinForWork() {
  const auto has_work = [this] { return has_waiting_tasks() || boards_->HasWork(); };
  const Clock::time_point start = Clock::now();
  while (running_tasks_.load(std::memory_order_relaxed) > 0) {
    if (SpinBriefly(has_work)) return true;
    if (Clock::now() - start > cost::kSpinBesideTask) return false;
    std::this_thread::yield();
  }
  // One core is left to the caller.
  const absl::Cleanup leave = [this] { --lingering_; };
  if (++lingering_ > std::max(threads_ - 1, 1)) return false;
  const Clock::time_point end = Clock::now() + cost::kLinger;
  bool found = SpinBriefly(has_work);
  while (!found && Clock::now() < end) {
    std::this_thread::yield();
    found = SpinBriefly(has_work);
  }
  return found;
}

}  // namespace keel::runtime
