// The program: blocks of ops in SSA form, each op after the ones that it uses.
//
// There are no functions and no tuples; the reader inlines and flattens them. The regions of
// while and case may use values of enclosing blocks. A pass goes through a whole block, so
// values keep no list of their users. Nothing may recurse on a chain of ops, only on nesting.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/attribute_keys.h"
#include "ir/op_kind.h"
#include "ir/type.h"

namespace keel::ir {

// The reader refuses deeper nesting of regions, so that passes can recurse on it.
inline constexpr int kMaxNesting = 128;

struct SourceLine {
  std::string file;
  int64_t line = 0;
  std::string scope;   // The framework's name for the op, such as "jit(step)/dot_general".
  int64_t column = 0;  // Only for a line of the program's own text.
};
using Location = std::shared_ptr<const SourceLine>;  // Null when unknown.

// " at train.py:12", or "" when unknown: ready to follow a name in a message.
std::string At(const Location& location);

struct Op;

struct Value {
  Type type;
  Op* op = nullptr;  // Null for an argument of a block.
  int index = 0;     // Among the op's results or the block's arguments.
};

using Values = absl::InlinedVector<Value*, 3>;
using ValueSpan = std::span<Value* const>;

// Moving a block keeps pointers to its values and ops valid.
struct Block {
  std::vector<std::unique_ptr<Value>> arguments;
  std::vector<std::unique_ptr<Op>> ops;
  Values results;

  Value* AddArgument(Type type);
};

struct Op {
  Op(OpKind kind, Values operands, std::span<const Type> result_types, Attributes attributes = {});
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  OpKind kind;
  Values operands;
  absl::InlinedVector<Value, 1> results;  // Never resized.
  Attributes attributes;
  std::vector<Block> regions;
  Location location;

  Value* result(int index = 0) { return &results[index]; }
  const Value* result(int index = 0) const { return &results[index]; }
  const Type& type() const { return results[0].type; }
  const Type& operand_type(int index) const { return operands[index]->type; }

  // Null if the op lacks it.
  const Attribute* Find(const AttributeSpec& key) const;
  // The verifier ensures that those of the OpDef exist.
  template <typename T>
  const T& Get(Key<T> key) const {
    return std::get<T>(Require(key));
  }
  template <typename T>
  void Set(Key<T> key, std::type_identity_t<T> value) {
    Put({key, std::move(value)});
  }
  void Remove(const AttributeSpec& key);

  // "dot_general at train.py:12"
  std::string Describe() const;

 private:
  const Attribute& Require(const AttributeSpec& key) const;
  void Put(NamedAttribute attribute);
};

// What the program says of one of its parameters.
struct ParameterInfo {
  std::string name;  // The user's name for it, if known.
  std::optional<Sharding> sharding;
  std::string memory_kind;  // Empty for the default.
  Ints layout;              // The dimensions in memory, outermost first. Empty for row-major.
  bool donated = false;
  std::optional<int> aliased_result;  // The result that should take over its memory.
};

struct ResultInfo {
  std::optional<Sharding> sharding;
  std::string memory_kind;
  Ints layout;
};

struct Module {
  std::string name;
  // What it was written for. Compile options decide what it is compiled for.
  int replicas = 1;
  int partitions = 1;
  Block body;
  std::vector<ParameterInfo> parameters;  // One for each argument of the body.
  std::vector<ResultInfo> results;        // One for each result of the body.
};

// The literal of a value that a constant op defines; otherwise null.
const Literal* AsConstant(const Value* value);
// The same, if all its elements are equal.
const Literal* AsSplat(const Value* value);
inline bool IsResultOf(const Value* value, OpKind kind) {
  return value->op != nullptr && value->op->kind == kind;
}
// The value whose memory this one shares: a reshape moves nothing.
inline const Value* Underlying(const Value* value) {
  return IsResultOf(value, OpKind::kReshape) ? value->op->operands[0] : value;
}
std::vector<Type> TypesOf(ValueSpan values);
std::vector<Type> ResultTypes(const Op& op);
Values ResultsOf(Op& op);
Values ArgumentsOf(const Block& block);

// Calls `visit` on each op of the block and of the regions within it, outer ops first.
template <typename Visit>
void ForEachOp(const Block& block, const Visit& visit) {
  for (const auto& op : block.ops) {
    visit(*op);
    for (const Block& region : op->regions) ForEachOp(region, visit);
  }
}

// The values of enclosing blocks that the op's regions use, each once, in order of first use.
Values Captures(const Op& op);

}  // namespace keel::ir
