#include "runtime/launch/launch.h"

#include <sys/mman.h>
#include <unistd.h>

#include <latch>
#include <set>
#include <stdexcept>
#include <thread>

#include "base/cost_model.h"
#include "base/status.h"
#include "lifecycle/interrupt.h"
#include "runtime/launch/waiting.h"
#include "runtime/memory/transfer.h"
#include "runtime/testing.h"

namespace keel::runtime {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;

const absl::Status kOk;

Plan Donating(Plan plan) {
  plan.parameters[0].donated_to = 0;
  return plan;
}

Plan Small(Plan plan) {
  plan.nanoseconds = 10;
  return plan;
}

// Adds one, once the latch is open.
Plan Held(std::latch& open) {
  return PlanOf({HostCallOf([&] { return open.wait(), kOk; }), AddOne(kIn, kOut)});
}

void PressCtrlC(Engine& engine) {
  // Presses in quick succession count as one.
  for (const int64_t before = lifecycle::InterruptCount(); lifecycle::InterruptCount() == before;) {
    while (lifecycle::JustInterrupted()) std::this_thread::yield();
    lifecycle::NoteInterrupt();
  }
  // A second press cancels only once the main thread has had time to raise.
  while (lifecycle::InterruptedWithin(std::chrono::milliseconds(500))) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  for (const auto& launch : engine.queue().Launches()) launch->ReviewInterrupts();
}

void OutlastCtrlC() {
  while (lifecycle::JustInterrupted()) std::this_thread::yield();
}

TEST(Launch, OnlySmallBoundedWorkRunsOnTheCaller) {
  TestEngine engine({});
  std::thread::id ran_on;
  const Plan plan = PlanOf({KernelOf([&](auto&, auto) {
    ran_on = std::this_thread::get_id();
    return kOk;
  })});
  EXPECT_EQ(engine.Run(Small(plan)).Await(), kOk);
  EXPECT_EQ(ran_on, std::this_thread::get_id());
  EXPECT_EQ(engine.Run(plan).Await(), kOk);
  EXPECT_NE(ran_on, std::this_thread::get_id());
}

TEST(Launch, ACallerThatWaitsAtOnceRunsTheNextLaunchItself) {
  TestEngine engine({});
  std::thread::id ran_on;
  Plan plan = PlanOf({KernelOf([&](auto&, auto) {
    ran_on = std::this_thread::get_id();
    return kOk;
  })});
  plan.nanoseconds = cost::kMostOnWaitingCaller;
  const auto program = engine.Load(plan);
  Buffer* argument = engine.Put(0, {0});
  const auto runs_here = [&](bool waits) {
    const Launched launched = TestEngine::Run(program, {argument});
    if (waits) NoteWaiting();
    EXPECT_EQ(launched.Await(), kOk);
    return ran_on == std::this_thread::get_id();
  };
  EXPECT_FALSE(runs_here(false));
  EXPECT_FALSE(runs_here(false));
  // This thread may lose its core before it gets to wait.
  int tries = 1000;
  while (tries > 0 && !runs_here(true)) --tries;
  EXPECT_GT(tries, 0);
  runs_here(false);
  EXPECT_FALSE(runs_here(false));
}

TEST(Launch, RunsEveryChunkOnceOnNoMoreThreadsThanAllowed) {
  for (const bool ordered : {false, true}) {
    TestEngine engine({.num_threads = 3});
    std::mutex mutex;
    std::vector<int64_t> chunks;
    std::set<std::thread::id> threads;
    const auto note = [&](const KernelCall& call, int64_t chunk) {
      call.scratch[kMaxScratchBytes - 1] = {};
      const std::lock_guard lock(mutex);
      chunks.push_back(chunk);
      threads.insert(std::this_thread::get_id());
      return kOk;
    };
    const Kernel::Traits traits{
        .chunks = 1001, .ordered = ordered, .scratch_bytes = kMaxScratchBytes};
    ASSERT_EQ(engine.Run(PlanOf({KernelOf(note, {}, traits)})).Await(), kOk);
    if (!ordered) std::ranges::sort(chunks);
    EXPECT_TRUE(std::ranges::equal(chunks, ir::Sequence(1001)));
    EXPECT_LE(threads.size(), 3);
  }
}

TEST(Launch, BranchTakesTheLastTargetWhenOutOfRange) {
  TestEngine engine({});
  const auto branch = engine.Load(Donating(
      PlanOf({{BranchStep{kOut, false, {1, 3, 2}}}, AddOne(kOut, kOut), AddOne(kOut, kOut)})));
  for (const auto& [selector, result] : {std::pair{0, 2}, {1, 1}, {2, 3}, {7, 8}, {-5, -4}}) {
    EXPECT_THAT(Read(engine.Run(branch, {engine.Put(0, {selector})}).output()),
                ElementsAre(result));
  }
}

TEST(Launch, FailureReachesDependentsOnly) {
  TestEngine engine({.num_devices = 2});
  std::latch open(1);
  const auto fail = [&]() -> absl::Status {
    open.wait();
    throw std::range_error("cause");
  };
  const auto add = engine.Load(Small(PlanOf({AddOne(kIn, kOut)})), 1);
  const Launched root =
      engine.Run(engine.Load(PlanOf({HostCallOf(fail)}), 1), {engine.Put(0, {1})});
  const Launched child = engine.Run(add, {root.output()});
  const auto copy = CopyToPlace(*child.output(), {1}).value();
  EXPECT_THAT(Read(engine.Run(add, {engine.Put(0, {1})}).output()), ElementsAre(2));
  open.count_down();
  EXPECT_THAT(copy->ReadyEvent()->Await(), AllOf(Says("cause"), Says("device 0")));
  EXPECT_EQ(engine.Run(add, {child.output()}).Await(), root.Await());
}

TEST(Launch, FailureOnTheCallerIsInTheOutputs) {
  TestEngine engine({});
  const Launched launched =
      engine.Run(Small(PlanOf({KernelOf([](auto&, auto) { return Internal("cause"); })})));
  EXPECT_EQ(launched.refusal, kOk);
  EXPECT_THAT(launched.output()->ReadyEvent()->Await(), Says("cause"));
}

TEST(Launch, EndlessWorkSharesOneThreadAndCanBeCancelled) {
  const Step long_kernel = KernelOf([](auto&, auto) { return kOk; }, {}, {.chunks = kTiB});
  for (const Plan& endless : {EndlessPlan(), PlanOf({long_kernel})}) {
    TestEngine engine({});
    const Launched running = engine.Run(endless);
    EXPECT_THAT(Read(engine.Run(PlanOf({AddOne(kIn, kOut)})).output()), ElementsAre(2));
    EXPECT_EQ(engine.CancelAll(absl::CancelledError("enough")), 1);
    EXPECT_THAT(running.Await(), Says("enough"));
  }
}

TEST(Launch, LargeNewMemoryHasItsPagesBeforeAKernelRuns) {
  constexpr int64_t kBytes = 80 * kMiB;
  const auto missing_pages = [](void* data) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    std::vector<unsigned char> resident(kBytes / page);
    std::byte* start = static_cast<std::byte*>(data) - (reinterpret_cast<uintptr_t>(data) % page);
    EXPECT_EQ(mincore(start, kBytes, resident.data()), 0);
    return std::ranges::count(resident, 0);
  };
  const Body count = [&](const KernelCall& call, int64_t) {
    EXPECT_EQ(missing_pages(call.buffers[0]), 0);
    EXPECT_EQ(missing_pages(call.buffers[1]), 0);
    return kOk;
  };
  Plan plan = PlanOf({KernelOf(count, {kOut, kTemporary})}, 1, kBytes / 4);
  plan.arena_bytes = kBytes;
  TestEngine engine({.num_devices = 1, .num_threads = 3});
  // The blocks of a launch that stopped halfway go back to the cache.
  const Launched stopped = engine.Run(plan);
  engine.CancelAll(absl::CancelledError("enough"));
  stopped.Await().IgnoreError();
  EXPECT_TRUE(engine.Run(plan).Await().ok());
}

