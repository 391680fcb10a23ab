
#include "plugin/pjrt/api.h"

#include <array>

#include "abi/entry.h"
#include "plugin/pjrt/backend.h"

namespace keel::plugin {
namespace {

absl::Status PluginInitialize(PJRT_Plugin_Initialize_Args&) { return absl::OkStatus(); }

absl::Status PluginAttributes(PJRT_Plugin_Attributes_Args& args) {
  KEEL_ASSIGN(const auto attributes, TheBackend().Attributes());
  return abi::Expose(attributes, args.attributes, args.num_attributes);
}

void RefuseTheRest(abi::Api& api) {
#define KEEL_REFUSE(slot) \
  api.slot = [](auto*) { return abi::MakeError(Unimplemented("Keel does not implement " #slot)); }
  KEEL_REFUSE(PJRT_CopyToDeviceStream_Destroy);
  KEEL_REFUSE(PJRT_CopyToDeviceStream_AddChunk);
  KEEL_REFUSE(PJRT_CopyToDeviceStream_TotalBytes);
  KEEL_REFUSE(PJRT_CopyToDeviceStream_GranuleSize);
  KEEL_REFUSE(PJRT_CopyToDeviceStream_CurrentBytes);
  KEEL_REFUSE(PJRT_TopologyDescription_Create);
  KEEL_REFUSE(PJRT_TopologyDescription_Deserialize);
  KEEL_REFUSE(PJRT_Compile);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_Destroy);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_TransferData);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_RetrieveBuffer);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_Device);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_BufferCount);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_BufferSize);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_SetBufferError);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_AddMetadata);
  KEEL_REFUSE(PJRT_Client_CreateBuffersForAsyncHostToDevice);
  KEEL_REFUSE(PJRT_Client_DmaMap);
  KEEL_REFUSE(PJRT_Client_DmaUnmap);
  KEEL_REFUSE(PJRT_Client_CreateAliasBuffer);
  KEEL_REFUSE(PJRT_Client_FulfillAliasBuffer);
  KEEL_REFUSE(PJRT_Client_CreateErrorBuffer);
  KEEL_REFUSE(PJRT_AsyncHostToDeviceTransferManager_TransferLiteral);
  KEEL_REFUSE(PJRT_Buffer_CopyRawToHostFuture);
  KEEL_REFUSE(PJRT_Device_PoisonExecution);
  KEEL_REFUSE(PJRT_Device_CreateAsyncTrackingEvent);
  KEEL_REFUSE(PJRT_AsyncTrackingEvent_Destroy);
  KEEL_REFUSE(PJRT_Buffer_DonateWithControlDependency);
  KEEL_REFUSE(PJRT_Client_Load);
  KEEL_REFUSE(PJRT_Buffer_Bitcast);
  KEEL_REFUSE(PJRT_TopologyDescription_MakeCanonicalShapeForMemorySpace);
  KEEL_REFUSE(PJRT_TopologyDescription_GetMemorySpaceKindIds);
#undef KEEL_REFUSE
}

}  // namespace

abi::Api MakeTable() {
  abi::Api api = {};
  api.struct_size = sizeof(api);
  // Clients decide by this version which slots they may call, so it must be the table's own.
  api.pjrt_api_version = {PJRT_Api_Version_STRUCT_SIZE, nullptr, PJRT_API_MAJOR,
                          abi::kMinorVersion};
  abi::ServeOwnErrors(api);
  api.PJRT_Plugin_Initialize = abi::Entry<PluginInitialize>;
  api.PJRT_Plugin_Attributes = abi::Entry<PluginAttributes>;
  for (const auto serve :
       {ServeBuffers, ServeClients, ServeDevices, ServeEvents, ServeExecutables, ServeFfi,
        ServeLayouts, ServeLoadedExecutables, ServeProfiler, ServeTopologies, ServeTransfers}) {
    serve(api);
  }
  RefuseTheRest(api);
  return api;
}

}  // namespace keel::plugin
