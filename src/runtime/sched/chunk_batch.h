// A long kernel runs a batch of its chunks at a time, and can give way between those.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/sched/lanes.h"

namespace keel::runtime {

// A batch takes the next chunks of every thread's share. So a thread goes through one range of the
// data however many batches there are, and finds there what it wrote in the kernel before.
class ChunkBatch {
 public:
  static constexpr int64_t kChunksPerThread = 64;

  // Earlier batches have taken `done` of the chunks.
  ChunkBatch(int64_t chunks, int64_t done, int64_t threads, int64_t per_thread = kChunksPerThread)
      : chunks_(chunks),
        done_(done),
        threads_(threads),
        count_(std::min(per_thread * threads, chunks - done)) {}

  // For chunks that must follow each other.
  static ChunkBatch OneAtATime(int64_t chunks, int64_t done) { return {chunks, done, 1, 1}; }

  int64_t count() const { return count_; }

  int64_t operator[](int64_t i) const {
    if (count_ == chunks_) return i;
    const Lanes of_batch = {count_, threads_};
    const int64_t lane = of_batch.Of(i);
    return Lanes{chunks_, threads_}.Start(lane) + (done_ / threads_) + i - of_batch.Start(lane);
  }

 private:
  int64_t chunks_;
  int64_t done_;
  int64_t threads_;
  int64_t count_;
};

}  // namespace keel::runtime
