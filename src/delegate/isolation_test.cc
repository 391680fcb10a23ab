// The test vendor in a process of its own. A process chooses once, so this is a program of its own.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "client/raw_client.h"
#include "delegate/api.h"
#include "delegate/testing/wrapped.h"

namespace keel::test {
namespace {

using client::RawClient;

template <typename Function>
Function* Exported(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(KEEL_DELEGATE_PLUGIN, RTLD_LAZY), name));
}

class Isolation : public ::testing::Test {
 protected:
  Isolation() { SetFaults(""); }
  ~Isolation() override { std::filesystem::remove(file_); }

  void SetFaults(const std::string& faults) const { std::ofstream(file_) << faults; }

  // The fault is an error, arrays that it took say so, and the same executable runs again.
  void ExpectToSurvive(const std::string& fault, const std::string& cause) const {
    const Client client(Wrapped());
    const Executable sum = client.Compile(programs::Sum(2), {2});
    const auto held = sum.Run(OnEach(client, {1, 2}));
    SetFaults(fault);
    EXPECT_THAT([&] { sum.Run(held); }, FailsWith(cause));
    SetFaults("");
    EXPECT_THAT([&] { sum.Run(held); }, FailsWith("was lost with the plugin's process"));
    EXPECT_THAT([&] { held[0][0].ToHost(); }, FailsWith(cause));
    EXPECT_THAT(sum.Run(OnEach(client, {3, 4}))[1][0].ToHost().Values<int32_t>(), Each(7));
  }

  const std::string file_ = ::testing::TempDir() + "keel_faults_" + std::to_string(getpid());
  const Variable isolates_{"KEEL_DELEGATE_ISOLATE", "1"};
  const Variable reads_file_{"TEST_VENDOR_FAULT_FILE", file_};
};

TEST_F(Isolation, NeverLoadsTheVendorHere) {
  const Client client(Wrapped());
  EXPECT_EQ(dlopen(KEEL_TEST_VENDOR, RTLD_LAZY | RTLD_NOLOAD), nullptr);
}

TEST_F(Isolation, SurvivesASegfault) { ExpectToSurvive("segfaults", "was ended by SIGSEGV"); }
TEST_F(Isolation, SurvivesAnExit) { ExpectToSurvive("exits", "exited with 7"); }
TEST_F(Isolation, SurvivesAWildWrite) { ExpectToSurvive("scribbles", "sent a damaged message"); }

TEST_F(Isolation, EndsALaunchAtItsDeadline) {
  const Variable timeout("KEEL_EXECUTION_TIMEOUT", "1s");
  ExpectToSurvive("execute_never_returns", "the computation did not end within 1s");
}

TEST_F(Isolation, EndsALaunchWhenCancelled) {
  std::atomic<bool> is_over = false;
  const std::jthread canceller([&] {
    while (!is_over && (std::filesystem::file_size(file_) == 0 ||
                        Exported<decltype(KeelCancel)>("KeelCancel")() == 0))
      std::this_thread::yield();
  });
  ExpectToSurvive("execute_never_returns", "cancelled by keel.cancel()");
  is_over = true;
}

TEST_F(Isolation, EndsThePeersOfADeviceThatHasFailed) {
  const Variable patience("KEEL_DELEGATE_DRAIN", "100ms");
  ExpectToSurvive("strands_peers", "device 0 is on fire");
}

TEST_F(Isolation, EndsACompilationAtItsDeadline) {
  const Variable timeout("KEEL_COMPILE_TIMEOUT", "2s");
  const Client client(Wrapped());
  SetFaults("compile_never_returns");
  EXPECT_THAT([&] { client.Compile(programs::Sum(1)); }, FailsWith("Raise KEEL_COMPILE_TIMEOUT"));
  SetFaults("");
  EXPECT_THAT(
      client.Compile(programs::Sum(1)).Run(OnEach(client, {5}))[0][0].ToHost().Values<int32_t>(),
      Each(5));
}

TEST_F(Isolation, CompilesWithTheVariablesOfTheMoment) {
  const Client client(Wrapped());
  const auto compile_and_run = [&] { client.Compile(programs::Sum(1)).Run(OnEach(client, {5})); };
  std::filesystem::remove(file_);
  {
    const Variable faults("TEST_VENDOR_FAULTS", "is_out_of_memory");
    EXPECT_THAT(compile_and_run, FailsWith("the vendor is out of memory"));
  }
  EXPECT_NO_THROW(compile_and_run());
}

TEST_F(Isolation, ARefusedLaunchLeavesItsDonorAndKeepsThePayload) {
  const RawClient client = *RawClient::Create(Wrapped());
  PJRT_LoadedExecutable* sum = *client.Compile(programs::Sum(1, true), {});
  PJRT_Buffer* donor = *client.ToDevice(Filled(4), 0);
  SetFaults("is_out_of_memory");
  EXPECT_EQ(client.Execute(sum, {{donor}}, 1).status().GetPayload("vendor/detail"), "bank 3");
  SetFaults("");
  EXPECT_THAT(client.ToHost(donor)->Values<int32_t>(), Each(4));
  const RawClient::Launch launch = *client.Execute(sum, {{donor}}, 1);
  EXPECT_TRUE(KEEL_CALL(client.plugin(), Buffer_IsDeleted, .buffer = donor)->is_deleted);
  EXPECT_TRUE(client.Await(launch.events[0]).ok() && client.Destroy(launch.results[0][0]).ok());
  EXPECT_TRUE(client.Destroy(donor).ok() && client.Destroy(sum).ok() && client.Destroy().ok());
}

TEST_F(Isolation, CarriesArraysAndProgramsThatAreLargerThanTheRings) {
  const Client client(Wrapped());
  std::vector<int32_t> values(3 << 20);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_TRUE(client.ToDevice(Array::Of({std::ssize(values)}, values)).ToHost().Values<int32_t>() ==
              values);
  const Executable sum = client.Compile(programs::Sum(1) + std::string(5 << 20, ' '));
  EXPECT_THAT(sum.Run(OnEach(client, {6}))[0][0].ToHost().Values<int32_t>(), Each(6));
}

TEST_F(Isolation, ThreadsOutliveCrashesAndAShutdown) {
  const Client client(Wrapped());
  const Executable sum = client.Compile(programs::Sum(2), {2});
  std::atomic<int> sums = 0;
  std::atomic<int> losses = 0;
  const auto call_until_shutdown = [&] {
    for (std::string failure; failure.find("shut") == std::string::npos &&
                              failure.find("deleted") == std::string::npos;) {
      try {
        EXPECT_THAT(sum.Run(OnEach(client, {1, 2}))[1][0].ToHost().Values<int32_t>(), Each(3));
        ++sums;
      } catch (const Failure& error) {
        failure = error.what();
        ++losses;
      }
    }
  };
  const auto await_more = [](const std::atomic<int>& count, int more) {
    for (const int wanted = count + more; count < wanted;) std::this_thread::yield();
  };
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) callers.emplace_back(call_until_shutdown);
  for (int crash = 0; crash < 3; ++crash) {
    await_more(sums, 30);
    SetFaults("exits");
    await_more(losses, 1);
    SetFaults("");
  }
  await_more(sums, 30);
  EXPECT_TRUE(Exported<decltype(KeelShutdown)>("KeelShutdown")());
}

}  // namespace
}  // namespace keel::test
