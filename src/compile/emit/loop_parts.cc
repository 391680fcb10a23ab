// A buffer that is cut has a period, and part p of n touches only the p-th n-th of each period.
#include "compile/emit/loop_parts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "codegen/nest/periods.h"

namespace keel::compile {
namespace {

using codegen::Loop;
using codegen::LoopNest;
using codegen::Statement;
using Kind = Statement::Kind;

// Prefetchers run on past the end of a share, into lines that another core is writing.
constexpr int64_t kLeastRepeatedShareBytes = 512;
constexpr int64_t kMostOwnBytes = 2 * cost::kCacheBytes;

void Flatten(Statement& statement, std::vector<Statement*>& all) {
  all.push_back(&statement);
  for (auto& region : statement.regions) {
    for (Statement& inner : region) Flatten(inner, all);
  }
}

// The longest step that divides a part's share, unless that is much shorter than the loop's own.
std::optional<int64_t> StepWithin(const Loop& loop, int64_t share) {
  for (int64_t step = loop.step; 2 * step >= loop.step; --step) {
    if (share % step == 0) return step;
  }
  return std::nullopt;
}

class PartFinder {
 public:
  explicit PartFinder(codegen::NativeLoop& loop)
      : loop_(loop), is_written_(loop.buffer_bytes.size()), is_cut_(is_written_) {
    Flatten(loop.root, statements_);
    FindCutBuffers();
    std::ranges::copy_if(statements_, std::back_inserter(cut_),
                         [&](const Statement* statement) { return TouchesCut(*statement); });
  }

  runtime::LoopParts Run(int64_t most) {
    const auto is_control = [](const Statement* statement) { return !statement->regions.empty(); };
    const auto pauses = [](const Statement* statement) {
      return statement->iteration_nanoseconds > 0;
    };
    const auto first = std::ranges::find(cut_, Kind::kNest, &Statement::kind);
    runtime::LoopParts parts = LayOutScratch();
    if (first == cut_.end() || std::ranges::any_of(cut_, is_control) ||
        std::ranges::count_if(statements_, pauses) > 1 || parts.scratch_bytes > kMostOwnBytes) {
      return {};
    }
    std::rotate(cut_.begin(), first, first + 1);
    for (int axis = 0; axis < cut_[0]->nest->outer_loops(); ++axis) {
      if (!FindAxes(axis)) continue;
      for (parts.count = static_cast<int32_t>(most); parts.count > 1; --parts.count) {
        if (!Divides(parts.count)) continue;
        Cut(parts.count);
        return parts;
      }
    }
    return {};
  }

 private:
  bool IsLive(int buffer) const { return std::ranges::count(loop_.root.live, buffer) > 0; }

  bool TouchesCut(const Statement& statement) const {
    return std::ranges::any_of(statement.buffers, [&](int buffer) { return is_cut_[buffer]; });
  }

  // The large ones that are written, and whatever is made of those. Every part makes all the rest.
  void FindCutBuffers() {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const Statement* statement : statements_) {
        const bool follows = TouchesCut(*statement);
        for (size_t i = 0; i < statement->buffers.size(); ++i) {
          const int buffer = statement->buffers[i];
          if (!statement->Writes(i) || is_cut_[buffer]) continue;
          is_written_[buffer] = true;
          is_cut_[buffer] = follows || loop_.buffer_bytes[buffer] > codegen::kMaxLocalBytes;
          has_grown = has_grown || is_cut_[buffer];
        }
      }
    }
  }

  // Temporaries share the arena with each other, and the parts do not keep in step.
  runtime::LoopParts LayOutScratch() const {
    runtime::LoopParts parts;
    for (const bool is_counter : {true, false}) {
      for (int buffer = 0; buffer < std::ssize(is_cut_); ++buffer) {
        if (!is_written_[buffer] || is_cut_[buffer] == is_counter || IsLive(buffer) != is_counter)
          continue;
        const int64_t bytes = loop_.buffer_bytes[buffer];
        (is_counter ? parts.counters : parts.temporaries)
            .push_back({buffer, parts.scratch_bytes, bytes});
        parts.scratch_bytes += RoundUp(std::min(bytes, kMostOwnBytes + 1), runtime::kAlignment);
      }
    }
    return parts;
  }

