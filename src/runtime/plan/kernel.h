// A piece of computation that the runtime can run without knowing what it does.
//
// A kernel is immutable, and any number of threads and launches may run it at once. Its work is
// cut into chunks when it is made, never by the number of threads, so results do not depend on it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/plan/user_data.h"

namespace keel::runtime {

// Keel's own buffers start on such a boundary. One adopted from the host may be aligned only to
// its element, so kernels assume no more than that. They never touch a byte outside a buffer.
inline constexpr int64_t kAlignment = 64;

// The most scratch memory that a kernel may ask of a thread. More than that belongs in the plan,
// where the budget sees it.
inline constexpr int64_t kMaxScratchBytes = int64_t{8} << 20;

// The calling thread's. Untouched pages cost nothing, so the machine's budget counts only as much
// as kernels ask for.
inline std::byte* ThreadScratch() {
  struct alignas(kAlignment) Scratch {
    std::byte bytes[kMaxScratchBytes];
  };
  thread_local const std::unique_ptr<Scratch> scratch(new Scratch);
  return scratch->bytes;
}

// The other threads.
class Background {
 public:
  virtual int threads() const = 0;
  // Jobs must not throw. Of those that no launch waits for, one runs at a time: returns false while
  // there is another.
  virtual bool TryStart(std::function<void()> job) = 0;
  // For one that may be waited for: returns false unless a worker is free to take it.
  virtual bool TryHandOver(std::function<void()> job) = 0;
  // Whether they can still find chunks to take.
  virtual bool HasWorkToShare() const = 0;
  // Shares a loop with those that are free. The body must not throw.
  virtual void Share(int64_t count, absl::FunctionRef<void(int64_t)> body) = 0;

 protected:
  ~Background() = default;
};

// Rows of bytes that a chunk reads before it can compute anything. They are only ever prefetched.
struct FirstRead {
  const char* data = nullptr;
  int64_t stride = 0;
  int64_t rows = 0;
  int64_t row_bytes = 0;
};

struct KernelCall {
  void* const* buffers = nullptr;  // In the order of the step's slots.
  std::byte* scratch = nullptr;    // This thread's, aligned to kAlignment, with any contents.
  // Never null. A chunk that can outlast a few milliseconds polls it, and returns early when set.
  const std::atomic<bool>* cancelled = nullptr;
  const UserData* user_data = nullptr;  // May be null.
  UserDataLoans* user_data_loans = nullptr;
  Background* background = nullptr;  // Null if there is only one thread.
  int device_ordinal = 0;
  int64_t run_id = 0;
  int32_t device_index = 0;  // replica * partitions + partition
  int32_t replicas = 1;
  int32_t partitions = 1;
  FirstRead next_read;  // Of this thread's likely next chunk, for a kernel with a `fetched_buffer`.
};

class Kernel {
 public:
  struct Traits {
    int64_t chunks = 1;    // Each takes some 20 to 200 microseconds, where the work can be cut.
    bool ordered = false;  // Chunks must run one after the other, in order.
    // May wait, or call back into the framework: runs off the pool. Has one chunk.
    bool blocking = false;
    bool foreign = false;  // Runs code that is not Keel's, and may never return.
    int64_t scratch_bytes = 0;
    int64_t nanoseconds = 0;  // A rough estimate for all chunks on one core.
    // Of a kernel that fetches this buffer ahead of its use, and so can do that for the next chunk.
    std::optional<int> fetched_buffer;
  };

  explicit Kernel(const Traits& traits) : traits_(traits) {}
  virtual ~Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  const Traits& traits() const { return traits_; }
  virtual absl::Status Run(const KernelCall& call, int64_t chunk) const = 0;
  // `buffer` is the fetched one.
  virtual FirstRead FirstReadOf(const void* /*buffer*/, int64_t /*chunk*/) const { return {}; }

 private:
  Traits traits_;
};

// A whole loop as one native function, which gives its thread back about every 100 microseconds.
class NativeLoop {
 public:
  static constexpr int32_t kStart = 0;
  static constexpr int32_t kFinished = -1;

  NativeLoop() = default;
  virtual ~NativeLoop() = default;
  NativeLoop(const NativeLoop&) = delete;
  NativeLoop& operator=(const NativeLoop&) = delete;

  // Returns kFinished, or the point to pass next time, on any thread. All state is in the buffers.
  // The parts of a loop that is cut all return the same point, after the same trips.
  virtual int32_t Resume(const KernelCall& call, int32_t point, int32_t part) const = 0;
};

}  // namespace keel::runtime
