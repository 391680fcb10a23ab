#include "runtime/launch/waiting.h"

#include <array>
#include <cstdint>
#include <utility>

#include "base/clock.h"
#include "base/cost_model.h"

namespace keel::runtime {
namespace {

struct Habits {
  const void*& SlotOf(const void* program) {
    return awaited[reinterpret_cast<uintptr_t>(program) % awaited.size()];
  }

  std::array<const void*, 31> awaited = {};
  const void* latest = nullptr;
  Clock::time_point returned;
};

thread_local Habits habits;

}  // namespace

bool AwaitedLastLaunchOf(const void* program) { return habits.SlotOf(program) == program; }

void NoteLaunch(const void* program) {
  habits.latest = program;
  if (program == nullptr) return;
  habits.SlotOf(program) = nullptr;
  habits.returned = Clock::now();
}

void NoteWaiting() {
  const void* program = std::exchange(habits.latest, nullptr);
  if (program != nullptr && Clock::now() - habits.returned < cost::kAtOnce)
    habits.SlotOf(program) = program;
}

}  // namespace keel::runtime
