#include "compile/tile/kernels.h"

#include <algorithm>
#include <utility>

#include "base/cost_model.h"
#include "base/status.h"
#include "codegen/nest/schedule.h"
#include "codegen/nest/specialize.h"
#include "compile/tile/nests.h"

namespace keel::compile {
namespace {

using ir::Value;

// A guess at how often a loop runs.
constexpr double kTrips = 8;

absl::StatusOr<GroupNests> Build(const Group& group, const Fusion& fusion,
                                 const Arrangement& arrangement) {
  KEEL_ASSIGN(BuiltNest built, BuildNest(group, fusion, arrangement));
  GroupNests nests = {std::move(built.operands), std::move(built.in_step)};
  for (codegen::LoopNest& piece : codegen::Specialize(built.nest))
    nests.pieces.push_back(codegen::Schedule(std::move(piece)));
  if (nests.pieces.size() > 1) nests.in_step.assign(nests.in_step.size(), false);
  return nests;
}

double Nanoseconds(const GroupNests& nests) {
  double total = 0;
  for (const auto& piece : nests.pieces) {
    for (const codegen::LoopNest& nest : piece) total += static_cast<double>(nest.nanoseconds);
  }
  return total;
}

// Kernels that share a rearranged tensor decide together: each is built both ways.
class Chooser {
 public:
  Chooser(const ir::Block& program, const Fusion& fusion)
      : fusion_(fusion), families_(program, fusion) {}

  absl::Status BuildRowMajor(const ir::Block& block, double runs) {
    for (const auto& op : block.ops) {
      for (const ir::Block& region : op->regions)
        KEEL_RETURN_IF_ERROR(
            BuildRowMajor(region, op->kind == ir::OpKind::kWhile ? runs * kTrips : runs));
      const auto groups = fusion_.groups_by_root.find(op.get());
      if (groups == fusion_.groups_by_root.end()) continue;
      for (const Group* group : groups->second) {
        KEEL_ASSIGN(kernels_.by_group[group], Build(*group, fusion_, {}));
        NoteCandidate(*group, runs);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernels> Choose() && {
    for (const Candidate& candidate : candidates_)
      times_[families_.HeadOf(candidate.value)].row_major +=
          candidate.TimeOf(kernels_.by_group[candidate.group]);
    for (Candidate& candidate : candidates_) {
      Times& times = times_[families_.HeadOf(candidate.value)];
      if (!times.MayGain()) continue;
      KEEL_ASSIGN(candidate.rearranged, Build(*candidate.group, fusion_, families_.arrangement()));
      times.rearranged += candidate.TimeOf(candidate.rearranged);
    }
    for (Candidate& candidate : candidates_) {
      if (times_[families_.HeadOf(candidate.value)].MayGain())
        kernels_.by_group[candidate.group] = std::move(candidate.rearranged);
    }
    for (const auto& [value, dim] : families_.arrangement()) {
      if (times_[families_.HeadOf(value)].MayGain()) kernels_.arrangement[value] = dim;
    }
    return std::move(kernels_);
  }

 private:
  struct Candidate {
    const Group* group;
    const Value* value;  // One of its tensors that could be rearranged.
    double runs;
    GroupNests rearranged;

    double TimeOf(const GroupNests& nests) const { return runs * Nanoseconds(nests); }
  };

  struct Times {
    double row_major = 0;
    double rearranged = 0;

    bool MayGain() const { return (1.15 * rearranged) + cost::kWorthUnrolling < row_major; }
  };

  void NoteCandidate(const Group& group, double runs) {
    const Value* first = nullptr;
    for (const Value* value : kernels_.by_group[&group].operands) {
      if (!families_.arrangement().contains(value)) continue;
      if (first == nullptr) first = value;
      families_.Join(value, first);
    }
    if (first != nullptr) candidates_.push_back({&group, first, runs});
  }

  const Fusion& fusion_;
  Families families_;
  Kernels kernels_;
  std::vector<Candidate> candidates_;
  absl::flat_hash_map<const Value*, Times> times_;  // By head.
};

}  // namespace

absl::StatusOr<Kernels> BuildKernels(const ir::Block& program, const Fusion& fusion) {
  Chooser chooser(program, fusion);
  KEEL_RETURN_IF_ERROR(chooser.BuildRowMajor(program, 1));
  return std::move(chooser).Choose();
}

}  // namespace keel::compile
