// Memory from the system, kept for reuse so that a warm call takes no page faults. Small blocks
// come from malloc, which does the same for them. Safe on any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/os/private_pages.h"
#include "lifecycle/alarm.h"

namespace keel::runtime {

struct Block {
  std::byte* data = nullptr;  // Aligned to kAlignment. Null if the system refused.
  void* start = nullptr;
  int64_t mapped_bytes = 0;  // 0 for a block from malloc.
  int64_t backed_bytes = 0;  // From `data` on, so many are known to have their pages.
};

class BlockCache {
 public:
  // What is cached and what is in use together stay within `limit_bytes`. `alarm` is to call Trim.
  BlockCache(int64_t limit_bytes, lifecycle::Alarm& alarm)
      : limit_bytes_(limit_bytes), alarm_(alarm) {}
  ~BlockCache() { Close(); }

  Block Take(int64_t bytes);
  void Give(const Block& block);

  // Returns to the system what has not been used for a while. Says when to call again.
  Clock::time_point Trim();
  // Returns everything, and from now on keeps nothing.
  void Close();

 private:
  struct Cached {
    Block block;
    Clock::time_point since;
  };

  Block Reuse(int64_t mapped_bytes);
  void KeepAtMost(int64_t bytes, Clock::time_point none_older_than = {});

  const int64_t limit_bytes_;
  lifecycle::Alarm& alarm_;

  std::mutex mutex_;            // Guards the rest.
  std::vector<Cached> cached_;  // Oldest first.
  PageCutter cutter_;
  int64_t cached_bytes_ = 0;
  int64_t used_bytes_ = 0;
  int64_t peak_used_bytes_ = 0;
  int64_t blocks_mapped_ = 0;
  bool closed_ = false;
};

}  // namespace keel::runtime
