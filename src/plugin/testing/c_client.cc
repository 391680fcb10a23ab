#include "plugin/testing/c_client.h"

#include <array>
#include <cstring>
#include <fstream>
#include <iterator>
#include <protozero/pbf_writer.hpp>

#include "proto/xla.h"
#include "xla/ffi/api/c_api.h"

namespace keel::test {
namespace {

std::atomic<int> notes = 0;

// Copies its operand.
XLA_FFI_Error* Note(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start != nullptr) {
    XLA_FFI_Metadata& metadata =
        *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame->extension_start)->metadata;
    metadata.api_version.major_version = XLA_FFI_API_MAJOR;
    metadata.api_version.minor_version = XLA_FFI_API_MINOR;
    return nullptr;
  }
  ++notes;
  std::memmove(static_cast<XLA_FFI_Buffer*>(frame->rets.rets[0])->data,
               static_cast<XLA_FFI_Buffer*>(frame->args.args[0])->data, 4 * sizeof(uint32_t));
  return nullptr;
}

PJRT_NamedValue Option(const char* name, int64_t value) {
  return {.struct_size = sizeof(PJRT_NamedValue),
          .name = name,
          .name_size = std::strlen(name),
          .type = PJRT_NamedValue_kInt64,
          .int64_value = value,
          .value_size = 1};
}

}  // namespace

std::string Consume(PJRT_Error* error) {
  if (error == nullptr) return "";
  PJRT_Error_Message_Args message{.struct_size = sizeof(message), .error = error};
  GetPjrtApi()->PJRT_Error_Message(&message);
  EXPECT_GT(message.message_size, 0);
  std::string text = std::to_string(PJRT(Error_GetCode, .error = error).code) + ": " +
                     std::string(message.message, message.message_size);
  PJRT_Error_Destroy_Args destroy{.struct_size = sizeof(destroy), .error = error};
  GetPjrtApi()->PJRT_Error_Destroy(&destroy);
  return text;
}

Client::Client(int devices, int threads) {
  const std::array<void*, 4> stages = {nullptr, nullptr, nullptr, reinterpret_cast<void*>(Note)};
  EXPECT_TRUE(KeelRegisterHandler("note", stages.data(), kKeelMayBlock));
  const std::array options = {Option("num_devices", devices), Option("num_threads", threads)};
  handle_ = PJRT(Client_Create, .create_options = options.data(), .num_options = 2).client;
  const auto listed = PJRT(Client_Devices, .client = handle_);
  devices_.assign(listed.devices, listed.devices + listed.num_devices);
}

Result<Buffer> Client::Put(int device, const Values& values) const {
  const int64_t size = std::ssize(values);
  PJRT_Client_BufferFromHostBuffer_Args args{.client = handle_,
                                             .data = values.data(),
                                             .type = PJRT_Buffer_Type_U32,
                                             .dims = &size,
                                             .num_dims = 1,
                                             .device = devices_[device]};
  std::string error = Call(GetPjrtApi()->PJRT_Client_BufferFromHostBuffer, args);
  if (error.empty()) error = Await(Own(args.done_with_host_buffer));
  return {error, Own(args.buffer)};
}

Buffers Client::PutOnAll(uint32_t value) const {
  Buffers buffers;
  for (int device = 0; device < devices(); ++device) {
    const Result<Buffer> put = Put(device, Values(4, value));
    if (!put.error.empty()) return {};
    buffers.push_back(put.value);
  }
  return buffers;
}

Result<Executable> Client::Compile(const std::string& name) const {
  std::ifstream file(KEEL_TEST_PROGRAMS "/" + name + "_" + std::to_string(devices()));
  return CompileBytes({std::istreambuf_iterator<char>(file), {}});
}

Result<Executable> Client::CompileBytes(std::string code, const std::string& format) const {
  std::string options;
  {
    protozero::pbf_writer outer(options);
    protozero::pbf_writer build(outer, proto::compile_options::kBuild);
    build.add_int64(proto::build_options::kReplicas, devices());
    build.add_int64(proto::build_options::kPartitions, 1);
  }
  const PJRT_Program program{sizeof(program), nullptr,       code.data(),
                             code.size(),     format.data(), format.size()};
  PJRT_Client_Compile_Args args{.client = handle_,
                                .program = &program,
                                .compile_options = options.data(),
                                .compile_options_size = options.size()};
  const std::string error = Call(GetPjrtApi()->PJRT_Client_Compile, args);
  return {error, Own(args.executable)};
}

