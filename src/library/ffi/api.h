// Keel's side of XLA's foreign function interface: the services that a handler can ask for.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "abi/ffi.h"
#include "absl/status/status.h"
#include "library/ffi/registry.h"
#include "runtime/plan/kernel.h"

namespace keel::ffi {

// What a stage of a handler leaves for the later ones.
struct State {
  int64_t type_id = 0;
  std::shared_ptr<void> object;
};

// Serves one call, or one instantiation. The handler may use it from any thread until it is done.
struct Context {
  const runtime::KernelCall* call = nullptr;  // Null while instantiating.
  bool state_may_be_null = false;

  std::mutex mutex;                                                // Guards the rest.
  std::array<State, static_cast<size_t>(Stage::kExecute)> states;  // By stage.
  std::map<void*, std::shared_ptr<void>> allocations;
  runtime::UserDataLoans::Loan user_data_loan;
};

// Runs a stage to its end, also if it answers with a future. Sets the frame's size and API table.
absl::Status Invoke(HandlerFunction function, CallFrame frame);

// Says that the handler on this thread will not look at the launch's user data again.
void ReturnUserData();

// Asks the function which version of the interface it was built for.
absl::Status CheckVersion(HandlerFunction function);

}  // namespace keel::ffi
