#include <dlfcn.h>
#include <gtest/gtest.h>

#include <thread>

#include "client/raw_client.h"
#include "delegate/testing/newer_api.h"
#include "delegate/testing/wrapped.h"

namespace keel::test {
namespace {

using client::RawClient;
using ::testing::ContainsRegex;
using ::testing::Not;

bool ShutDownAll() {
  return reinterpret_cast<bool (*)()>(
      dlsym(dlopen(KEEL_DELEGATE_PLUGIN, RTLD_LAZY), "KeelShutdown"))();
}

// What the vendor and Keel print meanwhile.
std::string LogOf(const std::string& faults, const std::function<void()>& action) {
  const Variable variable("TEST_VENDOR_FAULTS", "logs," + faults);
  ::testing::internal::CaptureStderr();
  action();
  return ::testing::internal::GetCapturedStderr();
}

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

TEST(Delegate, ChecksEveryDeviceBeforeTheVendorSeesAny) {
  const Client client(Wrapped());
  const Executable sum = client.Compile(programs::Sum(2, true), {2});
  const Buffer good = client.ToDevice(Filled(1), 0);
  const Executable twice = client.Compile(R"(
    func.func @main(%a: tensor<4xi32>, %b: tensor<4xi32> {tf.aliasing_output = 0 : i32}) -> tensor<4xi32> {
      return %a : tensor<4xi32>
    })");
  const auto spent = OnEach(client, {1, 2});
  sum.Run(spent);
  const std::string log = LogOf("", [&] {
    const auto with = [&](const Buffer& second) {
      return [&, second] { sum.Run({{good}, {second}}); };
    };
    EXPECT_THAT(with(client.ToDevice(Array::Of<int32_t>({1}, {1}), 1)),
                FailsWith("argument 0 of program on device 1 is i32[1] (4 bytes), but the "
                          "program was compiled for i32[4] (16 bytes)"));
    EXPECT_THAT(with(client.ToDevice(Array::Of<float>({4}, {1, 2, 3, 4}), 1)),
                FailsWith("is f32[4]"));
    EXPECT_THAT(with(good), FailsWith("on device 1 is a buffer on device 0"));
    EXPECT_THAT(with(spent[1][0]), FailsWith("deleted or donated"));
    EXPECT_THAT([&] { sum.Run({{}, {}}); }, FailsWith("takes 1 arguments, but got 0"));
    EXPECT_THAT(([&] { twice.Run({{good, good}}); }), FailsWith("also passed as argument 0"));
  });
  EXPECT_THAT(log, Not(HasSubstr("Execute")));
  EXPECT_THAT(sum.Run({{good}, {client.ToDevice(Filled(2), 1)}})[0][0].ToHost().Values<int32_t>(),
              Each(3));
}

TEST(Delegate, KeepsAProgramThatIsTooLargeFromTheVendor) {
  const Client client(Wrapped());
  const Variable hangs("TEST_VENDOR_FAULTS", "compile_never_returns");
  EXPECT_THAT([&] { client.Compile(programs::Huge()); }, FailsWith("The limit for one tensor"));
}

TEST(Delegate, CompilesButDoesNotLaunchWhatExceedsTheBudget) {
  const Variable memory("KEEL_DEVICE_MEMORY", "31");
  const Client client(Wrapped());
  const Executable sum = client.Compile(programs::Sum(1));
  EXPECT_THAT([&] { sum.Run(OnEach(client, {1})); },
              FailsWith("take 16 bytes and its results 16 bytes, but a device has 31 bytes"));
}

TEST(Delegate, KeepsAnErrorsPayload) {
  const RawClient client = *RawClient::Create(Wrapped());
  PJRT_LoadedExecutable* sum = *client.Compile(programs::Sum(1), {});
  PJRT_Buffer* buffer = *client.ToDevice(Filled(1), 0);
  const Variable fault("TEST_VENDOR_FAULTS", "is_out_of_memory");
  EXPECT_EQ(client.Execute(sum, {{buffer}}, 1).status().GetPayload("vendor/detail"), "bank 3");
  EXPECT_TRUE(client.Destroy(buffer).ok() && client.Destroy(sum).ok() && client.Destroy().ok());
}

TEST(Delegate, LeadsANewerFunctionThroughTheGate) {
  const RawClient client = *RawClient::Create(Wrapped());
  ASSERT_EQ(client.plugin().own_table().struct_size, sizeof(NewerApi));
  const auto& table = static_cast<const NewerApi&>(client.plugin().own_table());
  PJRT_Device_ClearMemoryStats_Args args = {sizeof(args), nullptr, client.devices()[0]};
  const auto call = [&] { return client.plugin().Take(table.about_a_client(&args)); };
  EXPECT_EQ(LogOf("", [&] { EXPECT_TRUE(call().ok()); }), "vendor: Newer\n");
  EXPECT_TRUE(client.Destroy().ok());
  EXPECT_EQ(LogOf("", [&] { EXPECT_THAT(MessageOf(call()), HasSubstr("shut down")); }), "");
}

TEST(Delegate, KeepsTheClientWhileItsMemoryIsReferenced) {
  const RawClient client = *RawClient::Create(Wrapped());
  const abi::Plugin& plugin = client.plugin();
  PJRT_Buffer* buffer = *client.ToDevice(Filled(7), 0);
  ASSERT_TRUE(KEEL_CALL(plugin, Buffer_IncreaseExternalReferenceCount, .buffer = buffer).ok());
  const void* view =
      KEEL_CALL(plugin, Buffer_OpaqueDeviceMemoryDataPointer, .buffer = buffer)->device_memory_ptr;
  EXPECT_EQ(LogOf("", [] { EXPECT_TRUE(ShutDownAll()); }), "");
  EXPECT_EQ(*static_cast<const int32_t*>(view), 7);
  EXPECT_EQ(
      LogOf("",
            [&] {
              EXPECT_TRUE(
                  KEEL_CALL(plugin, Buffer_DecreaseExternalReferenceCount, .buffer = buffer).ok());
            }),
      "vendor: Buffer_Delete\nvendor: Client_Destroy\n");
  EXPECT_TRUE(client.Destroy(buffer).ok() && client.Destroy().ok());
}

TEST(Delegate, CutsTheHostOffFromALaunchThatHasMissedItsDeadline) {
  const Variable timeout("KEEL_EXECUTION_TIMEOUT", "200ms");
  const RawClient client = *RawClient::Create(Wrapped());
  PJRT_LoadedExecutable* sum = *client.Compile(programs::Sum(1), {});
  PJRT_Buffer* buffer = *client.ToDevice(Filled(1), 0);
  const auto launch_with_a_send = [&] {
    const auto sends = std::make_unique<int>(0);
    PJRT_SendCallbackInfo info = {
        1, sends.get(),
        [](PJRT_Chunk*, PJRT_CallbackError*, size_t, bool, void* count) -> PJRT_Error* {
          ++*static_cast<int*>(count);
          return nullptr;
        }};
    PJRT_SendCallbackInfo* list = &info;
    PJRT_ExecuteOptions options = {
        .struct_size = sizeof(options), .send_callbacks = &list, .num_send_ops = 1};
    const auto launch = client.Execute(sum, {{buffer}}, 1, &options);
    EXPECT_TRUE(!launch.ok() || (client.Await(launch->events[0]).ok() &&
                                 client.Destroy(launch->results[0][0]).ok()));
    return std::pair(launch.status().code(), *sends);
  };
  EXPECT_EQ(launch_with_a_send(), std::pair(absl::StatusCode::kOk, 1));
  EXPECT_THAT(LogOf("computes_in_execute",
                    [&] {
                      EXPECT_EQ(launch_with_a_send(),
                                std::pair(absl::StatusCode::kDeadlineExceeded, 0));
                      EXPECT_TRUE(client.Destroy(buffer).ok() && client.Destroy(sum).ok() &&
                                  client.Destroy().ok());
                    }),
              HasSubstr("send refused"));
}

TEST(Delegate, KeepsNullSlotsAndTheVendorsName) {
  const RawClient client = *RawClient::Create(Wrapped());
  EXPECT_EQ(client.plugin().table().PJRT_Client_DmaMap, nullptr);
  EXPECT_EQ(client.platform(), "cpu");
  EXPECT_TRUE(client.Destroy().ok());
}

TEST(Delegate, DestroysOnceAfterTheWorkAndStillAnswersGetters) {
  const RawClient client = *RawClient::Create(Wrapped());
  PJRT_LoadedExecutable* sum = *client.Compile(programs::Sum(1), {});
  PJRT_Buffer* buffer = *client.ToDevice(Filled(1), 0);
  RawClient::Launch launch;
  EXPECT_THAT(LogOf("reports_late",
                    [&] {
                      launch = *client.Execute(sum, {{buffer}}, 1);
                      EXPECT_TRUE(ShutDownAll());
                    }),
              ContainsRegex("event fires\n(vendor: Buffer_Delete\n){2}vendor: Client_Destroy\n$"));
  EXPECT_EQ(
      LogOf(
          "",
          [&] {
            const abi::Plugin& plugin = client.plugin();
            EXPECT_TRUE(client.Await(launch.events[0]).ok());
            EXPECT_EQ(KEEL_CALL(plugin, Buffer_Dimensions, .buffer = buffer)->dims[0], 4);
            EXPECT_TRUE(KEEL_CALL(plugin, Buffer_IsDeleted, .buffer = buffer)->is_deleted);
            EXPECT_THAT(MessageOf(client.Await(
                            KEEL_CALL(plugin, Buffer_ReadyEvent, .buffer = buffer)->event)),
                        HasSubstr("shut down"));
            EXPECT_THAT(MessageOf(client.Execute(sum, {{buffer}}, 1).status()),
                        HasSubstr("shut down"));
            EXPECT_THAT(MessageOf(client.ToDevice(Filled(1), 0).status()), HasSubstr("shut down"));
            EXPECT_TRUE(client.Destroy(buffer).ok() && client.Destroy(launch.results[0][0]).ok());
            EXPECT_TRUE(client.Destroy(sum).ok() && client.Destroy().ok() && client.Destroy().ok());
          }),
      "");
}

// The first buffer holds shutdown up, so that the second is destroyed when it is under way.
TEST(Delegate, FreesABufferThatIsDestroyedDuringShutdown) {
  const RawClient client = *RawClient::Create(Wrapped());
  PJRT_Buffer* first = *client.ToDevice(Filled(1), 0);
  PJRT_Buffer* second = *client.ToDevice(Filled(2), 0);
  const auto destroy_after = [&](int milliseconds, PJRT_Buffer* buffer) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    EXPECT_TRUE(client.Destroy(buffer).ok());
  };
  const std::string log = LogOf("frees_slowly", [&] {
    const std::jthread early(destroy_after, 0, first);
    const std::jthread late(destroy_after, 300, second);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_TRUE(ShutDownAll());
  });
  EXPECT_THAT(log,
              ContainsRegex("^(vendor: Buffer_(Destroy|Delete)\n){2}vendor: Client_Destroy\n$"));
  EXPECT_TRUE(client.Destroy().ok());
}

TEST(Delegate, LeaksAClientWhoseWorkDoesNotDrain) {
  const Variable patience("KEEL_DELEGATE_DRAIN", "1ms");
  const RawClient client = *RawClient::Create(Wrapped());
  PJRT_LoadedExecutable* sum = *client.Compile(programs::Sum(1), {});
  PJRT_Buffer* buffer = *client.ToDevice(Filled(1), 0);
  const std::string log = LogOf("reports_late", [&] {
    const RawClient::Launch launch = *client.Execute(sum, {{buffer}}, 1);
    EXPECT_FALSE(ShutDownAll());
    EXPECT_TRUE(client.Await(launch.events[0]).ok());
    EXPECT_TRUE(client.Destroy(launch.results[0][0]).ok());
  });
  EXPECT_THAT(log, HasSubstr("its client is leaked"));
  EXPECT_THAT(log, Not(HasSubstr("Client_Destroy")));
  EXPECT_TRUE(client.Destroy(buffer).ok() && client.Destroy(sum).ok() && client.Destroy().ok());
}

TEST(Delegate, EndsAWaitAtTheDeadline) {
  const Variable timeout("KEEL_EXECUTION_TIMEOUT", "200ms");
  for (const char* fault : {"reports_late", "computes_in_execute"}) {
    std::optional<Client> client(Wrapped());
    const Executable sum = client->Compile(programs::Sum(2), {2});
    const auto arguments = OnEach(*client, {1, 2});
    EXPECT_THAT(sum.Run(arguments)[1][0].ToHost().Values<int32_t>(), Each(3));
    const Variable slow("TEST_VENDOR_FAULTS", fault);
    EXPECT_THAT([&] { sum.Run(arguments); }, FailsWith("may still be running")) << fault;
    client.reset();
  }
}

TEST(Delegate, ShutsDownWhileOthersCall) {
  const Client client(Wrapped());
  const Executable sum = client.Compile(programs::Sum(2), {2});
  std::atomic<int> calls = 0;
  const auto call_for_ever = [&] {
    while (true) {
      EXPECT_THAT(sum.Run(OnEach(client, {1, 2}))[1][0].ToHost().Values<int32_t>(), Each(3));
      ++calls;
      calls.notify_one();
    }
  };
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i)
    callers.emplace_back([&] { EXPECT_THAT(call_for_ever, FailsWith("shut down")); });
  for (int seen = calls; seen < 30; seen = calls) calls.wait(seen);
  EXPECT_TRUE(ShutDownAll());
}

}  // namespace
}  // namespace keel::test
