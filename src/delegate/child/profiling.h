// Runs the vendor's profiler, if it has one. Safe on any thread.
#pragma once

#include <mutex>

#include "abi/plugin.h"
#include "abi/profiler.h"

namespace keel::remote {

class Profiling {
 public:
  explicit Profiling(const abi::Plugin& vendor);

  absl::Status Start(const std::string& options);
  // Returns an XSpace.
  absl::StatusOr<std::string> Stop();

 private:
  template <typename Args>
  absl::Status Run(abi::Function<Args> function, Args& args) const;

  const abi::ProfilerApi* api_ = nullptr;
  std::mutex mutex_;  // Guards `running_`.
  abi::Profiler* running_ = nullptr;
};

}  // namespace keel::remote
