#include "delegate/child/card_watch.h"

#include <algorithm>
#include <cstdio>

#include "base/status.h"
#include "delegate/cuda_driver.h"

namespace keel::remote {
namespace {

using delegate::CudaDriver;

// After a fault the driver drops a stream's callbacks, so the work may never end by itself.
constexpr std::chrono::milliseconds kLookEvery{100};
constexpr std::chrono::seconds kLongestLook{1};

// The CUresults of which cuda.h says that the context or the process must be ended.
constexpr int kLastingErrors[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};

}  // namespace

CardWatch::CardWatch(std::function<void(absl::Status)> on_fault) : on_fault_(std::move(on_fault)) {
  if (cards_.empty()) return;
  alarm_.Start([this] { return Look(); });
  alarm_.RingBy(Clock::now());
}

std::vector<CardWatch::Card> CardWatch::CardsInUse() {
  const CudaDriver* driver = CudaDriver::Find();
  int count = 0;
  if (driver == nullptr || driver->count_cards(&count) != CudaDriver::kSuccess) return {};
  std::vector<Card> cards;
  for (int number = 0; number < count; ++number) {
    unsigned flags = 0;
    int is_active = 0;
    void* context = nullptr;
    if (driver->get_primary_state(number, &flags, &is_active) == CudaDriver::kSuccess &&
        is_active != 0 && driver->retain_primary(&context, number) == CudaDriver::kSuccess) {
      cards.push_back({number, context});
    }
  }
  return cards;
}

absl::Status CardWatch::FaultOf(const Card& card) {
  const CudaDriver& driver = *CudaDriver::Found();
  driver.set_context(card.context);
  // This question neither waits for work nor disturbs the capture of a graph.
  int capture = 0;
  const int error = driver.is_capturing(nullptr, &capture);
  if (std::ranges::count(kLastingErrors, error) == 0) return absl::OkStatus();
  // The driver prints a failed assertion only when it is waited for.
  driver.synchronize(nullptr);
  std::fflush(nullptr);
  const char* name = "";
  const char* text = "";
  driver.get_error_name(error, &name);
  driver.get_error_text(error, &text);
  return Error(absl::StatusCode::kAborted, "card ", card.number, " has reported ", name, " (", text,
               "). CUDA cannot go on after that, so the plugin's process has been ended.");
}

Clock::time_point CardWatch::Look() {
  std::unique_lock lock(mutex_);
  ++looks_begun_;
  lock.unlock();
  for (size_t i = 0; i < cards_.size() && !has_announced_; ++i) {
    absl::Status fault = FaultOf(cards_[i]);
    has_announced_ = !fault.ok();
    if (has_announced_) on_fault_(std::move(fault));
  }
  lock.lock();
  ++looks_ended_;
  look_ended_.notify_all();
  return Clock::now() + kLookEvery;
}

void CardWatch::LookNow() {
  if (cards_.empty()) return;
  std::unique_lock lock(mutex_);
  const int64_t wanted = looks_begun_ + 1;
  alarm_.RingBy(Clock::now());
  look_ended_.wait_for(lock, kLongestLook, [&] { return looks_ended_ >= wanted; });
}

}  // namespace keel::remote
