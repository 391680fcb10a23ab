// The one plugin that this library stands in front of, and the errors that pass between the two.
#pragma once

#include "abi/plugin.h"
#include "lifecycle/contain.h"

namespace keel::delegate {

// Once, as the C API's functions carry no word of whose they are.
void SetVendor(const abi::Plugin& plugin);
const abi::Plugin& Vendor();

// The framework sees the delegate's errors, and those that reach it past the delegate.
void ServeErrors(abi::Api& api);

// A C entry point. The function sees a struct that is long enough for the vendor.
template <auto function, typename Args>
PJRT_Error* Entry(Args* args) {
  return abi::MakeError(lifecycle::Contain([args] {
    if (args == nullptr) return InvalidArgument("the argument struct is null");
    abi::Padded<Args> whole = Vendor().Pad(args);
    absl::Status status = function(*whole);
    whole.CopyBack(args);
    return status;
  }));
}

// A slot that the vendor has left null stays so.
template <typename Args>
void Intercept(abi::Function<Args>& slot, std::type_identity_t<abi::Function<Args>> entry) {
  if (slot != nullptr) slot = entry;
}

}  // namespace keel::delegate
