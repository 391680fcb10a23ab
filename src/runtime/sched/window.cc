#include "runtime/sched/window.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/cost_model.h"
#include "runtime/sched/spin.h"

namespace keel::runtime {
namespace {

// The chunks of an ordered kernel are one unit.
int64_t UnitsOf(const Instruction& step) {
  return step.kernel == nullptr || step.kernel->traits().ordered ? 1 : step.kernel->traits().chunks;
}

// Only the driver starts steps, so it leaves such a one to others while it has something else to
// do.
bool WouldHoldUpDriver(const Instruction& step) {
  return UnitsOf(step) == 1 && step.is_passed && step.kernel->traits().nanoseconds >= cost::kChunk;
}

void RunWhole(const Window::Runner& runner, const Instruction& step, void* const* buffers) {
  const int64_t chunks = step.kernel == nullptr ? 1 : step.kernel->traits().chunks;
  for (int64_t chunk = 0; chunk < chunks; ++chunk) runner.RunChunk(step, buffers, chunk);
}

}  // namespace

void Window::Flight::operator()(int64_t unit) const {
  if (step->kernel->traits().ordered) return RunWhole(*runner, *step, buffers);
  runner->RunChunk(*step, buffers, unit);
}

Window::Window(const Runner& runner, Pool& pool, int32_t most_addresses)
    : runner_(runner),
      pool_(pool),
      most_addresses_(most_addresses),
      buffers_(static_cast<size_t>(kMostFlights + 1) * most_addresses) {}

void Window::Finish(const Instruction& step, Pool::Helpers helpers) {
  first_ = &step;
  for (Retire(); (ended_ & 1) == 0; Retire()) {
    const uint64_t before = ended_;
    StartWhatIsReady(helpers);
    if (ended_ == before) WorkOrWait();
  }
  ++first_;
  started_ >>= 1;
  ended_ >>= 1;
}

void Window::Drain() {
  for (Retire(); started_ != ended_; Retire()) WorkOrWait();
}

bool Window::IsReady(int position) const {
  const uint32_t may_pass = first_[position].step->may_pass;
  for (uint64_t open = ~ended_ & ((uint64_t{1} << position) - 1); open != 0; open &= open - 1) {
    if ((may_pass >> (position - 1 - std::countr_zero(open)) & 1) == 0) return false;
  }
  return true;
}

// No more than keeps the threads busy while the driver runs a chunk, or the caches would suffer.
void Window::StartWhatIsReady(Pool::Helpers helpers) {
  int loops = 0;
  int64_t units = 0;
  for (const Flight& flight : flights_) {
    if (flight.step == nullptr || !pool_.boards().HasUnclaimed(flight.board)) continue;
    ++loops;
    units += UnitsOf(*flight.step);
  }
  const Instruction* own = nullptr;
  for (int i = 0; i <= kStepsInWindow && first_[i].may_overlap; ++i) {
    if (loops >= 2 && units >= int64_t{2} * pool_.threads()) break;
    if ((started_ >> i & 1) != 0 || !IsReady(i)) continue;
    const Instruction& step = first_[i];
    if (step.kind != Instruction::Kind::kKernel) {
      RunHere(step);
      continue;
    }
    // A kernel that cannot be cut stays where its inputs probably are.
    if ((units == 0 && UnitsOf(step) == 1 && !WouldHoldUpDriver(step)) || !Post(step)) {
      if (own != nullptr) break;
      own = &step;
    }
    ++loops;
    units += UnitsOf(step);
  }
  if (helpers == Pool::Helpers::kWakeThem) pool_.WakeFor(units);
  if (own != nullptr) RunHere(*own);
}

void Window::RunHere(const Instruction& step) {
  void** buffers = buffers_.data() + (int64_t{kMostFlights} * most_addresses_);
  runner_.Bind(step, buffers);
  RunWhole(runner_, step, buffers);
  started_ |= uint64_t{1} << (&step - first_);
  ended_ |= uint64_t{1} << (&step - first_);
}

bool Window::Post(const Instruction& step) {
  auto* flight = std::ranges::find(flights_, nullptr, &Flight::step);
  if (flight == flights_.end()) return false;
  flight->runner = &runner_;
  flight->step = &step;
  flight->buffers = buffers_.data() + ((flight - flights_.begin()) * most_addresses_);
  runner_.Bind(step, flight->buffers);
  flight->board =
      pool_.boards().Post(static_cast<int32_t>(UnitsOf(step)), flight->body.emplace(*flight));
  if (flight->board == Boards::kNone) {
    flight->step = nullptr;
    return false;
  }
  started_ |= uint64_t{1} << (&step - first_);
  return true;
}

bool Window::HasEnded(const Flight& flight) const {
  return flight.step != nullptr && pool_.boards().HasEnded(flight.board);
}

void Window::WorkOrWait() {
  const Flight* next = nullptr;
  const auto rank = [](const Flight& flight) {
    return std::pair(WouldHoldUpDriver(*flight.step), flight.step);
  };
  for (const Flight& flight : flights_) {
    if (flight.step != nullptr && pool_.boards().HasUnclaimed(flight.board) &&
        (next == nullptr || rank(flight) < rank(*next))) {
      next = &flight;
    }
  }
  if (next != nullptr) return pool_.boards().Work(next->board, pool_.Seat());
  AwaitHelpers([&] {
    return std::ranges::any_of(flights_, [&](const Flight& flight) { return HasEnded(flight); });
  });
}

void Window::Retire() {
  for (Flight& flight : flights_) {
    if (!HasEnded(flight)) continue;
    pool_.boards().Release(flight.board);
    ended_ |= uint64_t{1} << (flight.step - first_);
    flight.step = nullptr;
  }
}

}  // namespace keel::runtime
