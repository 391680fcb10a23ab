// The binary interface of XLA's FFI, version 0.6, as far as a runtime needs it.
//
// jaxlib's header renames its types from release to release and keeps their layout, so the build
// does without it. custom_call_test.cc holds these declarations against the installed one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace keel::ffi {

inline constexpr int kMajorVersion = 0;
inline constexpr int kMinorVersion = 6;

// NOLINTBEGIN(performance-enum-size): they are C enums in the interface.
enum class Stage : uint32_t { kInstantiate, kPrepare, kInitialize, kExecute };
enum class OperandKind : uint32_t { kBuffer = 1 };
enum class AttributeKind : uint32_t { kArray = 1, kDictionary, kScalar, kString };
enum class DataType : uint32_t {};  // XLA's number for an element type.
// NOLINTEND(performance-enum-size)

// Keel's own, which handlers see only as pointers.
struct Failure;
struct Future;
struct Context;

// Most structs start with their size, up to the last field that their writer knows.
struct Header {
  size_t size = 0;
  void* extensions = nullptr;
};

struct Text {
  const char* data;
  size_t size;
};
struct Scalar {
  DataType type;
  void* value;
};
struct Array {
  DataType type;
  size_t size;
  void* data;
};
struct Dictionary {
  Header header = {sizeof(Dictionary)};
  int64_t size = 0;
  AttributeKind* kinds = nullptr;
  Text** names = nullptr;
  void** values = nullptr;
};

struct Tensor {
  Header header = {sizeof(Tensor)};
  DataType type{};
  void* data = nullptr;
  int64_t rank = 0;
  const int64_t* dims = nullptr;
};
struct Operands {
  Header header = {sizeof(Operands)};
  int64_t size = 0;
  OperandKind* kinds = nullptr;
  void** values = nullptr;
};

struct Version {
  Header header = {sizeof(Version)};
  int major = 0;
  int minor = 0;
};

// A call with this extension only asks the handler about itself.
struct MetadataRequest {
  struct Metadata {
    size_t size = sizeof(Metadata);
    Version version;
    uint32_t traits = 0;
    int64_t state_type_id = 0;
  };

  size_t size = sizeof(MetadataRequest);
  uint32_t kind = 1;
  void* next = nullptr;
  Metadata* metadata = nullptr;
};

struct Table;

struct CallFrame {
  Header header;
  const Table* table = nullptr;
  Context* context = nullptr;
  Stage stage = Stage::kInstantiate;
  Operands arguments;
  Operands results;
  Dictionary attributes;
  Future* future = nullptr;  // Set by the handler.
};
// Handlers refuse any other size, though they do write the field that follows.
inline constexpr size_t kCallFrameSize = offsetof(CallFrame, future);

// The arguments of the table's entries. Where `kSize` is given, writers declare less than they
// pass.

struct CreateFailureArgs {
  Header header;
  const char* message;
  uint32_t code;  // Abseil's.
};
struct DescribeFailureArgs {
  Header header;
  Failure* failure;
  const char* message;
  uint32_t code;  // Not in older versions.
};
struct DestroyFailureArgs {
  Header header;
  Failure* failure;
};
struct RegisterHandlerArgs {
  Header header;
  Text name;
  Text platform;
  std::array<void*, 4> stages;
};
struct RegisterTypeArgs {
  struct Info {
    Header header;
    void (*deleter)(void*);
  };
  static constexpr size_t kSize = sizeof(Header) + sizeof(Text) + sizeof(int64_t*);

  Header header;
  Text name;
  int64_t* type_id;
  const Info* info;
};
// For the entries that give one value.
template <typename T>
struct GetArgs {
  Header header;
  Context* context;
  T value;
};
struct Coordinates {
  int32_t replica, partition, replicas, partitions;
};
struct UserDataArgs {
  Header header;
  Context* context;
  int64_t* type_id;
  void* data;
};
struct StateArgs {
  Header header;
  Context* context;
  Stage stage;
  int64_t* type_id;
  void* state;
};
struct AllocateArgs {
  Header header;
  Context* context;
  size_t size;
  size_t alignment;
  void* data;
};
struct FreeArgs {
  Header header;
  Context* context;
  size_t size;
  void* data;
};
struct ScheduleArgs {
  Header header;
  Context* context;
  void (*task)(void*);
  void* data;
};
struct FutureArgs {
  static constexpr size_t kSize = sizeof(Header);

  Header header;
  Future* future;
};
struct FailFutureArgs {
  Header header;
  Future* future;
  Failure* failure;
};
struct FindExtensionArgs {
  Header header;
  Context* context;
  int64_t type;
  const void* extension;
};

struct Table {
  template <typename Args>
  using Entry = Failure* (*)(Args*);

  Header header;
  Version version;
  const void* internal_table;
  Entry<CreateFailureArgs> create_failure;
  void (*describe_failure)(DescribeFailureArgs*);
  void (*destroy_failure)(DestroyFailureArgs*);
  Entry<RegisterHandlerArgs> register_handler;
  Entry<GetArgs<void*>> get_stream;
  Entry<RegisterTypeArgs> register_type;
  Entry<UserDataArgs> get_user_data;
  Entry<StateArgs> set_state;
  Entry<StateArgs> get_state;
  Entry<AllocateArgs> allocate;
  Entry<FreeArgs> free;
  Entry<ScheduleArgs> schedule;
  Entry<GetArgs<int64_t*>> count_threads;
  Entry<FutureArgs> create_future;
  Entry<FutureArgs> resolve_future;
  Entry<FailFutureArgs> fail_future;
  Entry<GetArgs<int64_t>> get_run_id;
  Entry<GetArgs<int32_t>> get_device_ordinal;
  Entry<FindExtensionArgs> find_extension;
  Entry<GetArgs<const Dictionary*>> get_custom_options;
  Entry<GetArgs<Coordinates>> get_coordinates;
  // Handlers of later versions call their new entries without looking at the table's size.
  std::array<Entry<void>, 128> later;
};

}  // namespace keel::ffi
