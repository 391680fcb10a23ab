// Messages in one direction between two processes, through memory that both have mapped.
//
// Neither side trusts what is there: it keeps its own position, and copies a message out before it
// looks at it. Any threads may write, and one at a time may read.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace keel::remote {

// All zeros at first.
struct Ring {
  static constexpr size_t kBytes = size_t{2} << 20;

  alignas(64) std::atomic<uint64_t> written;
  alignas(64) std::atomic<uint64_t> consumed;
  alignas(64) std::atomic<uint32_t> bell;  // A futex.
  std::atomic<int32_t> listeners;          // Readers that are sure to look again without the bell.
  alignas(64) std::array<char, kBytes> bytes;
};

class RingWriter {
 public:
  RingWriter(Ring& ring, const std::atomic<bool>& is_closed) : ring_(ring), is_closed_(is_closed) {}

  // A message of any size; it waits for room. Returns false if the ring is closed or damaged.
  bool Write(std::string_view message);
  // Writing alone does not wake the reader.
  void Wake();
  uint64_t messages() const { return messages_; }
  bool IsHalfFull() const { return written_ - ring_.consumed > Ring::kBytes / 2; }

 private:
  bool Put(std::string_view bytes);

  Ring& ring_;
  const std::atomic<bool>& is_closed_;
  std::mutex mutex_;  // Held for a whole message.
  std::atomic<uint64_t> written_ = 0;
  std::atomic<uint64_t> messages_ = 0;
};

class RingReader {
 public:
  // While one lives, writers spare the system call. So read once more after it has gone.
  class Listener {
   public:
    explicit Listener(RingReader& reader) : ring_(reader.ring_) { ++ring_.listeners; }
    ~Listener() { --ring_.listeners; }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

   private:
    Ring& ring_;
  };

  explicit RingReader(Ring& ring) : ring_(ring) {}

  // None until a whole one has come. An error is for good.
  absl::StatusOr<std::optional<std::string>> Read();
  bool HasBytes() const { return ring_.written != consumed_; }
  // Until there are bytes, or Interrupt, or the time is over.
  void Sleep(std::chrono::milliseconds patience);
  void Interrupt();

 private:
  // Moves bytes to the end of `text` until it has `size`. Returns whether it has.
  bool Fill(std::string& text, uint64_t size, uint64_t written);

  Ring& ring_;
  std::atomic<uint64_t> consumed_ = 0;
  std::string header_;
  std::string message_;
};

}  // namespace keel::remote
