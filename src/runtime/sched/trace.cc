#include "runtime/sched/trace.h"

#include <pthread.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "runtime/plan/executable.h"

namespace keel::runtime {

struct TrackLog {
  Track track;             // Without its spans.
  std::mutex mutex;        // Guards the spans.
  std::deque<Span> spans;  // The time that a vector takes to grow would count as some step's.
};

namespace {

constexpr int64_t kNotYet = std::numeric_limits<int64_t>::max();
// A run is charged for spans ahead, so that it seldom takes the lock that all runs share.
constexpr int32_t kLeastSpansPerCharge = 4;
constexpr int32_t kMostSpansPerCharge = 256;

struct Recordings {
  std::mutex mutex;  // Guards the rest, and each recording.
  std::vector<Recording*> on;
  int64_t changes = 0;
};

Recordings& AllRecordings() {
  static Recordings* const recordings = [] {
    const auto unlock = [] { AllRecordings().mutex.unlock(); };
    pthread_atfork([] { AllRecordings().mutex.lock(); }, unlock, unlock);
    return new Recordings;
  }();
  return *recordings;
}

template <typename SomeClock = Clock>
int64_t Now() {
  return std::chrono::nanoseconds(SomeClock::now().time_since_epoch()).count();
}

Legend::Entry EntryOf(const Instruction& instruction) {
  Legend::Entry entry = {"copy of a donated argument"};
  if (instruction.kind == Instruction::Kind::kCopy) entry.bytes = instruction.number;
  if (instruction.step == nullptr) return entry;
  entry.name = instruction.step->name;
  entry.location = instruction.step->location;
  entry.may_pass = instruction.step->may_pass;
  entry.is_ordered = instruction.kernel != nullptr && instruction.kernel->traits().ordered;
  if (const auto* collective = std::get_if<CollectiveStep>(&instruction.step->action)) {
    entry.is_collective = true;
    entry.bytes = collective->InputBytes();
  }
  return entry;
}

}  // namespace

Legend LegendOf(const Executable& executable) {
  Legend legend = {executable.plan().name};
  for (const Instruction& instruction : executable.instructions()) {
    legend.instructions.push_back(EntryOf(instruction));
  }
  return legend;
}

Recording::Recording()
    : unix_nanoseconds_(Now<std::chrono::system_clock>()), begin_(Now()), end_(kNotYet) {
  Recordings& all = AllRecordings();
  const std::lock_guard lock(all.mutex);
  all.on.push_back(this);
  Tracer::audience_ = ++all.changes;
}

void Recording::Stop() {
  const std::lock_guard lock(AllRecordings().mutex);
  StopLocked();
}

void Recording::StopLocked() {
  Recordings& all = AllRecordings();
  if (std::erase(all.on, this) == 0) return;
  end_ = Now();
  Tracer::audience_ = all.on.empty() ? Tracer::kNoAudience : ++all.changes;
}

Trace Recording::Read() const {
  std::unique_lock lock(AllRecordings().mutex);
  const std::vector<std::shared_ptr<TrackLog>> logs = logs_;
  const int64_t end = std::min(end_, Now());
  Trace trace = {.unix_nanoseconds = unix_nanoseconds_, .is_full = room_ <= 0};
  lock.unlock();

  for (const auto& log : logs) {
    Track track = log->track;
    std::unique_lock writing(log->mutex);
    track.spans.assign(log->spans.begin(), log->spans.end());
    writing.unlock();
    std::erase_if(track.spans, [&](const Span& span) { return span.begin > end; });
    for (Span& span : track.spans) {
      span.begin -= begin_;
      span.end = std::min(span.end, end) - begin_;
      span.work = std::min(span.work - begin_, span.end);
    }
    if (!track.spans.empty()) trace.tracks.push_back(std::move(track));
  }
  return trace;
}

void Tracer::Enter(const Run& run, int32_t instruction, bool resumes) {
  const bool is_current = audience_of_log_ == audience_.load(std::memory_order_relaxed);
  if (is_current && is_open_ && resumes) return;
  if (!is_current || room_ == 0) Join(run);
  if (log_ == nullptr) return;
  --room_;
  const int64_t now = Now();
  const bool waits = log_->track.legend->instructions[instruction].is_collective;
  const std::lock_guard lock(log_->mutex);
  std::deque<Span>& spans = log_->spans;
  if (is_open_) spans.back().end = now;
  spans.push_back({now, waits ? kNotYet : now, kNotYet, instruction});
  is_open_ = true;
}

// Charges the recordings for the next spans, and starts a new log if they are not the same ones.
void Tracer::Join(const Run& run) {
  const std::shared_ptr<const Legend>& legend = run.executable.legend();
  Recordings& all = AllRecordings();
  const std::lock_guard lock(all.mutex);
  for (size_t i = all.on.size(); i-- > 0;) {
    if (all.on[i]->room_ <= 0) all.on[i]->StopLocked();
  }
  if (audience_of_log_ != audience_) {
    Leave();
    log_.reset();
    audience_of_log_ = audience_;
    if (all.on.empty()) return;
    auto log = std::make_shared<TrackLog>();
    log->track = {run.device, run.run_id, legend};
    for (Recording* recording : all.on) recording->logs_.push_back(log);
    log_ = std::move(log);
  }
  if (log_ == nullptr) return;
  room_ = static_cast<int32_t>(
      std::clamp<int64_t>(std::ssize(log_->spans) / 4, kLeastSpansPerCharge, kMostSpansPerCharge));
  for (Recording* recording : all.on) recording->room_ -= room_;
}

void Tracer::Stamp(int64_t Span::* time) {
  const int64_t now = Now();
  const std::lock_guard lock(log_->mutex);
  log_->spans.back().*time = now;
}

}  // namespace keel::runtime