  // Adds the periods that cutting this loop of the statement gives, if they agree with the others.
  bool Agrees(const Statement& statement, int axis) {
    ir::Ints periods = periods_;
    const auto agrees = [&](int buffer, std::optional<int64_t> period) {
      if (periods[buffer] == 0) periods[buffer] = period.value_or(0);
      return periods[buffer] == period;
    };
    if (statement.kind == Kind::kCopy) {
      for (const int buffer : statement.buffers) {
        if (is_cut_[buffer] && !agrees(buffer, loop_.buffer_bytes[buffer])) return false;
      }
    } else {
      const LoopNest& nest = *statement.nest;
      if (nest.loops[axis].kind != Loop::Kind::kParallel) return false;
      for (const codegen::Access& access : nest.Accesses()) {
        const int buffer = statement.buffers[access.buffer];
        if (is_cut_[buffer] && !agrees(buffer, PeriodOf(nest, access, nest.loops[axis],
                                                        statement.offsets[access.buffer]))) {
          return false;
        }
      }
    }
    periods_ = std::move(periods);
    return true;
  }

  // Given that of the first statement, each takes its outermost one that agrees.
  bool FindAxes(int first) {
    periods_.assign(is_cut_.size(), 0);
    axes_ = {first};
    if (!Agrees(*cut_[0], first)) return false;
    for (const Statement* statement : std::span(cut_).subspan(1)) {
      const int count = statement->nest != nullptr ? statement->nest->outer_loops() : 1;
      int axis = 0;
      while (axis < count && !Agrees(*statement, axis)) ++axis;
      if (axis == count) return false;
      axes_.push_back(axis);
    }
    return true;
  }

  bool Divides(int64_t parts) const {
    for (int buffer = 0; buffer < std::ssize(is_cut_); ++buffer) {
      if (!is_cut_[buffer]) continue;
      const int64_t period = periods_[buffer];
      const bool repeats = period < loop_.buffer_bytes[buffer];
      if (period % parts != 0) return false;
      if (IsLive(buffer) && (period / parts < (repeats ? kLeastRepeatedShareBytes : 1) ||
                             period / parts % runtime::kAlignment != 0 ||
                             loop_.buffer_bytes[buffer] <= codegen::kMaxLocalBytes)) {
        return false;
      }
    }
    for (size_t i = 0; i < cut_.size(); ++i) {
      if (cut_[i]->nest == nullptr) continue;
      const Loop& loop = cut_[i]->nest->loops[axes_[i]];
      if (loop.extent % parts != 0 || !StepWithin(loop, loop.extent / parts)) return false;
    }
    return true;
  }

  void Cut(int32_t parts) {
    for (size_t i = 0; i < cut_.size(); ++i) {
      cut_[i]->is_cut = true;
      if (cut_[i]->nest == nullptr) continue;
      auto nest = std::make_shared<LoopNest>(Rebuild(*cut_[i]->nest));
      Loop& loop = nest->loops[axes_[i]];
      loop.piece = loop.extent / parts;
      loop.step = StepWithin(loop, loop.piece).value_or(1);
      cut_[i]->nest = std::move(nest);
    }
    loop_.parts = parts;
    loop_.root.iteration_nanoseconds = CeilDiv(loop_.root.iteration_nanoseconds, parts);
  }

  codegen::NativeLoop& loop_;
  std::vector<Statement*> statements_;
  std::vector<Statement*> cut_;   // Those that touch a buffer that is cut.
  std::vector<int> axes_;         // For each of those, the position of the loop that is cut.
  std::vector<bool> is_written_;  // By buffer, like the next two.
  std::vector<bool> is_cut_;
  ir::Ints periods_;  // In bytes, or 0 while unknown.
};

}  // namespace

runtime::LoopParts CutIntoParts(codegen::NativeLoop& loop, int64_t most) {
  return PartFinder(loop).Run(most);
}

}  // namespace keel::compile