TEST(Launch, DeadlineCountsFromTheStart) {
  TestEngine engine({.execution_timeout = std::chrono::milliseconds(30)});
  const Clock::time_point start = Clock::now();
  EXPECT_THAT(engine.Run(EndlessPlan()).Await(), AllOf(Says("DEADLINE_EXCEEDED"), Says("30ms")));
  EXPECT_GE(Clock::now() - start, std::chrono::milliseconds(30));
}

TEST(Launch, HostCallsOfOneThreadKeepTheirOrderAndMayLaunchMore) {
  TestEngine engine({});
  std::vector<int> order;
  const auto inner = engine.Load(PlanOf({HostCallOf([] { return kOk; })}));
  Buffer* x = engine.Put(0, {1});
  std::vector<Launched> launches;
  launches.reserve(100);
  for (int i = 0; i < 100; ++i) {
    launches.push_back(engine.Run(PlanOf({HostCallOf([&, i] {
      order.push_back(i);
      return TestEngine::Run(inner, {x}).Await();
    })})));
  }
  ASSERT_EQ(launches.back().Await(), kOk);
  EXPECT_TRUE(std::ranges::equal(order, ir::Sequence(100)));
}

TEST(Donation, HandsTheMemoryOverUnlessSomeoneReadsIt) {
  TestEngine engine({});
  const auto update = engine.Load(Donating(PlanOf({AddOne(kOut, kOut)})));
  Buffer* x = engine.Put(0, {1});
  const void* address = *x->Address();
  const Launched first = engine.Run(update, {x});
  EXPECT_TRUE(x->deleted());
  EXPECT_EQ(*first.output()->Address(), address);
  EXPECT_THAT(engine.Run(update, {x}).refusal, Says("deleted or donated"));

  std::latch open(1);
  const Launched reader = engine.Run(engine.Load(Held(open)), {first.output()});
  const Launched second = engine.Run(update, {first.output()});
  EXPECT_THAT(Read(second.output()), ElementsAre(3));
  open.count_down();
  EXPECT_THAT(Read(reader.output()), ElementsAre(3));

  ASSERT_EQ(second.output()->AddExternalReference(), kOk);
  const auto* view = static_cast<int32_t*>(*second.output()->Address());
  EXPECT_THAT(Read(engine.Run(update, {second.output()}).output()), ElementsAre(4));
  EXPECT_EQ(*view, 3);
}

