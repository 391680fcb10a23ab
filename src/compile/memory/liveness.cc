#include "compile/memory/liveness.h"

#include <algorithm>

namespace keel::compile {
namespace {

int64_t CountTicks(const Task& task) {
  int64_t ticks = 2;
  for (const Tasks& region : task.regions) {
    for (const Task& inner : region) ticks += CountTicks(inner);
  }
  return ticks;
}

class Walker {
 public:
  explicit Walker(const Flow& flow) : births_(flow.tensors.size()) {
    liveness_.tensors.resize(flow.tensors.size());
  }

  Liveness Take() { return std::move(liveness_); }

  void Walk(const Tasks& tasks) {
    for (const Task& task : tasks) {
      if (task.kind != Task::Kind::kWhile) {
        for (const Touch& touch : task.touches) Record(touch);
      }
      if (task.regions.empty()) {
        now_ += 2;
      } else {
        WalkRegions(task);
      }
    }
  }

 private:
  struct Birth {
    int64_t tick = -1;
    size_t depth = 0;
  };

  struct Scope {
    bool is_loop;
    int64_t begin;  // Of the loop or of the whole case.
    int64_t end;
    int64_t branch_begin;
  };

  void WalkRegions(const Task& task) {
    liveness_.first_tick[&task] = now_;
    const int64_t end = now_ + CountTicks(task);
    now_ += 2;
    scopes_.push_back({task.kind == Task::Kind::kWhile, now_, end, now_});
    // The state is made anew in each iteration, so it need not outlast one.
    for (const TensorId tensor : task.carried) births_[tensor].depth = scopes_.size();
    for (const Tasks& region : task.regions) {
      scopes_.back().branch_begin = now_;
      Walk(region);
    }
    scopes_.pop_back();
  }

  // Keeps the tensor along the way from where it was made: through the whole of a loop that uses
  // it, but not through the branches that this use is not in.
  void Record(const Touch& touch) {
    Birth& birth = births_[touch.tensor];
    if (birth.tick < 0) birth = {touch.writes && touch.in_step ? now_ + 1 : now_, scopes_.size()};
    Lifetime& lifetime = liveness_.tensors[touch.tensor];
    int64_t from = birth.tick;
    for (size_t depth = birth.depth; depth < scopes_.size(); ++depth) {
      const Scope& scope = scopes_[depth];
      if (scope.is_loop) return lifetime.Add(from, scope.end);
      lifetime.Add(from, scope.begin);
      from = scope.branch_begin;
    }
    lifetime.Add(from, touch.in_step && !touch.writes ? now_ + 1 : now_ + 2);
  }

  Liveness liveness_;
  std::vector<Birth> births_;
  std::vector<Scope> scopes_;
  int64_t now_ = 0;
};

}  // namespace

void Lifetime::Add(int64_t begin, int64_t end) {
  auto next = ranges_.upper_bound(begin);
  if (next != ranges_.begin() && std::prev(next)->second >= begin) --next;
  for (; next != ranges_.end() && next->first <= end; next = ranges_.erase(next)) {
    begin = std::min(begin, next->first);
    end = std::max(end, next->second);
  }
  ranges_.emplace_hint(next, begin, end);
}

void Lifetime::Absorb(Lifetime& other) {
  if (ranges_.size() < other.ranges_.size()) ranges_.swap(other.ranges_);
  for (const auto& [begin, end] : other.ranges_) Add(begin, end);
  other.ranges_.clear();
}

bool Lifetime::Overlaps(int64_t begin, int64_t end) const {
  const auto after = ranges_.lower_bound(end);
  return after != ranges_.begin() && std::prev(after)->second > begin;
}

bool Lifetime::Overlaps(const Lifetime& other) const {
  if (ranges_.size() < other.ranges_.size()) return other.Overlaps(*this);
  return std::ranges::any_of(
      other.ranges_, [&](const auto& range) { return Overlaps(range.first, range.second); });
}

bool Lifetime::Contains(int64_t tick) const { return Overlaps(tick, tick + 1); }

Liveness FindLiveness(const Flow& flow) {
  Walker walker(flow);
  walker.Walk(flow.tasks);
  return walker.Take();
}

}  // namespace keel::compile
