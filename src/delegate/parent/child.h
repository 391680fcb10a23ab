// One process that runs the vendor's plugin, with its link and the thread that listens to it. Safe
// on any thread.
#pragma once

#include <functional>
#include <thread>

#include "base/os/subprocess.h"
#include "base/settings.h"
#include "delegate/parent/link.h"

namespace keel::remote {

// Without what would make a Keel in the child act as the delegate has done already.
NamedTexts EnvironmentForChild();

class Child {
 public:
  using Asked = std::function<void(const std::shared_ptr<Link>&, Id call, Question, CallbackLoan)>;

  static absl::StatusOr<std::shared_ptr<Child>> Start(const Command& command, Asked asked);
  Child(std::shared_ptr<Subprocess> process, std::shared_ptr<Link> link);
  // Only once HasEnded.
  ~Child() { listener_.join(); }

  const std::shared_ptr<Link>& link() const { return link_; }

  // Notices the end of the process, and ends it at a deadline. One thread calls it often.
  void Watch(const Settings& settings);
  // Has the vendor's client destroyed, and kills the process if that takes too long.
  void Quit(std::chrono::nanoseconds patience);

  // The process is gone, and so its devices are free.
  bool AwaitExit(std::chrono::nanoseconds patience);
  bool HasEnded() { return !is_listening_ && process_->Fate(); }

 private:
  absl::Status CheckDeadlines(const Settings& settings);

  const std::shared_ptr<Subprocess> process_;
  const std::shared_ptr<Link> link_;
  std::atomic<bool> is_quitting_ = false;
  std::atomic<bool> is_listening_ = true;
  std::thread listener_;

  // Watch's own.
  struct Since {
    // How long the same work has been seen.
    Clock::duration Of(const std::shared_ptr<Work>& work);

    std::shared_ptr<Work> seen;
    Clock::time_point time;
  };
  Since oldest_launch_;
  Since oldest_errand_;
  Since failing_launch_;
  Clock::time_point last_trim_ = Clock::now();
};

}  // namespace keel::remote