TEST(Donation, KeepsTheContentsOfLargeNewMemory) {
  const Numbers ones(cost::kWorthBackingBytes / 4, 1);
  TestEngine engine({.num_devices = 1});
  const auto executable = engine.Load(Donating(PlanOf({}, std::ssize(ones), std::ssize(ones))));
  EXPECT_TRUE(Read(TestEngine::Run(executable, {engine.Put(0, ones)}).output()) == ones);
}

TEST(Donation, NeverWritesToAdoptedMemory) {
  TestEngine engine({});
  int32_t host = 1;
  int releases = 0;
  const auto x =
      Adopt(engine, {}, {ir::ElementType::kI32, {1}}, &host, [&] { ++releases; }).value();
  const auto update = engine.Load(Donating(PlanOf({AddOne(kOut, kOut)})));
  EXPECT_THAT(Read(engine.Run(update, {x.get()}).output()), ElementsAre(2));
  EXPECT_EQ(host, 1);
  EXPECT_EQ(releases, 1);
}

TEST(Donation, AdoptedMemoryCountsOnceOnTheDeviceAndTwiceOnTheMachine) {
  constexpr int64_t kCount = 1000;
  constexpr int64_t kBytes = kCount * 4;
  std::vector<int32_t> host(kCount, 7);
  const ir::Type type = {ir::ElementType::kI32, {kCount}};
  Plan identity = Donating(PlanOf({}, kCount, kCount));
  identity.arena_bytes = 0;
  for (const int64_t machine_bytes : {2 * kBytes, (2 * kBytes) - 1}) {
    TestEngine engine({.device_memory_bytes = kBytes}, machine_bytes);
    const auto x = Adopt(engine, {}, type, host.data(), [] {}).value();
    const auto run = engine.Run(engine.Load(identity), {x.get()});
    if (machine_bytes < 2 * kBytes) {
      EXPECT_THAT(run.refusal, AllOf(Says("RESOURCE_EXHAUSTED"), Says("of the machine's")));
    } else {
      ASSERT_EQ(run.refusal, kOk);
      EXPECT_EQ(Read(run.output()), host);
    }
    EXPECT_EQ(engine.BytesInUse(), kBytes);
    EXPECT_EQ(engine.allocator().Stats(0).peak_bytes, kBytes);
  }
}

TEST(Buffer, RefusesAViewUntilTheCopyThatFollowsTheRefusal) {
  TestEngine engine({});
  lifecycle::Event go_on;
  const auto waiting = engine.Load(PlanOf({HostCallOf([&] { return go_on.Await(); })}));
  const Launched asked = engine.Run(waiting, {engine.Put(0, {1})});
  const Launched unasked = engine.Run(waiting, {engine.Put(0, {1})});
  EXPECT_FALSE(asked.output()->OffersView());
  go_on.Set(absl::OkStatus());
  ASSERT_EQ(asked.Await(), kOk);
  ASSERT_EQ(unasked.Await(), kOk);
  EXPECT_FALSE(asked.output()->OffersView());
  EXPECT_TRUE(unasked.output()->OffersView());
  EXPECT_TRUE(asked.output()->Read().ok());
  EXPECT_TRUE(asked.output()->OffersView());
}

TEST(Budget, RefusalHasTheNumbersAndChangesNothing) {
  TestEngine engine({.num_devices = 2, .device_memory_bytes = 1000});
  engine.Put(1, Numbers(234));
  const std::vector x = {engine.Put(0, {1}), engine.Put(1, {2})};
  EXPECT_THAT(engine.Run(engine.Load(Donating(PlanOf({}))), x).refusal,
              AllOf(Says("RESOURCE_EXHAUSTED"), Says("device 1"), Says("asked for 64 bytes"),
                    Says("940 bytes in use"), Says("1000 bytes allowed"), Says("i32[1]")));
  EXPECT_FALSE(x[0]->deleted() || x[1]->deleted());
  EXPECT_EQ(engine.allocator().Stats(0).peak_bytes, 4);
}

