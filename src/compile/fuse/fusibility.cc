#include "compile/fuse/fusibility.h"

#include <limits>

#include "absl/container/flat_hash_set.h"
#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "base/units.h"
#include "ir/contraction_dims.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Value;

// In cheap ops for an element. A tensor that leaves the cache takes longer to write and read again.
constexpr int kMaxRepeatedWeight = 6;
constexpr int kMaxRepeatedWeightBeyondCache = 14;
constexpr int kWeightOfDivision = 7;
constexpr int64_t kBeyondCacheBytes = 4 * kMiB;
// A kernel that is not cut at the seams computes every part at every position.
constexpr size_t kMaxPartsAtEveryPosition = 8;
constexpr int64_t kMaxFusedConcatenation = 4096;
constexpr size_t kMaxPartsInKernel = 32;
constexpr int64_t kMaxFusedTranspose = 4096;
constexpr int64_t kMaxFusedTransposedMatrix = 256;
// Up to this size a splat is written out at compile time, which is quicker than compiling a kernel.
constexpr int64_t kMaxSplatBytes = 4096;
constexpr size_t kMaxSearchedOps = 256;

// A kernel would have to gather every element from a cache line of its own.
bool NeedsBlocking(const ir::Op& transpose) {
  const ir::Ints& dims = transpose.operand_type(0).dims;
  int64_t last = std::ssize(dims) - 1;
  while (dims[last] == 1) --last;
  ir::Ints order = transpose.Get(ir::attr::kPermutation);
  while (dims[order.back()] == 1) order.pop_back();
  const auto moved = std::ranges::mismatch(order, ir::Sequence(std::ssize(order))).in1;
  const int64_t matrix = SaturatingProduct(std::span(dims).subspan(moved - order.begin()));
  return order.back() != last && transpose.type().elements() > kMaxFusedTranspose &&
         dims[last] > cost::kShortAxis && dims[order.back()] > 2 * cost::kShortAxis &&
         matrix > kMaxFusedTransposedMatrix;
}

}  // namespace

Role RoleOf(const ir::Op& op) {
  switch (op.kind) {
    case kConstant:
      return AsSplat(op.result()) != nullptr && op.type().bytes() > kMaxSplatBytes ? Role::kInline
                                                                                   : Role::kData;
    case kTranspose:
      return NeedsBlocking(op) ? Role::kStandalone : Role::kInline;
    case kConcatenate:
      if (op.operands.size() > kMaxPartsInKernel) return Role::kRoot;
      return op.operands.size() <= kMaxPartsAtEveryPosition &&
                     op.type().elements() <= kMaxFusedConcatenation
                 ? Role::kInline
                 : Role::kSeamed;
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

bool IsInnerProduct(const ir::Op& op) {
  if (op.kind != kDotGeneral) return false;
  const ir::DotSide left(op, 0);
  const ir::DotSide right(op, 1);
  return left.free.empty() && right.free.empty() && left.batch == right.batch &&
         left.contracting == right.contracting;
}

bool RepeatsAlongShortAxis(const ir::Op& op) {
  if (op.kind != kBroadcastInDim || op.operand_type(0).elements() < cost::kWorthOnePassElements)
    return false;
  const ir::Ints& mapping = op.Get(ir::attr::kBroadcastDimensions);
  const int64_t last = op.type().dims.back();
  return last <= cost::kShortAxis && op.type().elements() == last * op.operand_type(0).elements() &&
         std::ranges::is_sorted(mapping) &&
         (mapping.back() != op.type().rank() - 1 || op.operand_type(0).dims.back() == 1);
}

bool TakesWindows(const ir::Op& op) {
  return op.kind == kMatmul || op.kind == kChannelsLastConvolution || op.kind == kKernelGradient;
}

bool IsContiguousSlice(const ir::Op& op) {
  if (op.kind != kSlice && op.kind != kDynamicSlice) return false;
  const ir::Ints& part = op.type().dims;
  const auto* first = std::ranges::find_if(part, [](int64_t size) { return size > 1; });
  if (first == part.end()) return false;
  const auto dim = first - part.begin();
  const bool is_dense = op.kind == kSlice ? op.Get(ir::attr::kStrides)[dim] == 1
                                          : BitWidth(op.operand_type(1).element) >= 8;
  return is_dense && std::equal(first + 1, part.end(), op.operand_type(0).dims.begin() + dim + 1);
}

Repeatability::Repeatability(const ir::Block& block) {
  for (const auto& op : block.ops) Add(*op);
}

// Repeating is worth it while it reads no more than the one large tensor that storing would.
void Repeatability::Add(const ir::Op& op) {
  if (op.results.size() != 1) return;
  const ir::Cost cost = DefOf(op.kind).cost;
  const bool divides = op.kind == kDivide && IsFloat(op.type().element);
  const bool gives_elements = RoleHere(op) == Role::kInline || AsSplat(op.result()) != nullptr;
  if (!gives_elements || (cost == ir::Cost::kExpensive && !divides)) return;
  Entry entry = {.weight = divides ? kWeightOfDivision : static_cast<int>(cost != ir::Cost::kFree)};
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
  const bool is_large = op.type().bytes() >= kBeyondCacheBytes;
  if (entry.weight <= (is_large ? kMaxRepeatedWeightBeyondCache : kMaxRepeatedWeight))
    entries_[op.result()] = entry;
}

Role Repeatability::RoleHere(const ir::Op& op) const {
  const auto source = op.kind == kTranspose ? entries_.find(op.operands[0]) : entries_.end();
  return source != entries_.end() && source->second.large_input == nullptr ? Role::kInline
                                                                           : RoleOf(op);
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
    if (next->op == nullptr || !DefOf(next->op->kind).is_fusable() || !seen.insert(next).second)
      continue;
    pending.insert(pending.end(), next->op->operands.begin(), next->op->operands.end());
  }
  return false;
}

}  // namespace keel::compile
