// The worker threads that all devices of a client share. Safe on any thread.
//
// A task runs for a few milliseconds at most and never waits for another; to go on, it submits
// itself again. An idle worker spins for a moment, so that a run of short kernels finds it awake,
// and then sleeps.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "runtime/plan/kernel.h"
#include "runtime/sched/boards.h"

namespace keel::runtime {

class Runnable {
 public:
  virtual void Run() = 0;

 protected:
  ~Runnable() = default;

 private:
  friend class RunQueue;
  Runnable* next_ = nullptr;
};

// First in, first out, without allocating. A task is in one queue at most. Not thread-safe.
class RunQueue {
 public:
  void Push(Runnable& task) {
    task.next_ = nullptr;
    (first_ != nullptr ? last_->next_ : first_) = &task;
    last_ = &task;
  }
  // Null when empty.
  Runnable* Pop() {
    Runnable* task = first_;
    if (task != nullptr) first_ = task->next_;
    return task;
  }

 private:
  Runnable* first_ = nullptr;
  Runnable* last_ = nullptr;
};

class Pool final : public Background, Runnable {
 public:
  enum class Helpers : uint8_t { kThoseAwake, kWakeThem };

  // While it lives, a thread from outside counts as a running task, so workers stay near.
  class Guest {
   public:
    explicit Guest(Pool& pool) : pool_(pool) { ++pool_.running_tasks_; }
    ~Guest() { --pool_.running_tasks_; }
    Guest(const Guest&) = delete;
    Guest& operator=(const Guest&) = delete;

   private:
    Pool& pool_;
  };

  Pool() = default;
  ~Pool() { Stop(); }

  absl::Status Start(int threads);
  // Runs what is queued and joins the workers.
  void Stop();
  int threads() const override { return threads_; }

  void Submit(Runnable& task);
  bool TryStart(std::function<void()> job) override;
  bool TryHandOver(std::function<void()> job) override;
  bool HasWorkToShare() const override { return boards_->HasWork(); }
  void Share(int64_t count, Boards::Body body) override {
    ForEach(count, Helpers::kWakeThem, body);
  }

  // Starts workers in place of some that are stuck in a task, and returns how many it could. Once
  // the tasks are over, Retire ends as many.
  int Reinforce(int count);
  void Retire(int count);

  bool has_waiting_tasks() const { return waiting_tasks_.load(std::memory_order_relaxed) > 0; }

  // Calls body(0) to body(count - 1) on this thread and on idle workers. Returns when every call
  // has ended. The body must not throw.
  void ForEach(int64_t count, Helpers helpers, Boards::Body body);

  // What that is made of, for a thread that has several loops in flight.
  Boards& boards() { return *boards_; }
  // Sees to it that there are threads awake for so many iterations.
  void WakeFor(int64_t iterations);
  // This thread's place among threads(). Near places share a cache.
  int Seat() const;

 private:
  void Run() override;  // The job in the background.
  std::unique_lock<std::mutex> Lock();
  void AddWorker();
  void PushAndUnlock(std::unique_lock<std::mutex>& lock, Runnable& task);
  void Work(int number);
  bool RunTask();
  bool SpinForWork();
  bool Sleep();
  void WakeAndUnlock(std::unique_lock<std::mutex>& lock, int wanted);

  int threads_ = 1;
  std::unique_ptr<Boards> boards_;
  // By the number of a CPU. Empty unless there is a thread for each CPU. No thread is tied to one,
  // which would pile the first threads of several processes on the same cores.
  std::vector<int> seats_;
  std::atomic<bool> has_job_ = false;
  std::function<void()> job_;  // Belongs to whoever has set the flag, then to its worker.

  std::mutex mutex_;  // Guards the rest. The atomics are also read without it.
  std::condition_variable work_arrived_;
  std::vector<std::thread> workers_;
  std::vector<std::thread> retired_;
  int surplus_ = 0;
  RunQueue tasks_;
  int wake_ups_ = 0;  // Owed to workers that no longer count as sleeping.
  bool stopping_ = false;
  alignas(64) std::atomic<int> waiting_tasks_ = 0;
  alignas(64) std::atomic<int> running_tasks_ = 0;
  std::atomic<int> sleeping_ = 0;
  std::atomic<int> lingering_ = 0;
};

}  // namespace keel::runtime
