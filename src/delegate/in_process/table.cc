#include "delegate/in_process/table.h"

#include "delegate/in_process/calls.h"
#include "delegate/in_process/events.h"
#include "delegate/in_process/getters.h"
#include "delegate/in_process/host_calls.h"
#include "delegate/in_process/passage.h"
#include "delegate/in_process/vendor.h"

namespace keel::delegate {

const PJRT_Api& WrapInProcess(const abi::Plugin& vendor) {
  SetVendor(vendor);
  abi::Api& api = TableWithPassages();
  ServeCalls(api);
  ServeErrors(api);
  ServeEvents(api);
  ServeGetters(api);
  ServeSessions(api);
  ServeContexts(api, ExtensionToServe<abi::FfiExtension>(api));
  if (auto* layouts = ExtensionToServe<abi::LayoutsExtension>(api)) ServeGetters(*layouts);
  return api;
}

}  // namespace keel::delegate
