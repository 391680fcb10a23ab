// The parent's end of the channel to one child. It knows nothing of processes. Safe on any thread.
//
// Requests are served in the order they were sent, and nobody waits for them. But a vendor may
// block in a call until a callback has returned, and the callback may make calls itself. So while a
// launch with callbacks is unfinished, each request gets a thread of its own and its sender waits
// until the vendor has accepted it, just as without a child.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "abi/extensions.h"
#include "delegate/channel/shared_memory.h"
#include "delegate/parent/arena.h"
#include "delegate/parent/work.h"

namespace keel::remote {

// What a launch may call on the host. The framework frees all that these point to at its end.
struct HostCalls {
  abi::JaxCallbacks* python = nullptr;
  std::vector<PJRT_SendCallbackInfo> sends;
  std::vector<PJRT_RecvCallbackInfo> receives;
};

// What a request keeps until it has ended.
struct Baggage {
  Arena::Block block;
  std::function<void(const std::byte* block)> deliver;  // After success.
  std::optional<HostCalls> callbacks;
};

// While it lives, the launch's end is not announced.
using CallbackLoan = std::shared_ptr<const HostCalls>;

enum class Order : uint8_t {
  kNone,  // It touches nothing that is still to be made.
  kQueued,
  kAccepted,  // Queued, and the sender waits for the vendor's word.
  kAlone,     // As that, and later requests do not wait for it.
};

class Link {
 public:
  struct Owner {
    std::function<void(const absl::Status& why)> lost;  // Once, before any work fails.
    std::function<void(Id call, Question, CallbackLoan)> asked;
  };

  Link(std::unique_ptr<SharedMemory> memory, Owner owner);
  ~Link() { Lose(absl::CancelledError("the client is gone")); }

  Arena& arena() { return arena_; }
  Id NewIds(size_t count = 1) { return next_id_.fetch_add(count); }

  // Sends, and returns the vendor's refusal if the order has the sender wait. Ctrl-C ends that wait
  // with success, unless the request has donors.
  absl::Status Submit(Request::Body body, Order order, const std::shared_ptr<Work>& work,
                      Baggage baggage = {});
  // Returns whether the sender must await `work->accepted` before it uses the results.
  bool Send(Request::Body body, Order order, const std::shared_ptr<Work>& work,
            Baggage baggage = {});
  // The child learns of it with the next request, or at Flush.
  void Free(Id object);
  void Flush() { ordered_.Wake(); }
  void Answer(Id call, const absl::StatusOr<std::string>& answer);

  // Ctrl-C on the main thread makes it return false, where that is allowed. The work goes on.
  bool Await(lifecycle::Event& event, bool may_give_up);
  // Looks for the end of short work on this thread, which spares two wake-ups.
  void Poll(Work& work);
  // Holds a sender back that is far ahead of the child.
  void AwaitRoom(Work::Kind kind);

  template <typename Body>
  absl::StatusOr<typename Body::Answer> Ask(Body body, Order order = Order::kNone,
                                            Work::Kind kind = Work::Kind::kQuery) {
    KEEL_ASSIGN(const std::string bytes, AskForBytes(std::move(body), order, kind));
    auto answer = Decode<typename Body::Answer>(bytes);
    if (!answer.ok()) return Distrust(answer.status());
    return answer;
  }

  // Acts on the reports that have come.
  void Drain();
  // Does so until the child is lost.
  void Listen();

  // Fails all work, now and later. The first cause counts.
  void Lose(const absl::Status& why);
  // For a report that makes no sense. Returns the cause of the loss.
  absl::Status Distrust(const absl::Status& flaw);
  bool is_lost() const { return loss_.failed(); }
  absl::Status loss() const { return loss_.status(); }

  // Oldest first.
  std::vector<std::shared_ptr<Work>> Unfinished();
  Clock::time_point last_launch_ended() const { return last_launch_ended_; }
  bool HasLaunches() const { return launches_ > 0; }
  bool HasCallbacks() const { return with_callbacks_ > 0; }

 private:
  struct Pending;

  absl::StatusOr<std::string> AskForBytes(Request::Body body, Order order, Work::Kind kind);
  bool PollFor(const lifecycle::Event& event);
  void Write(RingWriter& ring, const Request& request);
  std::shared_ptr<Pending> Find(Id call, bool takes);
  // Reports are noted in their order. What follows may call the framework, and so holds no lock.
  using Sequel = std::function<void()>;
  absl::StatusOr<Sequel> Note(std::string_view message);
  absl::StatusOr<Sequel> Note(Id call, Accepted& report);
  absl::StatusOr<Sequel> Note(Id call, Failing& report);
  absl::StatusOr<Sequel> Note(Id call, Ended& report);
  absl::StatusOr<Sequel> Note(Id call, Question& question);
  absl::StatusOr<Sequel> Note(Id call, Spoilt& report);

  const std::unique_ptr<SharedMemory> memory_;
  const Owner owner_;
  lifecycle::FirstFailure loss_;
  Arena arena_;
  RingWriter ordered_;
  RingWriter side_;
  RingReader reports_;
  std::atomic<Id> next_id_ = 1;
  std::atomic<size_t> launches_ = 0;
  std::atomic<Clock::time_point> last_launch_ended_;
  std::atomic<int> with_callbacks_ = 0;
  std::atomic<bool> is_jammed_ = false;
  std::mutex read_mutex_;   // Held from reading a report until it is noted.
  std::mutex order_mutex_;  // Makes choosing a ring and writing to it one step.
  std::mutex mutex_;        // Guards `pending_`. Nothing is dropped under it.
  std::map<Id, std::shared_ptr<Pending>> pending_;
};

}  // namespace keel::remote
