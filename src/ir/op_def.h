// The one definition of each op: its attributes, its check, its sharding rule and its meaning.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "ir/attribute.h"
#include "ir/factors.h"
#include "ir/graph.h"

namespace keel::ir {

class Expansion;
struct Element;
struct Position;
class ExprBuilder;

// What computing one element costs, which decides whether fusion may repeat it.
enum class Cost : uint8_t {
  kFree,  // Only index arithmetic.
  kCheap,
  kExpensive,
};

struct OpDef {
  static constexpr int kAnyCount = -1;

  OpKind kind;
  const char* name;
  int operands = kAnyCount;
  int results = 1;
  int regions = 0;
  // An op has exactly these, in any order, and before partitioning perhaps a sharding.
  std::span<const AttributeSpec> attributes;
  // Runs once the counts and the kinds of attributes are known to be right.
  absl::Status (*check)(const Op&) = nullptr;
  // Null: every operand is needed whole, or the partitioner knows the op itself.
  FactorRule (*factors)(const Op&) = nullptr;

  // An op that can be fused has one of the next two.
  // An elementwise op: the result's element from the operands' elements.
  Element (*compute)(ExprBuilder&, const Op&, std::span<const Element>) = nullptr;
  // Any other: the result's element at a position, from elements of the operands that it asks for.
  Element (*expand)(Expansion&, const Op&, const Position&) = nullptr;
  Cost cost = Cost::kCheap;
  bool updates = false;  // Overwrites its first operand, unless little of its result is read.
  bool takes_any_arrangement = false;  // A routine that is told its buffers' strides.
  bool is_own = false;                 // Not StableHLO's: only Keel's passes make it.

  bool is_elementwise() const { return compute != nullptr; }
  bool is_fusable() const { return compute != nullptr || (expand != nullptr && !updates); }
};

const OpDef& DefOf(OpKind kind);
// That of the op which the user wrote, if this is a lowered form of it.
const char* NameForUsers(OpKind kind);
// By StableHLO's name without the dialect. Null for an unknown name or an op of Keel's own.
const OpDef* FindOpDef(std::string_view name);

// Whether the op, or one within it, must run even if nothing uses its results.
bool HasSideEffect(const Op& op);
// Whether running it more or less often shows only in the time. A barrier exists to keep equal
// computations apart, and a collective must meet its peers.
bool IsMovable(const Op& op);
bool IsCollective(OpKind kind);

}  // namespace keel::ir
