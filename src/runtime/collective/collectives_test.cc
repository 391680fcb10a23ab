#include <cmath>
#include <limits>
#include <numeric>

#include "base/status.h"
#include "runtime/collective/reduction.h"
#include "runtime/launch/gangs.h"
#include "runtime/testing.h"

namespace keel::runtime {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;

int32_t Input(int device, int64_t position) {
  return (device * 1'000'003) + static_cast<int32_t>(position);
}

// What the member at `rank` must find at `position`, straight from the definitions in plan.h.
int32_t Expected(Collective op, const Numbers& group, int64_t rank, int64_t block,
                 int64_t position) {
  const auto sum = [&](int64_t at) {
    return std::accumulate(group.begin(), group.end(), 0, [&](int32_t total, int32_t member) {
      return total + Input(member, at);
    });
  };
  switch (op) {
    case Collective::kAllReduce:
      return sum(position);
    case Collective::kReduceScatter:
      return sum((rank * block) + position);
    case Collective::kAllGather:
      return Input(group[position / block], position % block);
    case Collective::kAllToAll:
      return Input(group[position / block], (rank * block) + (position % block));
    default:
      return Input(group[0], position);
  }
}

void CheckCollective(TestEngine& engine, Collective op, const std::vector<Numbers>& groups,
                     int64_t block) {
  using enum Collective;
  const int64_t size = std::ssize(groups[0]);
  const int64_t inputs = block * (op == kReduceScatter || op == kAllToAll ? size : 1);
  const int64_t outputs = block * (op == kAllGather || op == kAllToAll ? size : 1);
  std::vector<Buffer*> arguments;
  for (int device = 0; device < engine.settings().num_devices; ++device) {
    Numbers values(inputs);
    std::iota(values.begin(), values.end(), Input(device, 0));
    arguments.push_back(engine.Put(device, values));
  }
  Plan plan = PlanOf({CollectiveOf(op, groups, block)}, inputs, outputs);
  plan.nanoseconds = block * 10;
  const Launched launched = engine.Run(engine.Load(plan), arguments);
  ASSERT_TRUE(launched.Await().ok()) << launched.Await();
  for (const Numbers& group : groups) {
    for (int64_t rank = 0; rank < std::ssize(group); ++rank) {
      Numbers expected(outputs);
      for (int64_t i = 0; i < outputs; ++i) expected[i] = Expected(op, group, rank, block, i);
      EXPECT_TRUE(Read(launched.output(group[rank])) == expected)
          << "collective " << static_cast<int>(op) << ", block " << block << ", rank " << rank;
    }
  }
}

TEST(Collectives, AgreeWithTheirDefinitions) {
  using enum Collective;
  for (const int threads : {1, 3}) {
    TestEngine engine({.num_devices = 6, .num_threads = threads});
    for (const int64_t block : {0, 1, 5, 50'001}) {
      for (const Collective op : {kAllReduce, kAllGather, kReduceScatter, kAllToAll, kBroadcast}) {
        CheckCollective(engine, op, {{4, 0, 3}, {1, 5, 2}}, block);
      }
      CheckCollective(engine, kAllReduce, {{4}, {0, 3, 1, 5, 2}}, block);
    }
  }
}

TEST(Collectives, DevicesThatReceiveNothingGetZeros) {
  TestEngine engine({.num_devices = 4});
  const auto results = [&](Collective op, std::vector<Numbers> groups) {
    const Launched launched = engine.Run(PlanOf({CollectiveOf(op, std::move(groups))}));
    Numbers all(4);
    for (int device = 0; device < 4; ++device) all[device] = Read(launched.output(device)).at(0);
    return all;
  };
  EXPECT_THAT(results(Collective::kPermute, {{0, 2}, {3, 3}}), ElementsAre(0, 0, 1, 4));
  EXPECT_THAT(results(Collective::kBroadcast, {{2, 0}}), ElementsAre(3, 0, 3, 0));
}

TEST(Collectives, OneThreadIsEnoughForAnyNumberOfDevices) {
  TestEngine engine({.num_devices = kMaxDevices});
  Numbers all(kMaxDevices);
  std::iota(all.begin(), all.end(), 0);
  const Launched launched = engine.Run(PlanOf({CollectiveOf(Collective::kAllReduce, {all})}));
  EXPECT_THAT(Read(launched.output(77)), ElementsAre(kMaxDevices * (kMaxDevices + 1) / 2));
}

template <typename T>
T Reduce(Reduction reduction, ir::ElementType element, T a, T b) {
  ArithmeticOf(reduction, element).accumulate(&a, &b, sizeof(T));
  return a;
}

TEST(Reductions, KeepNanOrderZerosAndWrap) {
  using enum Reduction;
  using enum ir::ElementType;
  const float nan = std::numeric_limits<float>::quiet_NaN();
  for (const Reduction op : {kMinimum, kMaximum}) {
    EXPECT_TRUE(std::isnan(Reduce(op, kF32, nan, 1.F)) && std::isnan(Reduce(op, kF32, 1.F, nan)));
    EXPECT_EQ(std::signbit(Reduce(op, kF64, 0., -0.)), op == kMinimum);
    EXPECT_EQ(std::signbit(Reduce(op, kF64, -0., 0.)), op == kMinimum);
  }
  EXPECT_EQ(Reduce<int8_t>(kMinimum, kI8, -1, 1), -1);
  EXPECT_EQ(Reduce<uint8_t>(kMinimum, kU8, 255, 1), 1);
  EXPECT_EQ(Reduce<uint16_t>(kMultiply, kU16, 65535, 65535), 1);
  EXPECT_EQ(Reduce<int32_t>(kAdd, kI32, INT32_MAX, 1), INT32_MIN);
  EXPECT_EQ(Reduce<int64_t>(kXor, kI64, -1, 5), -6);
}

Step Sum(std::vector<Numbers> groups) {
  return CollectiveOf(Collective::kAllReduce, std::move(groups));
}

TEST(StuckCollective, SkippedByOneDeviceWhileAnotherRunsForEver) {
  for (const int threads : {1, 4}) {
    TestEngine engine({.num_devices = 3, .num_threads = threads});
    const Plan plan =
        PlanOf({{BranchStep{kIndex, false, {3, 2, 1}}}, {JumpStep{1}}, Sum({{0, 1, 2}})});
    EXPECT_THAT(engine.Run(plan).Await(),
                AllOf(Says("all_reduce at train.py:12"), Says("Arrived: device 1."),
                      Says("device 0 (ended without it)"), Says("device 2 (still running)")));
  }
}

TEST(StuckCollective, DevicesAtDifferentOnes) {
  TestEngine engine({.num_devices = 3, .num_threads = 2});
  const Plan plan = PlanOf({{BranchStep{kIndex, false, {2, 3, 1}}},
                            {JumpStep{1}},
                            Sum({{0, 1}, {2}}),
                            Sum({{0, 1}, {2}})});
  EXPECT_THAT(engine.Run(plan).Await(), Says("waiting in another collective, all_reduce"));
}

TEST(StuckCollective, ACircleOfThree) {
  TestEngine engine({.num_devices = 3});
  const Plan plan = PlanOf({{BranchStep{kIndex, false, {1, 2, 3}}},
                            Sum({{0, 1}, {2}}),
                            Sum({{1, 2}, {0}}),
                            Sum({{2, 0}, {1}})});
  EXPECT_THAT(engine.Run(plan).Await(), Says("can never complete"));
}

TEST(StuckCollective, ThePeersFailureIsTheCause) {
  TestEngine engine({.num_devices = 4, .num_threads = 2});
  const auto fail_on_two = [](const KernelCall& call, int64_t) {
    return call.device_ordinal == 2 ? Internal("bad record") : absl::OkStatus();
  };
  const Plan plan = PlanOf({KernelOf(fail_on_two, {}, {.blocking = true}), Sum({{0, 1, 2, 3}})});
  for (int round = 0; round < 50; ++round) {
    ASSERT_THAT(engine.Run(plan).Await(), Says("kernel failed on device 2: bad record"));
  }
}

TEST(Gang, StartsWhenItsLastDeviceIsLaunched) {
  TestEngine engine({.num_devices = 2});
  const auto sum = engine.Load(PlanOf({Sum({{0, 1}})}));
  const auto launch = [&](int device, int value) {
    return engine.Run(sum, {engine.Put(device, {value})}, device);
  };
  const Launched first = launch(1, 1);
  const Launched second = launch(1, 10);
  EXPECT_FALSE(first.result.done->ready());
  EXPECT_THAT(Read(launch(0, 2).output()), ElementsAre(3));
  EXPECT_THAT(Read(launch(0, 20).output()), ElementsAre(30));
  EXPECT_THAT(Read(second.output()), ElementsAre(30));

  const Launched peer = launch(0, 1);
  const absl::Status refusal = engine.Run(sum, {engine.Put(1, {1, 2})}, 1).refusal;
  EXPECT_THAT(refusal, Says("8 bytes"));
  EXPECT_EQ(peer.Await(), refusal);

  const Launched alone = launch(1, 1);
  AbandonGangs(*sum);
  EXPECT_THAT(alone.Await(), Says("before it was launched on device 0"));
}

TEST(Gang, WithoutCollectivesEachDeviceRunsAlone) {
  TestEngine engine({.num_devices = 3});
  const auto index = engine.Load(PlanOf({AddOne(kIndex, kOut)}));
  EXPECT_THAT(Read(engine.Run(index, {engine.Put(2, {0})}, 2).output()), ElementsAre(3));
}

}  // namespace
}  // namespace keel::runtime
