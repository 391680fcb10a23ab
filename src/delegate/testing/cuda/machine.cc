#include "delegate/testing/cuda/machine.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <thread>
#include <vector>

void CUstream_st::Add(std::function<void()> job) {
  const std::lock_guard lock(mutex);
  jobs.push_back(std::move(job));
  changed.notify_all();
}

void CUstream_st::Await() {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return jobs.empty(); });
}

bool CUstream_st::IsIdle() {
  const std::lock_guard lock(mutex);
  return jobs.empty();
}

void CUstream_st::Work() {
  for (std::unique_lock lock(mutex);; changed.notify_all()) {
    changed.wait(lock, [&] { return !jobs.empty(); });
    const std::function<void()>& job = jobs.front();
    lock.unlock();
    job();
    lock.lock();
    jobs.pop_front();
  }
}

namespace keel::stand_in {
namespace {

struct State {
  std::mutex mutex;  // Guards the rest, and events.
  std::map<CUdeviceptr, Block> blocks;
  std::vector<CUstream> streams;
};

State& TheState() {
  static auto* const state = new State;
  return *state;
}

}  // namespace

CUresult Map(void* pointer_out, size_t bytes, bool is_of_host) {
  if (!is_of_host && bytes > kCardBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  void* start = mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  std::memcpy(pointer_out, &start, sizeof(start));
  const Block block = {reinterpret_cast<CUdeviceptr>(start), bytes, current, is_of_host};
  const std::lock_guard lock(TheState().mutex);
  TheState().blocks[block.start] = block;
  return CUDA_SUCCESS;
}

CUresult Unmap(CUdeviceptr start) {
  const std::lock_guard lock(TheState().mutex);
  if (const auto block = TheState().blocks.extract(start))
    munmap(reinterpret_cast<void*>(start), block.mapped().bytes + 1);
  return CUDA_SUCCESS;
}

Block BlockOf(const void* address) {
  const auto at = reinterpret_cast<CUdeviceptr>(address);
  const std::lock_guard lock(TheState().mutex);
  const auto next = TheState().blocks.upper_bound(at);
  if (next == TheState().blocks.begin()) return {};
  const Block& block = std::prev(next)->second;
  return at <= block.start + block.bytes ? block : Block{};
}

CUstream NewStream() {
  auto* stream = new CUstream_st{current};
  std::thread(&CUstream_st::Work, stream).detach();
  const std::lock_guard lock(TheState().mutex);
  return TheState().streams.emplace_back(stream);
}

void AwaitContext() {
  std::unique_lock lock(TheState().mutex);
  const std::vector<CUstream> streams = TheState().streams;
  lock.unlock();
  for (CUstream stream : streams) {
    if (stream->context == current) stream->Await();
  }
}

CUresult Enqueue(CUstream stream, std::function<void()> job) {
  IsQueue(stream) ? stream->Add(std::move(job)) : job();
  return CUDA_SUCCESS;
}

CUresult Copy(void* target, const void* source, size_t bytes, CUstream stream) {
  return Enqueue(stream, [=] { std::memmove(target, source, bytes); });
}

void Record(CUevent event, CUstream stream) {
  const auto reached = std::make_shared<std::promise<void>>();
  std::unique_lock lock(TheState().mutex);
  event->last = reached->get_future();
  lock.unlock();
  Enqueue(stream, [reached] { reached->set_value(); });
}

std::shared_future<void> LastRecordOf(CUevent event) {
  const std::lock_guard lock(TheState().mutex);
  if (event->last.valid()) return event->last;
  std::promise<void> never_recorded;
  never_recorded.set_value();
  return never_recorded.get_future();
}

CUresult RunKernel(CUstream stream) {
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (current->fault != CUDA_SUCCESS) return current->fault;
  std::string fault;
  if (const char* path = std::getenv("STAND_IN_FAULT")) std::ifstream(path) >> fault;
  if (fault == "segfault") std::raise(SIGSEGV);
  if (fault == "abort") std::abort();
  if (fault == "assert") return current->fault = CUDA_ERROR_ASSERT;
  if (fault == "late_assert") {
    return Enqueue(stream, [context = current] {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      context->fault = CUDA_ERROR_ASSERT;
      std::this_thread::sleep_for(std::chrono::days(1));
    });
  }
  const std::chrono::milliseconds time(fault == "hang" ? 86'400'000 : std::atoi(fault.c_str()));
  return time.count() > 0 ? Enqueue(stream, [=] { std::this_thread::sleep_for(time); })
                          : CUDA_SUCCESS;
}

}  // namespace keel::stand_in
