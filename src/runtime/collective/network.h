// What the runtime needs of the other processes of a job. Safe on any thread.
//
// Any two processes must launch the programs that they share in the same order: that order is what
// pairs one's launch with the other's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace keel::runtime {

inline constexpr int64_t kMaxMessageBytes = int64_t{256} << 10;

// What a message is part of.
struct Topic {
  static constexpr int32_t kFarewell = -1;  // For `meeting`: the sender has reached the end.
  int32_t meeting = 0;
  int32_t group = 0;
  bool operator==(const Topic&) const = default;
};

// One launch's messages. Those of one topic and one peer arrive in order. Nothing here points into
// a launch's memory after a call, so a launch can stop at any moment.
class Conversation {
 public:
  Conversation() = default;
  // Without End, the peers hear that the launch was cancelled.
  virtual ~Conversation() = default;
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;

  // Never waits. `fill` writes the message, to memory that is aligned for any element.
  virtual absl::Status Send(int peer, Topic topic, int64_t bytes,
                            absl::FunctionRef<void(std::byte*)> fill) = 0;
  // While it waits, `review` sees the topics of the peer's unread messages, and can end the wait.
  virtual absl::Status Receive(int peer, Topic topic, int64_t bytes,
                               absl::FunctionRef<absl::Status(Topic)> review,
                               absl::FunctionRef<void(const std::byte*)> use) = 0;

  // Calls back at most once, with no lock held, when a peer fails or is lost: now, if one has.
  virtual void OnPeerFailure(std::function<void(const absl::Status&)> callback) = 0;
  // Only the first call counts. A failure goes to the peers, and ends every Receive. Never waits.
  virtual void End(const absl::Status& status) = 0;
};

class Network {
 public:
  Network() = default;
  virtual ~Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  virtual int process() const = 0;
  // The process of each device, by id.
  virtual std::span<const int> owners() const = 0;

  // `identity` must be that of the peers' launches; `name` is for the error if it is not.
  virtual std::shared_ptr<Conversation> Open(std::span<const int> peers, uint64_t identity,
                                             std::string_view name) = 0;
  // Delivers what was sent, and joins every thread.
  virtual void Close() = 0;
};

}  // namespace keel::runtime
