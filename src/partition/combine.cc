#include "partition/combine.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/arithmetic.h"
#include "base/units.h"
#include "ir/builder.h"
#include "ir/op_def.h"
#include "partition/shard_builder.h"

namespace keel::partition {
namespace {

using ir::OpKind;
using Ops = std::vector<std::unique_ptr<ir::Op>>;

// The most memory that waiting may keep alive. Against more than this, a meeting costs little.
constexpr int64_t kMaxHeldBytes = kMiB;
constexpr size_t kMaxBatches = 8;

bool Matches(const ir::Op& a, const ir::Op& b) {
  return a.type().element == b.type().element &&
         CombinerKind(a.regions[0]) == CombinerKind(b.regions[0]) &&
         a.Get(ir::attr::kReplicaGroups) == b.Get(ir::attr::kReplicaGroups);
}

// Holds all_reduces back, with the small ops that use them, until something needs their results.
class Batcher {
 public:
  Batcher(ir::ValueMap& replaced, Ops& removed) : replaced_(replaced), removed_(removed) {}

  Ops Reorder(Ops ops) && {
    for (std::unique_ptr<ir::Op>& op : ops) Add(std::move(op));
    Flush();
    return std::move(done_);
  }

 private:
  void Add(std::unique_ptr<ir::Op> op) {
    const bool depends =
        std::ranges::any_of(op->operands, [&](const ir::Value* v) { return held_.contains(v); });
    const bool joins = op->kind == OpKind::kAllReduce && CombinerKind(op->regions[0]);
    const bool is_collective = ir::IsCollective(op->kind);
    const bool is_fence = op->kind == OpKind::kWhile || op->kind == OpKind::kCase ||
                          op->kind == OpKind::kCustomCall ||
                          op->kind == OpKind::kOptimizationBarrier || (is_collective && depends);
    if (is_fence) Flush();
    const bool waits = joins || (depends && !is_fence);
    const int64_t bytes = waits ? NewlyHeldBytes(*op) : 0;
    if (!waits || (joins && bytes > kMaxHeldBytes)) return done_.push_back(std::move(op));
    if (SaturatingAdd(held_bytes_, bytes) > kMaxHeldBytes || batches_.size() > kMaxBatches) {
      Flush();
      if (!joins) return done_.push_back(std::move(op));
    }
    held_bytes_ += bytes;
    for (const ir::Value& result : op->results) held_.insert(&result);
    (joins ? BatchFor(*op) : users_).push_back(std::move(op));
  }

  int64_t NewlyHeldBytes(const ir::Op& op) const {
    int64_t bytes = 0;
    for (const ir::Value* operand : op.operands) {
      if (!held_.contains(operand)) bytes = SaturatingAdd(bytes, operand->type.bytes());
    }
    return bytes;
  }

  Ops& BatchFor(const ir::Op& op) {
    for (Ops& batch : batches_) {
      if (Matches(*batch[0], op)) return batch;
    }
    return batches_.emplace_back();
  }

  void Flush() {
    for (Ops& batch : batches_) {
      done_.push_back(batch.size() == 1 ? std::move(batch[0]) : Merge(batch));
    }
    std::ranges::move(users_, std::back_inserter(done_));
    batches_.clear();
    users_.clear();
    held_.clear();
    held_bytes_ = 0;
  }

  std::unique_ptr<ir::Op> Merge(Ops& batch) {
    ir::Values operands;
    ir::Values results;
    for (const auto& op : batch) {
      operands.insert(operands.end(), op->operands.begin(), op->operands.end());
      for (ir::Value& result : op->results) results.push_back(&result);
    }
    auto merged = std::make_unique<ir::Op>(OpKind::kAllReduce, std::move(operands),
                                           ir::TypesOf(results), std::move(batch[0]->attributes));
    merged->regions = std::move(batch[0]->regions);
    merged->location = batch[0]->location;
    for (ir::Value& result : merged->results) replaced_[results[result.index]] = &result;
    std::ranges::move(batch, std::back_inserter(removed_));
    return merged;
  }

  ir::ValueMap& replaced_;
  Ops& removed_;
  Ops done_;
  std::vector<Ops> batches_;
  Ops users_;
  absl::flat_hash_set<const ir::Value*> held_;
  int64_t held_bytes_ = 0;
};

void Combine(ir::Block& block, ir::ValueMap& replaced, Ops& removed) {
  block.ops = Batcher(replaced, removed).Reorder(std::move(block.ops));
  for (const auto& op : block.ops) {
    // Not in a case: devices that take different branches must still meet in the same collectives.
    if (op->kind != OpKind::kWhile) continue;
    for (ir::Block& region : op->regions) Combine(region, replaced, removed);
  }
}

void Replace(ir::Block& block, const ir::ValueMap& replaced) {
  for (const auto& op : block.ops) {
    op->operands = ir::Remap(op->operands, replaced);
    for (ir::Block& region : op->regions) Replace(region, replaced);
  }
  block.results = ir::Remap(block.results, replaced);
}

}  // namespace

void CombineAllReduces(ir::Block& block) {
  ir::ValueMap replaced;
  Ops removed;  // Kept until the end, since their results are the keys of `replaced`.
  Combine(block, replaced, removed);
  if (!replaced.empty()) Replace(block, replaced);
}

}  // namespace keel::partition
