// Registers the parent's custom calls with the vendor, from their libraries. Safe on any thread.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "abi/plugin.h"
#include "delegate/child/reporter.h"

namespace keel::remote {

// Readies a library of handlers, after it has been loaded. May be null.
using PrepareLibrary = void (*)(const char* path);

class Handlers {
 public:
  Handlers(abi::Plugin vendor, bool is_gpu, PrepareLibrary prepare, Reporter& reporter)
      : vendor_(vendor), reporter_(reporter), is_gpu_(is_gpu), prepare_(prepare) {}

  // Returns the first failure, which matters only if the program then does not compile.
  absl::Status Register(const Load& load);

 private:
  absl::StatusOr<void*> AddressOf(const std::optional<Symbol>& symbol);
  absl::Status Register(const CustomType& type);
  absl::Status Register(const CustomCall& call);
  absl::Status Register(const Partitioner& partitioner);

  const abi::Plugin vendor_;
  Reporter& reporter_;
  const bool is_gpu_;
  const PrepareLibrary prepare_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, uintptr_t> libraries_;
  std::set<std::string> types_;
  std::set<std::string> calls_;
  std::set<std::string> partitioners_;
};

}  // namespace keel::remote
