// Compiles only if Keel's declarations have the layouts of XLA's own headers, which
// KEEL_XLA_HEADERS names the folder of.
#include <cassert>
#include <cstddef>
#include <cstdint>

// First, or its `struct` tags would name those of the older header.
namespace xla {
#include "xla/pjrt/c/pjrt_c_api.h"
#include "xla/pjrt/c/pjrt_c_api_ffi_extension.h"
#include "xla/pjrt/c/pjrt_c_api_layouts_extension.h"
constexpr int kMinorVersion = PJRT_API_MINOR;
}  // namespace xla

#undef XLA_PJRT_C_PJRT_C_API_H_
#undef PJRT_API_MINOR
#include "abi/extensions.h"
#include "abi/layouts.h"

#define KEEL_AT(Ours, ours, Theirs, theirs)                              \
  static_assert(offsetof(Ours, ours) == offsetof(xla::Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(xla::Theirs::theirs))
#define KEEL_SAME(Ours, Theirs, field) KEEL_AT(Ours, field, Theirs, field)
#define KEEL_ARGS(name, field) KEEL_SAME(PJRT_##name##_Args, PJRT_##name##_Args, field)

namespace keel::abi {

static_assert(xla::kMinorVersion >= kMinorVersion);

#define KEEL_SLOT(name) KEEL_SAME(Api, PJRT_Api, PJRT_##name);
KEEL_LATER_SLOTS(KEEL_SLOT, KEEL_SLOT)

KEEL_SAME(ErrorFunctions, PJRT_Error_FunctionTable, instance_size);
KEEL_SAME(ErrorFunctions, PJRT_Error_FunctionTable, destroy);
KEEL_SAME(ErrorFunctions, PJRT_Error_FunctionTable, message);
KEEL_SAME(ErrorFunctions, PJRT_Error_FunctionTable, get_code);
KEEL_SAME(ErrorFunctions, PJRT_Error_FunctionTable, for_each_payload);
KEEL_SAME(MemoryFunctions, PJRT_Memory_FunctionTable, instance_struct_size);
KEEL_SAME(MemoryFunctions, PJRT_Memory_FunctionTable, get_user_data);
KEEL_SAME(MemoryFunctions, PJRT_Memory_FunctionTable, set_user_data);
KEEL_SAME(LogicalId, PJRT_LogicalDeviceIds, partition);
KEEL_SAME(ExecuteOptions, PJRT_ExecuteOptions, multi_slice_config);
KEEL_SAME(ExecuteOptions, PJRT_ExecuteOptions, num_hlo_output_callbacks);
KEEL_SAME(MemoryStatsArgs, PJRT_Device_MemoryStats_Args, peak_allocated_bytes);
KEEL_SAME(MemoryStatsArgs, PJRT_Device_MemoryStats_Args, peak_allocated_bytes_is_set);
KEEL_SAME(CompiledMemoryStatsArgs, PJRT_Executable_GetCompiledMemoryStats_Args,
          total_size_in_bytes);
KEEL_SAME(CompiledMemoryStatsArgs, PJRT_Executable_GetCompiledMemoryStats_Args,
          peak_unpadded_heap_bytes);
KEEL_SAME(FfiTypeRegisterArgs, PJRT_FFI_Type_Register_Args, type_id);
KEEL_SAME(FfiTypeRegisterArgs, PJRT_FFI_Type_Register_Args, type_info);
KEEL_SAME(FfiRegisterHandlerArgs, PJRT_FFI_Register_Handler_Args, handler);
KEEL_SAME(FfiRegisterHandlerArgs, PJRT_FFI_Register_Handler_Args, traits);
KEEL_SAME(FfiExtension, PJRT_FFI_Extension, user_data_add);
KEEL_SAME(FfiExtension, PJRT_FFI_Extension, register_handler);
KEEL_AT(ExecutableLayoutsArgs, layouts, PJRT_Layouts_PJRT_Executable_GetOutputLayouts_Args,
        layouts);
KEEL_AT(LayoutsExtension, of_outputs, PJRT_Layouts_Extension,
        PJRT_Layouts_PJRT_Executable_GetOutputLayouts);

KEEL_ARGS(Executable_GetCompileOptions, serialized_bytes_size);
KEEL_ARGS(Executable_GetCompileOptions, serialized_compile_options_deleter);
KEEL_ARGS(Event_Create, event);
KEEL_ARGS(Event_Set, error_code);
KEEL_ARGS(Event_Set, error_message_size);
KEEL_ARGS(Device_GetAttributes, num_attributes);
KEEL_ARGS(Device_GetAttributes, attributes_deleter);
KEEL_ARGS(Client_Load, loaded_executable);
KEEL_ARGS(LoadedExecutable_AddressableDeviceLogicalIds, num_addressable_device_logical_ids);
KEEL_ARGS(Error_ForEachPayload, visitor);
KEEL_ARGS(Error_ForEachPayload, user_arg);
KEEL_ARGS(TopologyDescription_Fingerprint, fingerprint);
KEEL_ARGS(Executable_ParameterMemoryKinds, num_parameters);
KEEL_ARGS(Executable_ParameterMemoryKinds, memory_kind_sizes);
KEEL_ARGS(Device_ClearMemoryStats, device);

}  // namespace keel::abi