int64_t Client::BytesInUse() const {
  int64_t bytes = 0;
  for (PJRT_Device* on : devices_) bytes += PJRT(Device_MemoryStats, .device = on).bytes_in_use;
  return bytes;
}

Buffer Own(PJRT_Buffer* buffer) {
  return {buffer, [](PJRT_Buffer* it) { PJRT(Buffer_Destroy, .buffer = it); }};
}

Event Own(PJRT_Event* event) {
  return {event, [](PJRT_Event* it) { PJRT(Event_Destroy, .event = it); }};
}

Executable Own(PJRT_LoadedExecutable* executable) {
  return {executable,
          [](PJRT_LoadedExecutable* it) { PJRT(LoadedExecutable_Destroy, .executable = it); }};
}

Launch Execute(const Executable& executable, const Buffers& arguments, PJRT_ExecuteOptions options,
               PJRT_Device* only_device) {
  const size_t count = arguments.size();
  std::vector<PJRT_Buffer*> inputs(count);
  std::vector<PJRT_Buffer*> outputs(count);
  std::vector<PJRT_Buffer**> input_lists(count);
  std::vector<PJRT_Buffer**> output_lists(count);
  std::vector<PJRT_Event*> events(count);
  for (size_t i = 0; i < count; ++i) {
    inputs[i] = arguments[i].get();
    input_lists[i] = &inputs[i];
    output_lists[i] = &outputs[i];
  }
  if (options.struct_size == 0) options.struct_size = sizeof(options);
  PJRT_LoadedExecutable_Execute_Args args{.executable = executable.get(),
                                          .options = &options,
                                          .argument_lists = input_lists.data(),
                                          .num_devices = count,
                                          .num_args = 1,
                                          .output_lists = output_lists.data(),
                                          .device_complete_events = events.data(),
                                          .execute_device = only_device};
  Launch launch{Call(GetPjrtApi()->PJRT_LoadedExecutable_Execute, args)};
  for (size_t i = 0; i < count && launch.refusal.empty(); ++i) {
    launch.outputs.push_back(Own(outputs[i]));
    launch.events.push_back(Own(events[i]));
  }
  return launch;
}

std::string Launch::Await() const {
  if (!refusal.empty()) return refusal;
  std::string error = test::Await(events[0]);
  for (const Event& event : events) EXPECT_EQ(test::Await(event), error);
  for (const Buffer& output : outputs) EXPECT_EQ(Read(output).error, error);
  return error;
}

std::string Await(const Event& event) {
  PJRT_Event_Await_Args args{.event = event.get()};
  return Call(GetPjrtApi()->PJRT_Event_Await, args);
}

Result<Values> Read(const Buffer& buffer) {
  const size_t bytes = PJRT(Buffer_ToHostBuffer, .src = buffer.get()).dst_size;
  Values values(bytes / sizeof(uint32_t));
  PJRT_Buffer_ToHostBuffer_Args args{.src = buffer.get(), .dst = values.data(), .dst_size = bytes};
  std::string error = Call(GetPjrtApi()->PJRT_Buffer_ToHostBuffer, args);
  if (error.empty()) error = Await(Own(args.event));
  return {error, error.empty() ? values : Values()};
}

bool IsDeleted(const Buffer& buffer) {
  return PJRT(Buffer_IsDeleted, .buffer = buffer.get()).is_deleted;
}

void CountFirings(const Event& event, std::atomic<int>& count) {
  const auto add_one = [](PJRT_Error* error, void* counter) {
    Consume(error);
    ++*static_cast<std::atomic<int>*>(counter);
  };
  PJRT(Event_OnReady, .event = event.get(), .callback = add_one, .user_arg = &count);
}

int Notes() { return notes; }

}  // namespace keel::test
