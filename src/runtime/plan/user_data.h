// What the framework attaches to a launch for its custom calls. It may free that data as soon as
// the launch's event fires.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/status.h"

namespace keel::runtime {

// By FFI type id.
using UserData = absl::InlinedVector<std::pair<int64_t, void*>, 1>;

// Counts the handlers that may be reading a launch's user data. Safe on any thread.
class UserDataLoans {
  struct Return {
    void operator()(UserDataLoans* loans) const { --loans->count_; }
  };

 public:
  using Loan = std::unique_ptr<UserDataLoans, Return>;

  absl::StatusOr<Loan> Borrow() {
    int count = count_.load();
    do {
      if (count == kClosed) return absl::CancelledError("the launch has been given up");
    } while (!count_.compare_exchange_weak(count, count + 1));
    return Loan(this);
  }

  // Returns whether there was no loan. Then there will be none.
  bool TryClose() {
    int none = 0;
    return count_.compare_exchange_strong(none, kClosed);
  }
  bool closed() const { return count_.load() == kClosed; }

 private:
  static constexpr int kClosed = -1;

  std::atomic<int> count_ = 0;
};

}  // namespace keel::runtime
