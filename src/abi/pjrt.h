// The PJRT C API, version 0.115. The packaged header ends at 0.81; what came later is declared here
// as far as Keel reads it, and layout_check.cc holds that against a header of the whole.
#pragma once

#include <cstddef>
#include <cstdint>

#include "pjrt_c_api.h"

namespace keel::abi {

inline constexpr int kMinorVersion = 115;

using PayloadVisitor = void (*)(const char* key, size_t key_size, const char* value,
                                size_t value_size, void* user_arg);

// What an error starts with a pointer to.
struct ErrorFunctions {
  size_t struct_size;
  size_t instance_size;
  PJRT_Extension_Base* extension_start;
  void (*destroy)(PJRT_Error*);
  void (*message)(const PJRT_Error*, const char** data, size_t* size);
  PJRT_Error_Code (*get_code)(const PJRT_Error*);
  void (*for_each_payload)(const PJRT_Error*, PayloadVisitor, void* user_arg);
};

// What a memory starts with a pointer to.
struct MemoryFunctions {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  size_t instance_struct_size;
  void* (*get_user_data)(PJRT_Memory*, const void* key);
  void (*set_user_data)(PJRT_Memory*, const void* key, void* data, void (*destroy)(void*));
};

struct LogicalId {
  int replica;
  int partition;
};

// Structs that have grown.
struct ExecuteOptions : PJRT_ExecuteOptions {
  void* multi_slice_config;
  bool use_major_to_minor_data_layout_for_callbacks;
  void* hlo_output_callbacks;
  size_t num_hlo_output_callbacks;
};

struct MemoryStatsArgs : PJRT_Device_MemoryStats_Args {
  int64_t peak_allocated_bytes;
  bool peak_allocated_bytes_is_set;
};

struct CompiledMemoryStatsArgs : PJRT_Executable_GetCompiledMemoryStats_Args {
  int64_t total_size_in_bytes;
  int64_t total_allocation_bytes;
  int64_t indefinite_allocations;
  int64_t peak_unpadded_heap_bytes;
};

}  // namespace keel::abi

#define KEEL_PJRT_ARGS(name, ...)         \
  struct PJRT_##name##_Args {             \
    size_t struct_size;                   \
    PJRT_Extension_Base* extension_start; \
    __VA_ARGS__;                          \
  }

// clang-format off
KEEL_PJRT_ARGS(Executable_GetCompileOptions,
  PJRT_Executable* executable;
  const char* serialized_bytes; size_t serialized_bytes_size;
  void* serialized_compile_options; void (*serialized_compile_options_deleter)(void*));
KEEL_PJRT_ARGS(Event_Create, PJRT_Event* event);
KEEL_PJRT_ARGS(Event_Set,
  PJRT_Event* event;
  PJRT_Error_Code error_code; const char* error_message; size_t error_message_size);
KEEL_PJRT_ARGS(Device_GetAttributes,
  PJRT_Device* device;
  const PJRT_NamedValue* attributes; size_t num_attributes;
  void* device_attributes; void (*attributes_deleter)(void*));
KEEL_PJRT_ARGS(Client_Load,
  PJRT_Client* client;
  PJRT_Executable* executable;
  const char* compile_options; size_t compile_options_size;
  PJRT_LoadedExecutable* loaded_executable);
KEEL_PJRT_ARGS(LoadedExecutable_AddressableDeviceLogicalIds,
  PJRT_LoadedExecutable* executable;
  keel::abi::LogicalId* addressable_device_logical_ids; size_t num_addressable_device_logical_ids);
KEEL_PJRT_ARGS(Error_ForEachPayload,
  const PJRT_Error* error; keel::abi::PayloadVisitor visitor; void* user_arg);
KEEL_PJRT_ARGS(TopologyDescription_Fingerprint,
  const PJRT_TopologyDescription* topology; uint64_t fingerprint);
KEEL_PJRT_ARGS(Executable_ParameterMemoryKinds,
  PJRT_Executable* executable;
  size_t num_parameters; const char* const* memory_kinds; const size_t* memory_kind_sizes);
KEEL_PJRT_ARGS(Device_ClearMemoryStats, PJRT_Device* device);

// The slots after those of 0.81, in order. Keel does not look into the struct of an UNREAD one.
#define KEEL_LATER_SLOTS(READ, UNREAD)                          \
  UNREAD(Client_CreateErrorBuffer)                              \
  UNREAD(AsyncHostToDeviceTransferManager_TransferLiteral)      \
  UNREAD(Buffer_CopyRawToHostFuture)                            \
  UNREAD(Device_PoisonExecution)                                \
  UNREAD(Device_CreateAsyncTrackingEvent)                       \
  UNREAD(AsyncTrackingEvent_Destroy)                            \
  READ(Executable_GetCompileOptions)                            \
  UNREAD(Buffer_DonateWithControlDependency)                    \
  READ(Event_Create)                                            \
  READ(Event_Set)                                               \
  READ(Device_GetAttributes)                                    \
  READ(Client_Load)                                             \
  READ(LoadedExecutable_AddressableDeviceLogicalIds)            \
  UNREAD(Buffer_Bitcast)                                        \
  READ(Error_ForEachPayload)                                    \
  READ(TopologyDescription_Fingerprint)                         \
  READ(Executable_ParameterMemoryKinds)                         \
  READ(Device_ClearMemoryStats)                                 \
  UNREAD(TopologyDescription_MakeCanonicalShapeForMemorySpace)  \
  UNREAD(TopologyDescription_GetMemorySpaceKindIds)
// clang-format on

namespace keel::abi {

using UnreadFunction = PJRT_Error* (*)(void* args);

struct Api : PJRT_Api {
#define KEEL_READ(name) PJRT_Error* (*PJRT_##name)(PJRT_##name##_Args*);
#define KEEL_UNREAD(name) UnreadFunction PJRT_##name;
  KEEL_LATER_SLOTS(KEEL_READ, KEEL_UNREAD)
#undef KEEL_READ
#undef KEEL_UNREAD
};

}  // namespace keel::abi
