// Scalar expressions: the few dozen primitives that every fused op expands to.
//
// Equal expressions are one node, and a node's inputs have lower ids than it has. Values are bool,
// integers of 8 to 64 bits, f32 or f64. Addresses are Index expressions, which are kept in an
// affine form with known bounds so that the code generator can see their strides. No expression
// can trap or read outside a buffer, so one may be computed even where its value goes unused.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/type.h"

namespace keel::ir {

enum class Primitive : uint8_t {
  kConstant,  // payload: the bits.
  // The next four are the atoms of indexes.
  kLoop,      // payload: which loop.
  kQuotient,  // Of an index that is never negative, by the payload.
  kModulo,
  kAsIndex,  // An integer that lies in [0, payload].
  kAffine,   // payload: which sum of atoms.
  kIndexValue,
  kIndexInRange,  // Whether the index is in [0, payload).
  kLoad,          // payload: which buffer. Outside the buffer, some arbitrary value.
  kVariable,      // payload: a number that the owner of the expressions gives a meaning to.
  // clang-format off
  kAdd, kSubtract, kMultiply, kNegate, kAbs,
  kDivide, kRemainder,   // Integers: never by zero, nor the lowest value by -1.
  kMinimum, kMaximum,    // Floats: NaN wins.
  kMultiplyAdd,          // Rounds once where the processor can, and with a payload always.
  kAnd, kOr, kXor,
  kShiftLeft, kShiftRight,  // By less than the width. Signed types shift their sign in.
  kCountLeadingZeros, kPopcount,
  kEqual, kLess, kLessEqual,
  kSelect,               // With a payload, it is a Shortcut.
  kConvert,              // Floats saturate as integers, and NaN becomes 0.
  kBitcast,
  kSqrt, kFloor, kCeil, kRoundEven,
  // clang-format on
  kCall,       // payload: a MathFunction.
  kCallWhere,  // Input 2, except where input 1 holds, which is rare: there the function of input 0.
  // A running sum plus a term. With lanes along the sum, each lane adds the terms up to its own, or
  // with a payload all of them.
  kRunningSum,
};

// Functions of the vector maths library.
enum class MathFunction : uint8_t {
  // clang-format off
  kAtan2, kCbrt, kCos, kErf, kExp, kExp2, kExpm1, kFmod, kLog, kLog1p, kLog2, kPow, kSin,
  kTan, kTanh,
  // clang-format on
};

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

struct Node {
  Primitive primitive;
  ElementType type;
  NodeId inputs[3] = {kNoNode, kNoNode, kNoNode};  // NOLINT(modernize-avoid-c-arrays)
  int64_t payload = 0;

  bool operator==(const Node&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Node& n) {
    return H::combine(std::move(state), n.primitive, n.type, n.inputs[0], n.inputs[1], n.inputs[2],
                      n.payload);
  }
};

// Both ends belong to it.
struct Bounds {
  int64_t low = 0;
  int64_t high = 0;
};

struct Affine {
  using Term = std::pair<NodeId, int64_t>;  // An atom and its coefficient.
  absl::InlinedVector<Term, 4> terms;       // Sorted, and none is zero.
  int64_t constant = 0;

  int64_t Coefficient(NodeId atom) const;
  bool operator==(const Affine&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Affine& affine) {
    return H::combine(std::move(state), affine.terms, affine.constant);
  }
};

class ExprBuilder;

// A handle to a node. Its builder must stay where it is.
struct Expr {
  ExprBuilder* builder = nullptr;
  NodeId id = kNoNode;

  explicit operator bool() const { return id != kNoNode; }
  ElementType type() const;
  // The bits, if it is a constant.
  std::optional<uint64_t> bits() const;
  // A constant of this type.
  Expr Like(double value) const;
  Expr LikeBits(uint64_t bits) const;
};

// A handle to a kAffine node.
struct Index {
  ExprBuilder* builder = nullptr;
  NodeId id = kNoNode;
};

class ExprBuilder {
 public:
  ExprBuilder() = default;
  ExprBuilder(const ExprBuilder&) = delete;
  ExprBuilder& operator=(const ExprBuilder&) = delete;

  // Folds constants and drops identities.
  Expr Make(Primitive primitive, ElementType type, Expr a = {}, Expr b = {}, Expr c = {},
            int64_t payload = 0);
  Expr Bits(ElementType type, uint64_t bits);
  Expr Number(ElementType type, double value);
  Expr Bool(bool value) { return Bits(ElementType::kBool, value ? 1 : 0); }
  Expr Variable(ElementType type, int64_t number);
  Expr Load(ElementType type, int buffer, Index index);

  Index Constant(int64_t value);
  Index Loop(int loop, int64_t extent);
  // For an integer that is known to lie in [0, high].
  Index AsIndex(Expr value, int64_t high);
  Index Intern(Affine affine);
  // Rounds down.
  std::pair<Index, Index> DivMod(Index index, int64_t divisor);

  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& node(NodeId id) const { return nodes_[id]; }
  const Affine& affine(NodeId id) const { return affines_[nodes_[id].payload]; }
  // Of an index or an atom.
  Bounds bounds(NodeId id) const { return bounds_[id]; }

  template <typename Visit>
  void ForEachInput(NodeId id, const Visit& visit) const {
    if (nodes_[id].primitive == Primitive::kAffine) {
      for (const auto& [atom, coefficient] : affine(id).terms) visit(atom);
    }
    for (const NodeId input : nodes_[id].inputs) {
      if (input != kNoNode) visit(input);
    }
  }

  // Pairs of a loop and a factor: were the loop cut into an outer one and an inner one of that
  // extent, a division would go away.
  const std::vector<std::pair<int, int64_t>>& useful_splits() const { return useful_splits_; }

