#include "runtime/sched/boards.h"

#include <algorithm>
#include <bit>

#include "runtime/sched/lanes.h"

namespace keel::runtime {
namespace {

constexpr int kMostLanes = 256;
constexpr auto kRelaxedOrder = std::memory_order_relaxed;

uint64_t BitOf(Boards::Board board) { return uint64_t{1} << board; }
uint32_t NextOf(uint64_t range) { return static_cast<uint32_t>(range); }
uint32_t EndOf(uint64_t range) { return static_cast<uint32_t>(range >> 32); }

}  // namespace

Boards::Boards(int threads)
    : threads_(threads),
      most_lanes_(std::min(threads, kMostLanes)),
      lanes_(std::tuple_size_v<decltype(boards_)> * most_lanes_) {}

Boards::Board Boards::Post(int32_t count, const Body& body) {
  Board board = kNone;
  uint64_t used = in_use_.load(kRelaxedOrder);
  do {
    board = std::countr_one(used);
    if (board == std::ssize(boards_)) return kNone;
  } while (!in_use_.compare_exchange_weak(used, used | BitOf(board), std::memory_order_acquire));

  Entry& entry = boards_[board];
  const int lanes = std::min(most_lanes_, count);
  entry.body = &body;
  entry.lanes.store(lanes, kRelaxedOrder);
  entry.serial.store(serials_.fetch_add(1, kRelaxedOrder), kRelaxedOrder);
  entry.lanes_left.store(lanes, kRelaxedOrder);
  entry.unfinished.store(count, kRelaxedOrder);
  // Before anything can be claimed, for the last claim clears it.
  open_.fetch_or(BitOf(board));
  const auto start = [&](int lane) -> uint64_t { return Lanes{count, lanes}.Start(lane); };
  for (int i = 0; i < lanes; ++i)
    LanesOf(board)[i].range.store((start(i + 1) << 32) | start(i), std::memory_order_release);
  return board;
}

void Boards::Work(Board board, int seat) { Take(board, seat, 0); }

void Boards::Release(Board board) { in_use_.fetch_and(~BitOf(board), std::memory_order_release); }

bool Boards::Help(int seat, const std::atomic<int>& urgent) {
  uint64_t open = open_.load(std::memory_order_acquire);
  if (open == 0) return false;
  Board oldest = std::countr_zero(open);
  while ((open &= open - 1) != 0) {
    const Board other = std::countr_zero(open);
    if (boards_[other].serial.load(kRelaxedOrder) < boards_[oldest].serial.load(kRelaxedOrder))
      oldest = other;
  }
  Take(oldest, seat, urgent);
  return true;
}

void Boards::Take(Board board, int seat, const std::atomic<int>& urgent) {
  Entry& entry = boards_[board];
  const auto lanes = static_cast<unsigned>(entry.lanes.load(kRelaxedOrder));
  const unsigned own = seat * lanes / threads_;
  int32_t done = 0;
  // Seats that share a cache differ in their low bits.
  for (unsigned distance = 0; distance < std::bit_ceil(lanes) && HasUnclaimed(board); ++distance) {
    if ((own ^ distance) >= lanes) continue;
    std::atomic<uint64_t>& lane = LanesOf(board)[own ^ distance].range;
    for (uint64_t range = lane.load(kRelaxedOrder); NextOf(range) < EndOf(range) && urgent == 0;
         ++range) {
      range = lane.fetch_add(1, std::memory_order_acquire);
      if (NextOf(range) >= EndOf(range)) break;
      if (NextOf(range) + 1 == EndOf(range) && entry.lanes_left.fetch_sub(1, kRelaxedOrder) == 1)
        open_.fetch_and(~BitOf(board), kRelaxedOrder);
      (*entry.body)(NextOf(range));
      ++done;
    }
  }
  if (done > 0) entry.unfinished.fetch_sub(done, std::memory_order_release);
}

}  // namespace keel::runtime
