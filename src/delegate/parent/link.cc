#include "delegate/parent/link.h"

#include <future>

#include "base/os/threads.h"
#include "base/units.h"
#include "delegate/channel/polling.h"
#include "lifecycle/thread_state.h"

namespace keel::remote {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// About what sleeping and being woken would cost, several times over.
constexpr microseconds kPollFor{150};
constexpr size_t kMostLaunchesAhead = 32;  // As XLA's own clients allow.
constexpr int64_t kMostBytesAhead = kGiB;

bool IsInterrupted(int64_t interrupts_before) {
  return lifecycle::InterruptCount() != interrupts_before && OnMainThread();
}

absl::Status UnknownCall() { return absl::DataLossError("it is about no call that was made"); }

}  // namespace

// The end is announced when the last callback has let go.
struct Link::Pending {
  Pending(Link& of, std::shared_ptr<Work> sent, Baggage kept)
      : link(of), work(std::move(sent)), baggage(std::move(kept)) {
    if (work->kind == Work::Kind::kLaunch) ++link.launches_;
    if (baggage.callbacks) ++link.with_callbacks_;
  }
  ~Pending() {
    if (work->kind == Work::Kind::kLaunch) {
      link.last_launch_ended_ = Clock::now();
      --link.launches_;
    }
    if (baggage.callbacks) --link.with_callbacks_;
    baggage.block.reset();
    work->accepted.Set(outcome);
    work->done.Set(outcome);
  }
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;

  Link& link;
  const std::shared_ptr<Work> work;
  Baggage baggage;
  absl::Status outcome;  // Set by whoever takes it from the table.
  bool is_accepted = false;
};

Link::Link(std::unique_ptr<SharedMemory> memory, Owner owner)
    : memory_(std::move(memory)),
      owner_(std::move(owner)),
      arena_(memory_->arrays()),
      ordered_(memory_->head().ordered, loss_.flag()),
      side_(memory_->head().side, loss_.flag()),
      reports_(memory_->head().reports) {}

bool Link::Send(Request::Body body, Order order, const std::shared_ptr<Work>& work,
                Baggage baggage) {
  Request request = {.call = NewIds(), .body = std::move(body)};
  auto pending = std::make_shared<Pending>(*this, work, std::move(baggage));
  {
    const std::lock_guard lock(mutex_);
    pending->outcome = loss();
    if (pending->outcome.ok()) pending_.emplace(request.call, std::move(pending));
  }
  if (pending) return true;
  std::unique_lock lock(order_mutex_, std::defer_lock);
  if (order != Order::kNone) {
    lock.lock();
    if (HasCallbacks()) order = Order::kAlone;
  }
  request.wants_acceptance = order != Order::kQueued;
  if (order == Order::kAlone) request.after = ordered_.messages();
  Write(order == Order::kNone || order == Order::kAlone ? side_ : ordered_, request);
  if (lock) lock.unlock();
  ordered_.Wake();
  side_.Wake();
  return request.wants_acceptance;
}

absl::Status Link::Submit(Request::Body body, Order order, const std::shared_ptr<Work>& work,
                          Baggage baggage) {
  const auto* launch = std::get_if<Execute>(&body);
  const bool has_donors = launch != nullptr && !launch->donors.empty();
  if (!Send(std::move(body), order, work, std::move(baggage))) return absl::OkStatus();
  if (Await(work->accepted, !has_donors)) return work->accepted.Await();
  work->has_effects = false;  // For the program, the call has never returned.
  return absl::OkStatus();
}

// Failing the work would call the framework under the sender's lock, so Drain does that.
void Link::Write(RingWriter& ring, const Request& request) {
  if (!ring.Write(Encode(request))) is_jammed_ = true;
}

void Link::Free(Id object) {
  if (!is_lost()) Write(ordered_, {.body = remote::Free{object}});
}

void Link::Answer(Id call, const absl::StatusOr<std::string>& answer) {
  Write(side_, {.call = call, .body = Reply{answer.status(), answer.value_or("")}});
  side_.Wake();
}

bool Link::Await(lifecycle::Event& event, bool may_give_up) {
  const int64_t interrupts = lifecycle::InterruptCount();
  if (PollFor(event)) return true;
  const auto fired = std::make_shared<std::promise<void>>();
  const std::future<void> firing = fired->get_future();
  event.OnReady([fired](const absl::Status&) { fired->set_value(); });
  while (firing.wait_for(milliseconds(10)) != std::future_status::ready) {
    if (may_give_up && IsInterrupted(interrupts)) return false;
    // The listening thread may be this one, or be waiting for a lock that this one holds.
    Drain();
  }
  return true;
}

bool Link::PollFor(const lifecycle::Event& event) {
  if (event.ready()) return true;
  {
    const RingReader::Listener listener(reports_);
    SpinUntil(kPollFor, [&] {
      Drain();
      return event.ready();
    });
  }
  Drain();
  return event.ready();
}

void Link::Poll(Work& work) {
  if (!work.has_been_polled.exchange(true)) PollFor(work.done);
}

