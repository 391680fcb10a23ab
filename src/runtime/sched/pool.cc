#include "runtime/sched/pool.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/cost_model.h"
#include "base/status.h"
#include "lifecycle/thread_state.h"

namespace keel::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kSpinsPerYield = 128;
constexpr int kMaxLanes = 16;

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns whether `condition` came true within a few microseconds.
template <typename Condition>
bool SpinBriefly(const Condition& condition) {
  for (int i = 0; i < kSpinsPerYield; ++i) {
    if (condition()) return true;
    Relax();
  }
  return false;
}

}  // namespace

// Each thread starts on a contiguous lane of its own and then takes from the others', so that it
// meets the data that it wrote in the previous kernel.
class Pool::SharedLoop {
 public:
  SharedLoop(int64_t count, int threads, absl::FunctionRef<void(int64_t)> body)
      : free_seats(threads - 1), body_(body), lane_count_(std::min(threads, kMaxLanes)) {
    for (int i = 0; i < lane_count_; ++i) {
      lanes_[i].next.store(count * i / lane_count_, std::memory_order_relaxed);
      lanes_[i].end = count * (i + 1) / lane_count_;
    }
  }

  template <typename Stop>
  void Take(int seat, const Stop& stop) {
    for (int i = 0; i < lane_count_; ++i) {
      Lane& lane = lanes_[(seat + i) % lane_count_];
      while (!stop()) {
        const int64_t index = lane.next.fetch_add(1, std::memory_order_relaxed);
        if (index >= lane.end) break;
        body_(index);
      }
    }
  }

  void AwaitHelpers() const {
    const auto gone = [this] { return helpers.load(std::memory_order_acquire) == 0; };
    if (SpinBriefly(gone)) return;
    const Clock::time_point start = Clock::now();
    while (!SpinBriefly(gone)) {
      if (Clock::now() - start > cost::kSpinForHelpers)
        std::this_thread::sleep_for(cost::kNapForHelpers);
    }
  }

  int free_seats;  // Guarded by the pool's mutex.
  std::atomic<int> helpers = 0;

 private:
  struct alignas(64) Lane {
    std::atomic<int64_t> next;
    int64_t end;
  };

  absl::FunctionRef<void(int64_t)> body_;
  int lane_count_;
  std::array<Lane, kMaxLanes> lanes_;
};

absl::Status Pool::Start(int threads) {
  threads_ = threads;
  try {
    for (int i = 0; i < threads; ++i) workers_.emplace_back([this] { Work(); });
  } catch (const std::system_error& error) {
    const size_t started = workers_.size();
    Stop();
    return ResourceExhausted("only ", started, " of ", threads, " threads could be started (",
                             error.what(), "). Lower KEEL_NUM_THREADS.");
  }
  return absl::OkStatus();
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
    for (; started < count && !stopping_; ++started) workers_.emplace_back([this] { Work(); });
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
  tasks_.Push(task);
  ++waiting_tasks_;
  WakeAndUnlock(lock);
}

bool Pool::TryStart(std::function<void()> job) {
  if (has_job_.load(std::memory_order_relaxed) || has_job_.exchange(true)) return false;
  job_ = std::move(job);
  Submit(*this);
  return true;
}

void Pool::Run() {
  std::exchange(job_, {})();
  has_job_ = false;
}

void Pool::ForEach(int64_t count, Helpers helpers, absl::FunctionRef<void(int64_t)> body) {
  if (count < 2 || threads_ < 2) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  SharedLoop loop(count, static_cast<int>(std::min<int64_t>(threads_, count)), body);
  auto lock = Lock();
  loops_.push_back(&loop);
  free_seats_ += loop.free_seats;
  helpers == Helpers::kWakeThem ? WakeAndUnlock(lock) : lock.unlock();

  loop.Take(0, [] { return false; });

  lock = Lock();
  free_seats_ -= loop.free_seats;
  std::erase(loops_, &loop);
  lock.unlock();
  loop.AwaitHelpers();
}

// The mutex is held for nanoseconds, and sleeping on it would cost microseconds.
std::unique_lock<std::mutex> Pool::Lock() {
  if (!SpinBriefly([this] { return mutex_.try_lock(); })) mutex_.lock();
  return {mutex_, std::adopt_lock};
}

void Pool::WakeAndUnlock(std::unique_lock<std::mutex>& lock) {
  const int wanted = std::min(waiting_tasks_ + free_seats_ - spinning_, sleeping_);
  lock.unlock();
  for (int i = 0; i < wanted; ++i) work_arrived_.notify_one();
}

void Pool::Work() {
  lifecycle::BecomeOwnThread("keel-worker");
  auto lock = Lock();
  bool expects_work = false;
  while (true) {
    if (RunTask(lock) || HelpWithLoop(lock)) {
      lock = Lock();
      expects_work = true;
    } else if (stopping_) {
      return;
    } else if (surplus_ > 0) {
      --surplus_;
      const auto self =
          std::ranges::find(workers_, std::this_thread::get_id(), &std::thread::get_id);
      retired_.push_back(std::move(*self));
      workers_.erase(self);
      return;
    } else if (expects_work) {
      ++spinning_;
      lock.unlock();
      expects_work = SpinForWork();
      lock = Lock();
      --spinning_;
    } else {
      ++sleeping_;
      work_arrived_.wait(lock);
      --sleeping_;
      expects_work = true;
    }
  }
}

// Like HelpWithLoop, gives up the lock if it finds work.
bool Pool::RunTask(std::unique_lock<std::mutex>& lock) {
  Runnable* task = tasks_.Pop();
  if (task == nullptr) return false;
  --waiting_tasks_;
  ++running_tasks_;
  lock.unlock();
  task->Run();
  --running_tasks_;
  return true;
}

bool Pool::HelpWithLoop(std::unique_lock<std::mutex>& lock) {
  if (loops_.empty()) return false;
  SharedLoop& loop = *loops_.back();
  const int seat = loop.free_seats--;
  --free_seats_;
  if (loop.free_seats == 0) loops_.pop_back();
  ++loop.helpers;
  lock.unlock();
  loop.Take(seat, [this] { return has_waiting_tasks(); });
  loop.helpers.fetch_sub(1, std::memory_order_release);
  return true;
}

bool Pool::SpinForWork() {
  const auto has_work = [this] {
    return has_waiting_tasks() || free_seats_.load(std::memory_order_relaxed) > 0;
  };
  const Clock::time_point start = Clock::now();
  while (running_tasks_.load(std::memory_order_relaxed) > 0) {
    if (SpinBriefly(has_work)) return true;
    if (Clock::now() - start > cost::kSpinBesideTask) return false;
    std::this_thread::yield();
  }
  if (someone_lingers_.exchange(true)) return false;
  const Clock::time_point end = Clock::now() + cost::kLinger;
  bool found = SpinBriefly(has_work);
  while (!found && Clock::now() < end) {
    std::this_thread::yield();
    found = SpinBriefly(has_work);
  }
  someone_lingers_ = false;
  return found;
}

}  // namespace keel::runtime
