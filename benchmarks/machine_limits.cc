// What all cores together can do at best: `machine_limits` prints f32 operations a second,
// `machine_limits BYTES` the bytes read and written a second by a copy that touches that many, and
// `machine_limits BYTES read` the bytes a second when they are only read.
#include <algorithm>
#include <array>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "base/os/machine.h"

namespace {

using Clock = std::chrono::steady_clock;

#ifdef __AVX512F__
using Vector [[gnu::vector_size(64)]] = float;
#else
using Vector [[gnu::vector_size(32)]] = float;
#endif

constexpr int kChains = 12;
constexpr int kSteps = 500'000;
constexpr std::chrono::seconds kTime{1};

void MultiplyAndAdd() {
  volatile float unknown = 0.5;
  std::array<Vector, kChains> sums;
  for (Vector& sum : sums) sum = Vector{} + unknown;
  const Vector factor = sums[0];
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = (sum * factor) + factor;
  }
  for (const Vector& sum : sums) unknown = sum[0];
}

// In several streams, which is faster than in one.
void Read(const char* memory, size_t bytes) {
  constexpr size_t kStreams = 4;
  const size_t length = bytes / kStreams / sizeof(Vector) * sizeof(Vector);
  std::array<Vector, kStreams> sums = {};
  for (size_t at = 0; at < length; at += sizeof(Vector)) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kStreams; ++i) {
      Vector next;
      std::memcpy(&next, memory + (i * length) + at, sizeof(next));
      sums[i] += next;
    }
  }
  [[maybe_unused]] volatile float used = 0;
  for (const Vector& sum : sums) used = sum[0];
}

// The shortest time in which every thread did its work once.
template <typename Work>
double BestSeconds(int threads, const Work& work) {
  const Clock::time_point end = Clock::now() + kTime;
  Clock::time_point last = Clock::now();
  Clock::duration best = Clock::duration::max();
  bool has_begun = false;
  std::barrier round(threads, [&]() noexcept {
    const Clock::time_point now = Clock::now();
    if (has_begun) best = std::min(best, now - last);
    has_begun = true;
    last = now;
  });
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    workers.emplace_back([&, i] {
      for (round.arrive_and_wait(); last < end; round.arrive_and_wait()) work(i);
    });
  }
  workers.clear();
  return std::chrono::duration<double>(best).count();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): a benchmark may end that way.
int main(int count, char** words) {
  const int threads = keel::UsableCpus();
  if (count == 1) {
    const double operations = 2.0 * threads * kSteps * kChains * sizeof(Vector) / sizeof(float);
    std::printf("%g\n", operations / BestSeconds(threads, [](int) { MultiplyAndAdd(); }));
    return 0;
  }
  const size_t part = std::strtoull(words[1], nullptr, 10) / 2 / threads;
  std::vector<char> memory(2 * part * threads, 1);
  // A round outlasts the threads' waking, but is short enough to find the machine undisturbed.
  const size_t copies = std::clamp<size_t>((size_t{256} << 20) / memory.size(), 1, 10);
  const double seconds = BestSeconds(threads, [&](int i) {
    char* volatile own = memory.data() + (2 * part * i);
    for (size_t copy = 0; copy < copies; ++copy) {
      if (count > 2) {
        Read(own, 2 * part);
      } else {
        std::memcpy(own + part, own, part);
      }
    }
  });
  std::printf("%g\n", static_cast<double>(copies * memory.size()) / seconds);
}
