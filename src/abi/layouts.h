// PJRT's layouts extension, which the packaged header lacks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "abi/pjrt.h"

namespace keel::abi {

struct Layout;
struct SerializedLayout;

struct LayoutDestroyArgs {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  Layout* layout;
};

struct LayoutSerializeArgs {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  Layout* layout;
  const char* bytes;
  size_t size;
  SerializedLayout* owner;
  void (*deleter)(SerializedLayout*);
};

// Of a client or of a topology.
struct DefaultLayoutArgs {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  void* asked;
  PJRT_Buffer_Type type;
  const int64_t* dims;
  size_t num_dims;
  Layout* layout;
};

struct BufferLayoutArgs {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  PJRT_Buffer* buffer;
  Layout* layout;
};

// The layouts are the executable's own.
struct ExecutableLayoutsArgs {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  PJRT_Executable* executable;
  size_t count;
  Layout** layouts;
};

struct LayoutsExtension {
  static constexpr int kType = PJRT_Extension_Type_Layouts;

  PJRT_Extension_Base base;
  PJRT_Error* (*destroy)(LayoutDestroyArgs*);
  PJRT_Error* (*serialize)(LayoutSerializeArgs*);
  PJRT_Error* (*default_of_client)(DefaultLayoutArgs*);
  PJRT_Error* (*of_buffer)(BufferLayoutArgs*);
  PJRT_Error* (*default_of_topology)(DefaultLayoutArgs*);
  // Of an executable. Where these are null, clients read the layouts from its program.
  PJRT_Error* (*of_outputs)(ExecutableLayoutsArgs*);
  PJRT_Error* (*of_parameters)(ExecutableLayoutsArgs*);
};

}  // namespace keel::abi
