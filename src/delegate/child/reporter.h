// The child's way to its parent: reports on calls, and questions. Safe on any thread.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "delegate/channel/messages.h"
#include "delegate/channel/ring.h"
#include "delegate/child/card_watch.h"
#include "lifecycle/first_failure.h"
#include "lifecycle/gate.h"

namespace keel::remote {

class Reporter {
 public:
  explicit Reporter(Ring& ring) : writer_(ring, is_closed_) {}

  void Send(const Report& report);
  // From here on, a fault of a card is reported in place of the failures that it causes.
  void WatchCards();
  // Call it before reporting how a call went.
  void LookForCause(const absl::Status& outcome);
  using Then = std::function<void(absl::StatusOr<std::string>)>;
  // `then` gets the parent's reply, on a thread that it must not hold up.
  void Ask(Question question, Then then);
  // Waits for it.
  absl::StatusOr<std::string> Ask(Question question);
  void Deliver(Id call, Reply reply);
  // Nothing more is sent, and every question fails.
  void Close();

 private:
  std::atomic<bool> is_closed_ = false;
  RingWriter writer_;
  std::atomic<CardWatch*> cards_ = nullptr;  // It lasts as long as the process.
  std::mutex mutex_;                         // Guards the rest.
  Id last_question_ = 0;
  std::map<Id, Then> waiting_;
};

// A request that is being served. Its end is reported when the last owner lets go.
class Call {
 public:
  Call(Reporter& reporter, const Request& request, lifecycle::Lease lease)
      : id(request.call),
        reporter_(reporter),
        wants_acceptance_(request.wants_acceptance),
        lease_(std::move(lease)) {}
  ~Call() { Send(Ended{failure.status(), std::move(answer)}); }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  void Accept(Accepted report) {
    if (std::exchange(wants_acceptance_, false)) Send(std::move(report));
  }
  void ReportFailing() { Send(Failing{failure.status()}); }

  const Id id;
  lifecycle::FirstFailure failure;
  std::string answer;

 private:
  template <typename Body>
  void Send(Body report) {
    reporter_.LookForCause(report.status);
    reporter_.Send({id, std::move(report)});
  }

  Reporter& reporter_;
  bool wants_acceptance_;
  const lifecycle::Lease lease_;
};

}  // namespace keel::remote
