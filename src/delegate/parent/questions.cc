#include "delegate/parent/questions.h"

#include "base/overloaded.h"
#include "delegate/parent/callbacks.h"
#include "delegate/parent/partitioners.h"
#include "lifecycle/contain.h"

namespace keel::remote {
namespace {

absl::StatusOr<std::string> NothingOr(const absl::Status& status) {
  KEEL_RETURN_IF_ERROR(status);
  return std::string();
}

absl::Status NoStore() { return FailedPrecondition("a job of one process has no key-value store"); }

}  // namespace

void Questions::Take(const std::shared_ptr<Link>& link, Id call, Question question,
                     CallbackLoan loan) {
  const Replier reply = std::bind_front(&Link::Answer, link, call);
  ++in_hand_;
  const absl::Status started =
      threads_.Run([this, reply, question = std::move(question), loan = std::move(loan)]() mutable {
        const absl::Status thrown = lifecycle::Contain([&] {
          Answer(question, std::move(loan), reply);
          return absl::OkStatus();
        });
        if (!thrown.ok()) reply(thrown);
        --in_hand_;
      });
  if (started.ok()) return;
  reply(started);
  --in_hand_;
}

void Questions::Answer(Question& question, CallbackLoan loan, const Replier& reply) const {
  std::visit(
      Overloaded{[&](CallBack& call) { reply(RunCallback(std::move(call), std::move(loan))); },
                 [&](HostSend& send) { reply(NothingOr(RunSend(send, loan))); },
                 [&](HostReceive& receive) { RunReceive(receive, loan, reply); },
                 [&](AskPartitioner& asked) {
                   const absl::StatusOr<Partitioning> answer = RunPartitioner(asked);
                   answer.ok() ? reply(Encode(*answer)) : reply(answer.status());
                 },
                 [&](auto& about_store) { reply(store_ ? Consult(about_store) : NoStore()); }},
      question);
}

absl::StatusOr<std::string> Questions::Consult(const StorePut& put) const {
  return NothingOr(store_->put(put.key, put.value));
}

absl::StatusOr<std::string> Questions::Consult(const StoreGet& get) const {
  if (!get.milliseconds) return store_->get(get.key, std::nullopt);
  return store_->get(get.key, std::chrono::milliseconds(*get.milliseconds));
}

}  // namespace keel::remote
