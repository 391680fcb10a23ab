#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <random>
#include <thread>
#include <vector>

#include "runtime/sched/chunk_batch.h"
#include "runtime/sched/pool.h"
#include "runtime/testing.h"

namespace keel::runtime {
namespace {

TEST(Pool, LoopsFromManyThreadsRunEachIterationOnce) {
  Pool pool;
  ASSERT_TRUE(pool.Start(5).ok());
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&pool, caller] {
      for (int round = 0; round < 300; ++round) {
        std::vector<int> visits(1 + ((round + caller) % 40));
        pool.ForEach(std::ssize(visits), Pool::Helpers::kWakeThem, [&](int64_t i) { ++visits[i]; });
        ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
      }
    });
  }
}

TEST(Pool, ALoopReachesEverySleepingWorker) {
  constexpr int kThreads = 12;
  Pool pool;
  ASSERT_TRUE(pool.Start(kThreads).ok());
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    std::atomic<int> arrived = 0;
    pool.ForEach(kThreads, Pool::Helpers::kWakeThem, [&](int64_t) {
      ++arrived;
      // One that was just falling asleep is found by the next kernel.
      for (; arrived < kThreads; std::this_thread::yield()) pool.WakeFor(kThreads);
    });
    EXPECT_EQ(arrived, kThreads);
  }
}

TEST(Pool, AJobIsHandedOverOnlyToAWorkerThatIsFree) {
  Pool pool;
  ASSERT_TRUE(pool.Start(2).ok());
  std::latch both_began(2);
  std::latch may_end(1);
  const auto job = [&] {
    both_began.count_down();
    may_end.wait();
  };
  EXPECT_TRUE(pool.TryHandOver(job) && pool.TryHandOver(job));
  both_began.wait();
  EXPECT_FALSE(pool.TryHandOver(job));
  may_end.count_down();
  pool.Stop();
}

TEST(ChunkBatch, EachThreadGoesThroughTheRangeThatItWouldHaveOfOneLoop) {
  for (const int64_t threads : {1, 2, 3, 7, 64}) {
    for (const int64_t chunks : {1, 5, 128, 129, 450, 4097, 10'007}) {
      std::vector<int64_t> next(threads);
      for (int64_t thread = 0; thread < threads; ++thread) next[thread] = thread * chunks / threads;
      for (int64_t done = 0; done < chunks;) {
        const ChunkBatch batch(chunks, done, threads);
        for (int64_t thread = 0, i = 0; thread < threads; ++thread) {
          for (; i < (thread + 1) * batch.count() / threads; ++i)
            ASSERT_EQ(batch[i], next[thread]++) << chunks << " chunks on " << threads;
        }
        done += batch.count();
      }
      for (int64_t thread = 0; thread < threads; ++thread)
        EXPECT_EQ(next[thread], (thread + 1) * chunks / threads);
    }
  }
}

TEST(Window, AStepThatMayPassRunsBesideTheOneBeforeIt) {
  TestEngine engine({.num_devices = 1, .num_threads = 2});
  std::latch both(2);
  const Step step = KernelOf(
      [&](const KernelCall&, int64_t) {
        both.arrive_and_wait();
        return absl::OkStatus();
      },
      {}, {.nanoseconds = 1'000'000});
  Plan plan = PlanOf({step, step, AddOne(kIn, kOut)});
  plan.steps[1].may_pass = 1;
  const Launched launched = engine.Run(std::move(plan));
  EXPECT_EQ(Read(launched.output()), Numbers{2});
}

// Steps of every form, which check that all that they may not pass have ended.
Plan RandomSteps(std::mt19937& random, std::vector<std::atomic<int64_t>>& left, int failing) {
  std::vector<Step> steps;
  for (int i = 0; i < std::ssize(left); ++i) {
    uint32_t may_pass = 0;
    for (int draw = 0; draw < 3; ++draw) may_pass |= random();
    const Kernel::Traits traits = {
        .chunks = random() % 2 == 0 ? 1 : 1 + static_cast<int>(random() % 9),
        .ordered = random() % 4 == 0,
        .nanoseconds = random() % 3 == 0 ? 10 : 100'000};
    left[i] = traits.chunks;
    const auto body = [&left, i, may_pass, traits, failing](const KernelCall&, int64_t chunk) {
      for (int back = 0; back < i; ++back)
        EXPECT_TRUE((back < kStepsInWindow && (may_pass >> back & 1) != 0) ||
                    left[i - 1 - back] == 0);
      if (i == failing) return absl::InternalError("it broke");
      EXPECT_TRUE(!traits.ordered || left[i] == traits.chunks - chunk);
      --left[i];
      return absl::OkStatus();
    };
    steps.emplace_back(KernelOf(body, {}, traits)).may_pass = may_pass;
  }
  return PlanOf(std::move(steps));
}

TEST(Window, EveryStepRunsOnceAndAfterAllThatItMayNotPass) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): tests repeat.
  TestEngine engine({.num_devices = 1, .num_threads = 4});
  for (int round = 0; round < 60; ++round) {
    std::vector<std::atomic<int64_t>> left(70);
    const int failing = round % 3 == 0 ? round : -1;
    const absl::Status status = engine.Run(RandomSteps(random, left, failing)).Await();
    if (failing >= 0) {
      EXPECT_THAT(status, Says("it broke"));
    } else {
      EXPECT_TRUE(status.ok() && std::ranges::none_of(left, [](int64_t n) { return n != 0; }));
    }
  }
}

