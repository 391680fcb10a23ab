#include "delegate/in_process/vendor.h"

#include <atomic>

#include "absl/cleanup/cleanup.h"

namespace keel::delegate {
namespace {

std::atomic<const abi::Plugin*> chosen_vendor = nullptr;

// Runs `own` for the delegate's errors, and the vendor's function for the others.
template <auto own, auto kSlot, typename Args>
auto ByMaker(Args* args) {
  if (abi::IsOwnError(abi::Widened(args).error)) return own(args);
  auto whole = Vendor().Pad(args);
  const absl::Cleanup copy_back = [&] { whole.CopyBack(args); };
  return (Vendor().table().*kSlot)(whole.get());
}

PJRT_Error* ForEachPayload(PJRT_Error_ForEachPayload_Args* args) {
  const bool is_own = abi::IsOwnError(abi::Widened(args).error);
  if (is_own) return abi::Entry<abi::ErrorForEachPayload>(args);
  const auto function = Vendor().table().PJRT_Error_ForEachPayload;
  return function != nullptr ? function(args) : nullptr;
}

}  // namespace

void SetVendor(const abi::Plugin& plugin) { chosen_vendor = new abi::Plugin(plugin); }
const abi::Plugin& Vendor() { return *chosen_vendor.load(); }

void ServeErrors(abi::Api& api) {
  api.PJRT_Error_Destroy = ByMaker<abi::ErrorDestroy, &abi::Api::PJRT_Error_Destroy>;
  api.PJRT_Error_Message = ByMaker<abi::ErrorMessage, &abi::Api::PJRT_Error_Message>;
  api.PJRT_Error_GetCode = ByMaker<abi::Entry<abi::ErrorGetCode, PJRT_Error_GetCode_Args>,
                                   &abi::Api::PJRT_Error_GetCode>;
  api.PJRT_Error_ForEachPayload = ForEachPayload;
}

}  // namespace keel::delegate
