#include "delegate/child/reporter.h"

#include <future>

namespace keel::remote {

void Reporter::Send(const Report& report) {
  if (writer_.Write(Encode(report))) writer_.Wake();
}

void Reporter::WatchCards() {
  cards_ = new CardWatch([this](const absl::Status& fault) {
    Send({.body = Spoilt{std::string(fault.message())}});
    Close();
  });
}

void Reporter::LookForCause(const absl::Status& outcome) {
  if (CardWatch* cards = cards_; cards != nullptr && !outcome.ok()) cards->LookNow();
}

void Reporter::Ask(Question question, Then then) {
  std::unique_lock lock(mutex_);
  const Id call = ++last_question_;
  waiting_[call] = std::move(then);
  lock.unlock();
  is_closed_ ? Close() : Send({call, std::move(question)});
}

absl::StatusOr<std::string> Reporter::Ask(Question question) {
  const auto reply = std::make_shared<std::promise<absl::StatusOr<std::string>>>();
  auto coming = reply->get_future();
  Ask(std::move(question),
      [reply](absl::StatusOr<std::string> answer) { reply->set_value(std::move(answer)); });
  return coming.get();
}

void Reporter::Deliver(Id call, Reply reply) {
  std::unique_lock lock(mutex_);
  const auto asker = waiting_.extract(call);
  lock.unlock();
  if (!asker) return;
  reply.status.ok() ? asker.mapped()(std::move(reply.answer)) : asker.mapped()(reply.status);
}

void Reporter::Close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  const auto askers = std::exchange(waiting_, {});
  lock.unlock();
  for (const auto& [call, then] : askers) then(absl::CancelledError("the program has ended"));
}

}  // namespace keel::remote
