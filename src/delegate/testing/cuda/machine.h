// The cards of the stand-in for NVIDIA's libraries. Memory is the host's, and streams are threads.
// Nothing is ever torn down.
#pragma once

#include <cuda.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>

struct CUctx_st {
  int card;
  int users;
  std::atomic<CUresult> fault = CUDA_SUCCESS;
};

struct CUevent_st {
  std::shared_future<void> last;
};

struct CUstream_st {
  void Add(std::function<void()> job);
  void Await();
  bool IsIdle();
  [[noreturn]] void Work();

  CUcontext context = nullptr;
  std::mutex mutex;  // Guards `jobs`, of which the first may be running.
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
};

namespace keel::stand_in {

inline constexpr size_t kCardBytes = size_t{1} << 30;
inline constexpr char kErrorText[] = "an error of the stand-in";

inline CUctx_st contexts[2] = {{0}, {1}};
inline thread_local CUcontext current = nullptr;

struct Block {
  CUdeviceptr start = 0;
  size_t bytes = 0;
  CUcontext context = nullptr;
  bool is_of_host = false;
};

CUresult Map(void* pointer_out, size_t bytes, bool is_of_host);
CUresult Unmap(CUdeviceptr start);
// Empty for the host's pageable memory.
Block BlockOf(const void* address);

CUstream NewStream();
void AwaitContext();
// Unlike the default streams, whose jobs run at once.
inline bool IsQueue(CUstream stream) { return reinterpret_cast<uintptr_t>(stream) > 2; }
CUresult Enqueue(CUstream stream, std::function<void()> job);
CUresult Copy(void* target, const void* source, size_t bytes, CUstream stream);

void Record(CUevent event, CUstream stream);
std::shared_future<void> LastRecordOf(CUevent event);

// Computes nothing. If STAND_IN_FAULT names a file, its word says what happens instead: "segfault",
// "abort", "hang", or the milliseconds that the kernel takes. With "assert" it spoils its context
// and is refused, and with "late_assert" it does that a little later and never ends.
CUresult RunKernel(CUstream stream);

}  // namespace keel::stand_in