TEST(Budget, DevicesShareTheMachine) {
  TestEngine engine({.num_devices = 4}, kMiB);
  EXPECT_THAT(engine.Run(PlanOf({}, 1, kMiB / 12)).refusal, Says("of the machine's 1.00 MiB"));
  EXPECT_EQ(engine.Run(PlanOf({}, 1, kMiB / 20)).Await(), kOk);
}

TEST(Budget, WaitsForMemoryThatWorkInFlightWillFree) {
  TestEngine engine({.num_threads = 2}, kMiB);
  Plan plan = Donating(PlanOf({AddOne(kOut, kOut)}));
  plan.arena_bytes = kMiB * 3 / 4;
  const auto step = engine.Load(plan);
  Launched last = engine.Run(step, {engine.Put(0, {0})});
  for (int i = 1; i < 200 && last.refusal.ok(); ++i) last = engine.Run(step, {last.output()});
  ASSERT_EQ(last.refusal, kOk);
  EXPECT_THAT(Read(last.output()), ElementsAre(200));
}

TEST(Budget, DoesNotWaitWhereWaitingCannotHelp) {
  TestEngine engine({.device_memory_bytes = 1000});
  const Launched endless = engine.Run(EndlessPlan());
  EXPECT_THAT(engine.Run(PlanOf({}, 1, 240)).refusal, Says("RESOURCE_EXHAUSTED"));
  engine.CancelAll(absl::CancelledError(""));
}

TEST(Interrupt, StopsWhatNobodyHoldsAndThenTheRest) {
  TestEngine engine({});
  const auto add = engine.Load(PlanOf({AddOne(kIn, kOut)}));
  Launched dropped = engine.Run(EndlessPlan());
  Launched dropped_later = engine.Run(EndlessPlan());
  Launched needed = engine.Run(EndlessPlan());
  const Launched held = engine.Run(add, {needed.output()});
  dropped.result.outputs.clear();
  needed.result.outputs.clear();
  EXPECT_FALSE(dropped.result.done->ready());

  PressCtrlC(engine);
  EXPECT_THAT(dropped.Await(), Says("Ctrl-C"));
  dropped_later.output()->Delete();
  EXPECT_THAT(dropped_later.Await(), Says("Ctrl-C"));
  EXPECT_FALSE(needed.result.done->ready());

  PressCtrlC(engine);
  EXPECT_THAT(held.Await(), Says("second Ctrl-C"));
  EXPECT_THAT(needed.Await(), Says("Ctrl-C"));
  OutlastCtrlC();
}

TEST(Interrupt, ACallThatWaitsForTheQueueKeepsItsDonation) {
  TestEngine engine({});
  std::latch open(1);
  const auto update = engine.Load(Donating(PlanOf({AddOne(kOut, kOut)})));
  Launched state = engine.Run(Held(open));
  for (int i = 1; i < LaunchQueue::kMostLaunches; ++i) state = engine.Run(update, {state.output()});
  std::thread user([] { lifecycle::NoteInterrupt(); });
  const Launched lost = engine.Run(update, {state.output()});
  user.join();
  open.count_down();
  EXPECT_THAT(Read(state.output()), ElementsAre(1 + LaunchQueue::kMostLaunches));
  OutlastCtrlC();
}

TEST(Shutdown, CancelsAfterTheGraceAndLeavesResultsReadable) {
  TestEngine engine({.num_threads = 2});
  const auto add = engine.Load(PlanOf({AddOne(kIn, kOut)}));
  const Launched finished = engine.Run(add, {engine.Put(0, {1})});
  ASSERT_EQ(finished.Await(), kOk);
  const Launched endless = engine.Run(EndlessPlan());
  ASSERT_TRUE(engine.Shutdown({}, std::chrono::minutes(1)));
  EXPECT_THAT(endless.Await(), AllOf(Says("CANCELLED"), Says("shut down")));
  EXPECT_THAT(engine.Run(add, {finished.output()}).refusal, Says("has been shut down"));
  EXPECT_THAT(Read(finished.output()), ElementsAre(2));
}

TEST(Shutdown, SaysSoWhenAHostCallDoesNotReturn) {
  TestEngine engine({});
  std::latch entered(1);
  std::latch open(1);
  const Launched stuck =
      engine.Run(PlanOf({HostCallOf([&] { return entered.count_down(), open.wait(), kOk; })}));
  entered.wait();
  EXPECT_FALSE(engine.Shutdown({}, {}));
  EXPECT_FALSE(stuck.result.done->ready());
  open.count_down();
  EXPECT_TRUE(engine.Shutdown({}, std::chrono::minutes(1)));
}

}  // namespace
}  // namespace keel::runtime