 private:
  NodeId Add(const Node& node, Bounds bounds = {});
  Index Atom(Primitive primitive, NodeId input, int64_t payload, Bounds bounds);
  Bounds BoundsOf(const Affine& affine) const;
  bool JoinQuotientAndModulo(Affine& affine) const;
  std::pair<Index, Index> DivModOfAtoms(Affine affine, int64_t divisor);

  std::vector<Node> nodes_;
  std::vector<Bounds> bounds_;
  std::vector<Affine> affines_;
  absl::flat_hash_map<Node, NodeId> node_ids_;
  absl::flat_hash_map<Affine, NodeId> affine_ids_;
  std::vector<std::pair<int, int64_t>> useful_splits_;
};

Index operator+(Index a, Index b);
Index operator+(Index a, int64_t b);
Index operator*(Index a, int64_t b);
inline Index operator-(Index a, int64_t b) { return a + -b; }
// Whether 0 <= index < extent.
Expr InRange(Index index, int64_t extent);
Expr ValueOf(Index index, ElementType integer_type);

// `root` with each first expression of a pair replaced by the second. Does not look into indexes.
Expr Replace(Expr root, std::span<const std::pair<Expr, Expr>> replacements);

// The result has the type of `a`.
inline Expr Apply(Primitive primitive, Expr a, Expr b = {}, Expr c = {}) {
  return a.builder->Make(primitive, a.type(), a, b, c);
}
inline Expr Test(Primitive primitive, Expr a, Expr b) {
  return a.builder->Make(primitive, ElementType::kBool, a, b);
}

inline Expr operator+(Expr a, Expr b) { return Apply(Primitive::kAdd, a, b); }
inline Expr operator-(Expr a, Expr b) { return Apply(Primitive::kSubtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return Apply(Primitive::kMultiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return Apply(Primitive::kDivide, a, b); }
inline Expr operator&(Expr a, Expr b) { return Apply(Primitive::kAnd, a, b); }
inline Expr operator|(Expr a, Expr b) { return Apply(Primitive::kOr, a, b); }
inline Expr operator^(Expr a, Expr b) { return Apply(Primitive::kXor, a, b); }
inline Expr operator-(Expr a) { return Apply(Primitive::kNegate, a); }
inline Expr operator~(Expr a) { return a ^ a.LikeBits(~uint64_t{0}); }
inline Expr operator<(Expr a, Expr b) { return Test(Primitive::kLess, a, b); }
inline Expr operator<=(Expr a, Expr b) { return Test(Primitive::kLessEqual, a, b); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }
inline Expr Equal(Expr a, Expr b) { return Test(Primitive::kEqual, a, b); }

inline Expr operator+(Expr a, double b) { return a + a.Like(b); }
inline Expr operator-(Expr a, double b) { return a - a.Like(b); }
inline Expr operator-(double a, Expr b) { return b.Like(a) - b; }
inline Expr operator*(Expr a, double b) { return a * a.Like(b); }
inline Expr operator/(double a, Expr b) { return b.Like(a) / b; }
inline Expr operator<(Expr a, double b) { return a < a.Like(b); }
inline Expr operator>(Expr a, double b) { return a > a.Like(b); }
inline Expr Equal(Expr a, double b) { return Equal(a, a.Like(b)); }
inline Expr operator&(Expr a, uint64_t mask) { return a & a.LikeBits(mask); }
inline Expr operator<<(Expr a, int n) { return Apply(Primitive::kShiftLeft, a, a.Like(n)); }
inline Expr operator>>(Expr a, int n) { return Apply(Primitive::kShiftRight, a, a.Like(n)); }

inline Expr Abs(Expr a) { return Apply(Primitive::kAbs, a); }
inline Expr Sqrt(Expr a) { return Apply(Primitive::kSqrt, a); }
inline Expr Min(Expr a, Expr b) { return Apply(Primitive::kMinimum, a, b); }
inline Expr Max(Expr a, Expr b) { return Apply(Primitive::kMaximum, a, b); }
inline Expr MulAdd(Expr a, Expr b, Expr c) { return Apply(Primitive::kMultiplyAdd, a, b, c); }
inline Expr ExactMulAdd(Expr a, Expr b, Expr c) {
  return a.builder->Make(Primitive::kMultiplyAdd, a.type(), a, b, c, 1);
}
inline Expr IsNan(Expr a) { return ~Equal(a, a); }
inline Expr Select(Expr condition, Expr a, Expr b) {
  return a.builder->Make(Primitive::kSelect, a.type(), condition, a, b);
}
// `value`, which equals `known` wherever the condition holds. What is built between a condition
// and its last shortcut may get a second version, for where it holds in all lanes.
inline Expr Shortcut(Expr condition, Expr known, Expr value) {
  return value.builder->Make(Primitive::kSelect, value.type(), condition, known, value, 1);
}
inline Expr Convert(Expr a, ElementType type) {
  return a.builder->Make(Primitive::kConvert, type, a);
}
inline Expr Bitcast(Expr a, ElementType type) {
  return a.builder->Make(Primitive::kBitcast, type, a);
}
inline Expr AsUnsigned(Expr a) { return Bitcast(a, UnsignedType(BitWidth(a.type()))); }
inline Expr AsSigned(Expr a) { return Bitcast(a, SignedType(BitWidth(a.type()))); }
inline Expr Call(MathFunction function, Expr a, Expr b = {}) {
  return a.builder->Make(Primitive::kCall, a.type(), a, b, {}, static_cast<int64_t>(function));
}

}  // namespace keel::ir