// Its first read names its chunk, and it notes what each chunk is told to fetch, or -1.
class Fetcher final : public Kernel {
 public:
  Fetcher(int64_t first, int64_t chunks)
      : Kernel({.chunks = chunks, .fetched_buffer = 0}), told(chunks), first_(first) {}

  absl::Status Run(const KernelCall& call, int64_t chunk) const override {
    told[chunk] = call.next_read.data == nullptr ? -1 : call.next_read.rows;
    return absl::OkStatus();
  }
  FirstRead FirstReadOf(const void* buffer, int64_t chunk) const override {
    return {.data = static_cast<const char*>(buffer), .rows = first_ + chunk};
  }

  mutable std::vector<int64_t> told;

 private:
  int64_t first_;
};

TEST(Lanes, AChunkFetchesForTheNextOfItsThreadUnlessThatReadsWhatIsYetToBeWritten) {
  const auto first = std::make_shared<Fetcher>(10, 5);
  const auto second = std::make_shared<Fetcher>(20, 6);
  const auto third = std::make_shared<Fetcher>(30, 1);
  TestEngine engine({.num_devices = 1, .num_threads = 2});
  const Plan plan = PlanOf({{KernelStep{first, {kIn}}},
                            AddOne(kIn, kOut),
                            {KernelStep{second, {kIn}}},
                            {KernelStep{third, {kTemporary}}}});
  ASSERT_TRUE(engine.Run(plan).Await().ok());
  EXPECT_THAT(first->told, testing::ElementsAre(11, 20, 13, 14, 23));
  EXPECT_THAT(second->told, testing::ElementsAre(21, 22, -1, 24, 25, -1));
  EXPECT_THAT(third->told, testing::ElementsAre(-1));
}

TEST(Budget, TheScratchOfAllThreadsCountsAgainstTheMachine) {
  const auto run = [](int threads) {
    TestEngine engine({.num_devices = 1, .num_threads = threads}, 4 * kMiB);
    const Body nothing = [](const KernelCall&, int64_t) { return absl::OkStatus(); };
    return engine.Run(PlanOf({KernelOf(nothing, {}, {.scratch_bytes = kMiB})})).refusal;
  };
  EXPECT_TRUE(run(3).ok());
  EXPECT_THAT(run(5), Says("of the machine's 4"));
}

}  // namespace
}  // namespace keel::runtime
