// Hands out the shared memory that arrays cross in. Safe on any thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "absl/status/statusor.h"

namespace keel::remote {

class Arena {
  struct Return {
    void operator()(std::byte* start) const { arena->Free(start, bytes); }
    Arena* arena;
    int64_t bytes;
  };

 public:
  using Block = std::unique_ptr<std::byte, Return>;

  explicit Arena(std::span<std::byte> bytes) : bytes_(bytes), free_{{0, bytes.size()}} {}

  // The arena must outlive it.
  absl::StatusOr<Block> Allocate(int64_t bytes);
  int64_t OffsetOf(const Block& block) const { return block.get() - bytes_.data(); }
  int64_t bytes_in_use();

  // Gives the system the pages that no transfer has needed since the last call.
  void Trim();

 private:
  void Free(std::byte* start, int64_t bytes);

  const std::span<std::byte> bytes_;
  std::mutex mutex_;                 // Guards the rest.
  std::map<int64_t, int64_t> free_;  // Sizes by offset.
  int64_t in_use_ = 0;
  int64_t touched_end_ = 0;
  int64_t recent_end_ = 0;
};

}  // namespace keel::remote
