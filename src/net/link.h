// The connection to one peer, as a pipe of frames in each direction. Safe on any thread.
//
// Gloo cannot take back a transfer, and a buffer that goes away in the middle of one wedges the
// connection. So Gloo sees only frames that the link owns, and the link always reads on.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "runtime/collective/network.h"

namespace gloo {
class Context;
namespace transport {
class UnboundBuffer;
}
}  // namespace gloo

namespace keel::net {

struct Frame {
  enum class Kind : uint8_t {
    kData,
    kFailure,  // The payload is the message.
    kHeartbeat,
    kGoodbye,
  };

  struct alignas(64) Header {
    Kind kind = Kind::kHeartbeat;
    uint8_t status_code = 0;
    uint16_t unused = 0;
    uint32_t bytes = 0;
    uint64_t frames_read = 0;  // By the sender, of the receiver's. Set by the link.
    uint64_t launch = 0;       // How many the two processes have shared before it.
    uint64_t identity = 0;
    runtime::Topic topic;
    std::array<char, 88> name = {};  // The start of the program's.
  };

  Header header;
  std::array<std::byte, runtime::kMaxMessageBytes> payload;
};

using FramePointer = std::unique_ptr<Frame>;

class Link {
 public:
  // Both are called on the link's thread, with no lock held. The second comes once, and last.
  struct Listener {
    std::function<void(FramePointer)> on_frame;
    std::function<void(const std::string& why)> on_loss;
  };

  Link(gloo::Context& context, int peer);
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  void Start(Listener listener);
  // Closes the connection and joins the thread.
  void Stop();

  FramePointer NewFrame(const Frame::Header& header);
  void Recycle(FramePointer frame);
  // Never waits. After a loss, does nothing.
  void Send(FramePointer frame);
  // Gives the peer up. Only the first reason counts.
  void Cut(const std::string& why);
  // To be called now and then.
  void CutIfBroken();

  bool has_delivered_all() const;
  Clock::time_point last_heard() const { return last_heard_.load(); }

 private:
  struct Transfer {
    FramePointer frame;
    std::unique_ptr<gloo::transport::UnboundBuffer> buffer;
  };

  void Listen(const Listener& listener);
  void Expect();
  FramePointer Read();

  gloo::Context& context_;
  const int peer_;
  // Gloo writes to its sockets on the sender's thread.
  const bool must_block_sigpipe_;
  std::thread thread_;
  std::atomic<Clock::time_point> last_heard_ = Clock::now();

  std::mutex spare_mutex_;  // Guards `spare_`.
  std::vector<FramePointer> spare_;

  mutable std::mutex mutex_;  // Guards the rest, and orders the sends.
  std::deque<Transfer> expected_;
  std::deque<Transfer> unconfirmed_;
  uint64_t frames_sent_ = 0;
  uint64_t frames_read_ = 0;
  std::string breakage_;  // What a send has met.
  std::string loss_;
};

}  // namespace keel::net
