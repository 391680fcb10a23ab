// PJRT's extension by which a compiler asks the framework how to divide a custom call, version 1.
#pragma once

#include <string>
#include <string_view>

#include "abi/pjrt.h"

namespace keel::abi::partitioner {

// Shapes and shardings are serialized protos.
struct Text {
  static Text Of(std::string_view text) { return {text.data(), text.size()}; }
  std::string Copy() const { return {data, size}; }

  const char* data;
  size_t size;
};

struct Value {
  Text shape;
  bool has_sharding;
  Text sharding;
};

// The caller runs `clean_up(data)` when it is done with the outputs.
struct Header {
  int64_t version;
  void* data;
  void (*clean_up)(void* data);
  bool has_error;
  PJRT_Error_Code code;
  Text message;
};

struct PartitionArgs {
  Header header;
  size_t count;
  Value* operands;
  Value result;
  Text config;
  Text module;  // Out, like the rest.
  Text* operand_shardings;
  Text result_sharding;
};

struct InferArgs {
  Header header;
  size_t count;
  Value* operands;
  Text result_shape;
  Text config;
  bool has_result_sharding;  // Out, like the rest.
  Text result_sharding;
};

struct PropagateArgs {
  Header header;
  Text config;
  Text result_shape;
  Text result_sharding;  // In and out.
};

struct Callbacks {
  int64_t version;
  void* data;
  void (*destroy)(Callbacks*);
  void (*partition)(Callbacks*, PartitionArgs*);
  void (*infer)(Callbacks*, InferArgs*);
  void (*propagate)(Callbacks*, PropagateArgs*);
  bool may_replicate_effects;
};

struct RegisterArgs {
  size_t struct_size;
  Text name;
  Callbacks* callbacks;  // Not for a call that is divided by its batch dimensions.
};

struct Extension {
  static constexpr int kType = PJRT_Extension_Type_Custom_Partitioner;

  PJRT_Extension_Base base;
  PJRT_Error* (*register_custom)(RegisterArgs*);
  PJRT_Error* (*register_for_batches)(RegisterArgs*);
};

}  // namespace keel::abi::partitioner