void Link::AwaitRoom(Work::Kind kind) {
  const int64_t interrupts = lifecycle::InterruptCount();
  const auto has_room = [&] {
    return is_lost() || HasCallbacks() ||
           ((kind != Work::Kind::kLaunch || launches_ < kMostLaunchesAhead) &&
            !ordered_.IsHalfFull() && arena_.bytes_in_use() < kMostBytesAhead);
  };
  for (microseconds nap(20); !has_room() && !IsInterrupted(interrupts);) {
    Flush();
    std::this_thread::sleep_for(nap);
    nap = std::min<microseconds>(2 * nap, milliseconds(2));
    Drain();
  }
}

absl::StatusOr<std::string> Link::AskForBytes(Request::Body body, Order order, Work::Kind kind) {
  const auto work = std::make_shared<Work>(kind);
  Send(std::move(body), order, work);
  if (!Await(work->done, true)) return absl::CancelledError("the wait was ended by Ctrl-C");
  KEEL_RETURN_IF_ERROR(work->done.Await());
  return std::move(work->answer);
}

void Link::Drain() {
  if (is_jammed_) Distrust(absl::DataLossError("its position is impossible")).IgnoreError();
  while (!is_lost() && reports_.HasBytes()) {
    std::unique_lock reading(read_mutex_);
    const absl::StatusOr<std::optional<std::string>> message = reports_.Read();
    if (message.ok() && !*message) return;
    const absl::StatusOr<Sequel> sequel = message.ok() ? Note(**message) : message.status();
    reading.unlock();
    sequel.ok() ? (*sequel)() : Distrust(sequel.status()).IgnoreError();
  }
}

void Link::Listen() {
  while (!is_lost()) {
    reports_.Sleep(milliseconds(250));
    const RingReader::Listener listener(reports_);
    Drain();
  }
}

absl::StatusOr<Link::Sequel> Link::Note(std::string_view message) {
  KEEL_ASSIGN(Report report, Decode<Report>(message));
  return std::visit([&](auto& body) { return Note(report.call, body); }, report.body);
}

std::shared_ptr<Link::Pending> Link::Find(Id call, bool takes) {
  const std::lock_guard lock(mutex_);
  const auto found = pending_.find(call);
  if (found == pending_.end()) return nullptr;
  return takes ? std::move(pending_.extract(found).mapped()) : found->second;
}

absl::StatusOr<Link::Sequel> Link::Note(Id call, Accepted& report) {
  std::shared_ptr<Pending> pending = Find(call, false);
  if (!pending || std::exchange(pending->is_accepted, true)) return UnknownCall();
  pending->work->consumed = std::move(report.consumed);
  return [pending = std::move(pending), status = report.status] {
    pending->work->accepted.Set(status);
  };
}

absl::StatusOr<Link::Sequel> Link::Note(Id call, Failing& report) {
  std::shared_ptr<Pending> pending = Find(call, false);
  if (!pending) return UnknownCall();
  return [pending = std::move(pending), status = report.status] {
    pending->work->of_a_device.Record(status);
  };
}

absl::StatusOr<Link::Sequel> Link::Note(Id call, Ended& report) {
  std::shared_ptr<Pending> pending = Find(call, true);
  if (!pending) return UnknownCall();
  pending->outcome = report.status;
  pending->work->answer = std::move(report.answer);
  return [pending = std::move(pending)] {
    const Baggage& baggage = pending->baggage;
    if (pending->outcome.ok() && baggage.deliver) baggage.deliver(baggage.block.get());
  };
}

absl::StatusOr<Link::Sequel> Link::Note(Id call, Question& question) {
  const auto launch_of = [](const auto& asked) -> Id {
    if constexpr (requires { asked.launch; }) return asked.launch;
    return 0;
  };
  const std::shared_ptr<Pending> launch = Find(std::visit(launch_of, question), false);
  const bool has_callbacks = launch && launch->baggage.callbacks;
  CallbackLoan loan(launch, has_callbacks ? &*launch->baggage.callbacks : nullptr);
  return [this, call, question = std::move(question), loan = std::move(loan)]() mutable {
    owner_.asked(call, std::move(question), std::move(loan));
  };
}

absl::StatusOr<Link::Sequel> Link::Note(Id /*call*/, Spoilt& report) {
  return [this, status = absl::AbortedError(report.cause)] { Lose(status); };
}

void Link::Lose(const absl::Status& why) {
  if (!loss_.Record(why)) return;
  owner_.lost(why);
  reports_.Interrupt();
  std::unique_lock lock(mutex_);
  auto failed = std::exchange(pending_, {});
  lock.unlock();
  for (auto& [call, pending] : failed) {
    const lifecycle::FirstFailure& own = pending->work->of_a_device;
    pending->outcome = own.failed() ? own.status() : why;
    pending.reset();
  }
}

absl::Status Link::Distrust(const absl::Status& flaw) {
  Lose(Error(absl::StatusCode::kAborted, "the plugin's process sent a damaged message (",
             flaw.message(), "), and has been ended"));
  return loss();
}

std::vector<std::shared_ptr<Work>> Link::Unfinished() {
  std::vector<std::shared_ptr<Work>> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [call, pending] : pending_) all.push_back(pending->work);
  return all;
}

}  // namespace keel::remote
