// PJRT's profiler extension, which the packaged header lacks. The layouts are those of version 1 of
// XLA's PLUGIN_Profiler API. Its clients leave `struct_size` unset.
#pragma once

#include <cstddef>
#include <cstdint>

#include "abi/pjrt.h"

namespace keel::abi {

struct Profiler;

// Errors have the argument structs of PJRT's own.
struct ProfilerCreateArgs {
  size_t struct_size;
  const char* options;
  size_t options_size;
  Profiler* profiler;  // Out.
};

// To destroy, start and stop.
struct ProfilerArgs {
  size_t struct_size;
  Profiler* profiler;
};

struct ProfilerCollectArgs {
  size_t struct_size;
  Profiler* profiler;
  uint8_t* buffer;     // If null, set to memory of the profiler's.
  size_t buffer_size;  // Out.
};

struct ProfilerApi {
  size_t struct_size;
  void* unused;
  void (*error_destroy)(PJRT_Error_Destroy_Args*);
  void (*error_message)(PJRT_Error_Message_Args*);
  PJRT_Error* (*error_get_code)(PJRT_Error_GetCode_Args*);
  PJRT_Error* (*create)(ProfilerCreateArgs*);
  PJRT_Error* (*destroy)(ProfilerArgs*);
  PJRT_Error* (*start)(ProfilerArgs*);
  PJRT_Error* (*stop)(ProfilerArgs*);
  PJRT_Error* (*collect)(ProfilerCollectArgs*);
  // Later versions stream their data through these.
  void* streaming[3];
};

struct ProfilerExtension {
  static constexpr int kType = PJRT_Extension_Type_Profiler;

  PJRT_Extension_Base base;
  const ProfilerApi* api;
  int64_t context_id;
};

}  // namespace keel::abi
