// A small client of the C API, for tests. It knows nothing else of Keel. Each handle is a shared
// pointer that calls Destroy, and none keeps another alive.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "plugin/control/api.h"

namespace keel::test {

using ::testing::AllOf;
using ::testing::HasSubstr;

using Values = std::vector<uint32_t>;
using Buffer = std::shared_ptr<PJRT_Buffer>;
using Buffers = std::vector<Buffer>;
using Event = std::shared_ptr<PJRT_Event>;
using Executable = std::shared_ptr<PJRT_LoadedExecutable>;

// Frees the error. Gives "" for none, or else "<code>: <message>".
std::string Consume(PJRT_Error* error);

template <typename Args>
std::string Call(PJRT_Error* (*function)(Args*), Args& args) {
  if (args.struct_size == 0) args.struct_size = sizeof(args);
  return Consume(function(&args));
}

template <typename Args>
Args Succeed(PJRT_Error* (*function)(Args*), Args args) {
  EXPECT_EQ(Call(function, args), "");
  return args;
}

// Makes a call that must succeed, from its input fields, and gives its struct.
#define PJRT(name, ...) \
  ::keel::test::Succeed(GetPjrtApi()->PJRT_##name, PJRT_##name##_Args{__VA_ARGS__})

template <typename T>
struct Result {
  std::string error;
  T value;
};

struct Launch {
  std::string refusal;
  Buffers outputs;
  std::vector<Event> events;

  // The refusal, or the error that every device's event and every output have.
  std::string Await() const;
};

class Client {
 public:
  Client(int devices, int threads);
  ~Client() { Destroy(); }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  void Destroy() const { PJRT(Client_Destroy, .client = handle_); }
  PJRT_Client* handle() const { return handle_; }
  PJRT_Device* device(int id) const { return devices_[id]; }
  int devices() const { return static_cast<int>(devices_.size()); }

  Result<Buffer> Put(int device, const Values& values) const;
  // Four times `value` on each device. Empty if refused.
  Buffers PutOnAll(uint32_t value) const;
  // One of programs.py, for all devices.
  Result<Executable> Compile(const std::string& name) const;
  Result<Executable> CompileBytes(std::string code, const std::string& format = "mlir") const;
  int64_t BytesInUse() const;

  // What "step" and "noted_step" make of `value`.
  uint32_t Stepped(uint32_t value) const { return ((value * devices()) + 1) * devices(); }

 private:
  PJRT_Client* handle_ = nullptr;
  std::vector<PJRT_Device*> devices_;
};

Buffer Own(PJRT_Buffer* buffer);
Event Own(PJRT_Event* event);
Executable Own(PJRT_LoadedExecutable* executable);

Launch Execute(const Executable& executable, const Buffers& arguments,
               PJRT_ExecuteOptions options = {}, PJRT_Device* only_device = nullptr);
std::string Await(const Event& event);
Result<Values> Read(const Buffer& buffer);
bool IsDeleted(const Buffer& buffer);

// Adds one to `count` each time that the event's callback is called.
void CountFirings(const Event& event, std::atomic<int>& count);
// How often any device has made the host call in "noted_step".
int Notes();

}  // namespace keel::test
