#include "compile/fuse/fusibility.h"

#include <limits>

#include "absl/container/flat_hash_set.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Value;

constexpr int kMaxRepeatedOps = 6;
// A fused concatenate computes every operand at every position.
constexpr size_t kMaxFusedParts = 8;
constexpr int64_t kMaxFusedConcatenation = 4096;
constexpr int64_t kMaxFusedTranspose = 4096;
constexpr size_t kMaxSearchedOps = 256;

// A kernel would have to gather every element from a cache line of its own.
bool NeedsBlocking(const ir::Op& transpose) {
  const ir::Ints& dims = transpose.operand_type(0).dims;
  int64_t last = std::ssize(dims) - 1;
  while (dims[last] == 1) --last;
  ir::Ints order = transpose.Get(ir::attr::kPermutation);
  while (dims[order.back()] == 1) order.pop_back();
  return order.back() != last && transpose.type().elements() > kMaxFusedTranspose && dims[last] > 4;
}

}  // namespace

Role RoleOf(const ir::Op& op) {
  switch (op.kind) {
    case kConstant:
      return AsConstant(op.result())->is_splat() ? Role::kInline : Role::kData;
    case kTranspose:
      return NeedsBlocking(op) ? Role::kStandalone : Role::kInline;
    case kConcatenate:
      return op.operands.size() <= kMaxFusedParts && op.type().elements() <= kMaxFusedConcatenation
                 ? Role::kInline
                 : Role::kRoot;
    case kDotGeneral:
    case kReduce:
    case kReduceWindow:
      return Role::kReduction;
    case kConvolution:
    case kCumulative:
    case kDynamicUpdateSlice:
    case kScatter:
    case kScatterToSelected:
      return Role::kRoot;
    default:
      return DefOf(op.kind).is_fusable() ? Role::kInline : Role::kStandalone;
  }
}

bool Rereads(const ir::Op& op, int operand) {
  const int64_t elements = op.operand_type(operand).elements();
  switch (op.kind) {
    case kDotGeneral: {
      int64_t contracted = 1;
      for (const int64_t dim : op.Get(ir::attr::kLhsContractingDimensions))
        contracted *= op.operand_type(0).dims[dim];
      return op.type().elements() > elements / contracted;
    }
    case kConvolution:
      return true;
    case kReduceWindow:
    case kScatterToSelected: {
      const ir::Ints& window = op.Get(ir::attr::kWindowDimensions);
      for (size_t d = 0; d < window.size(); ++d) {
        if (window[d] > op.Get(ir::attr::kWindowStrides)[d]) return true;
      }
      return false;
    }
    case kScatter:
      return op.operands.back()->type.elements() > 2 * elements;
    case kBroadcastInDim:
      return true;
    case kGather:
    case kPad:
      return op.type().elements() > 2 * elements;
    default:
      return false;
  }
}

Repeatability::Repeatability(const ir::Block& block) {
  for (const auto& op : block.ops) Add(*op);
}

// Repeating is worth it while it reads no more than the one large tensor that storing would.
void Repeatability::Add(const ir::Op& op) {
  const ir::Cost cost = DefOf(op.kind).cost;
  if (RoleOf(op) != Role::kInline || cost == ir::Cost::kExpensive) return;
  Entry entry = {.weight = cost == ir::Cost::kFree ? 0 : 1};
  for (const Value* operand : op.operands) {
    const auto found = entries_.find(operand);
    const Entry input = found == entries_.end() ? Entry{0, operand} : found->second;
    entry.weight += input.weight;
    if (input.large_input == nullptr || input.large_input == entry.large_input) continue;
    const int64_t elements = input.large_input->type.elements();
    if (elements == 1 || 2 * elements <= op.type().elements()) continue;
    if (entry.large_input != nullptr) return;
    entry.large_input = input.large_input;
  }
  if (entry.weight <= kMaxRepeatedOps) entries_[op.result()] = entry;
}

int Repeatability::Weight(const Value* value) const {
  const auto found = entries_.find(value);
  return found == entries_.end() ? std::numeric_limits<int>::max() : found->second.weight;
}

bool MayRead(const Value* value, const Value* target) {
  std::vector<const Value*> pending = {value};
  absl::flat_hash_set<const Value*> seen;
  while (!pending.empty() && seen.size() < kMaxSearchedOps) {
    const Value* next = pending.back();
    pending.pop_back();
    if (next == target) return true;
    if (next->op == nullptr || RoleOf(*next->op) != Role::kInline || !seen.insert(next).second)
      continue;
    pending.insert(pending.end(), next->op->operands.begin(), next->op->operands.end());
  }
  return false;
}

}  // namespace keel::compile
