// A program as it was written, with its functions and tuples: what a reader gives to the
// conversion. Ops and their attributes have VHLO's names, without the version. Nothing has been
// checked yet, except that values are defined before their use.
//
// Attributes and types refer to each other by number, so that a reader can decode one when it is
// first asked for. They may form cycles. Views point into the input or into the document.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/literal.h"
#include "ir/sharding.h"
#include "ir/type.h"

namespace keel::import::syntax {

using AttributeId = uint32_t;
using TypeId = uint32_t;
using ValueId = uint32_t;  // Counts from 0 in each function.
inline constexpr uint32_t kAbsent = std::numeric_limits<uint32_t>::max();

struct Type {
  enum class Kind : uint8_t { kElement, kTensor, kTuple };  // A token is a tensor.
  struct Member {
    TypeId type;
    int64_t first_leaf;
  };

  Kind kind = Kind::kTensor;
  ir::Type tensor;
  std::vector<Member> members;
  int64_t leaves = 1;       // The tensors that it flattens to.
  int64_t descendants = 0;  // The members of a tuple and of those within it.
  int depth = 0;

  // These refuse what the IR cannot hold. A negative dimension is a dynamic one.
  static Type Element(ir::ElementType element) { return {Kind::kElement, {element, {}}}; }
  static Type Tensor(ir::Ints dims, const Type& element);
  static Type Complex(const Type& part);
  static Type Named(std::string_view name);
  static Type EmptyTuple() { return {.kind = Kind::kTuple, .leaves = 0, .depth = 1}; }
  void AddMember(TypeId id, const Type& member);
};

[[noreturn]] void RefuseDynamicShape();
[[noreturn]] void RefuseQuantizedType();

struct Field {
  std::string_view name;
  AttributeId value;
};

// An attribute that Keel has no use for.
struct Opaque {};
// A string, a symbol, or an enumerator by its StableHLO name.
using Text = std::string_view;
struct Scalar {
  ir::ElementType element;
  uint64_t bits;
};
// Also a location that is made of others, the innermost first.
using List = std::vector<AttributeId>;
using Dictionary = std::vector<Field>;
struct OutputAlias {
  ir::Ints result_path;
  int64_t operand = 0;
  ir::Ints operand_path;
};
struct FileLine {
  std::string_view file;
  int64_t line = 0;
  int64_t column = 0;  // Kept only for the program's own text.
};
struct NamedLocation {
  std::string_view name;
  AttributeId child = kAbsent;
};

using Mesh = std::shared_ptr<const ir::Mesh>;
struct SubAxis {
  int64_t pre_size = 1;
  int64_t size = 1;
};
struct Axis {
  std::string_view name;
  std::optional<SubAxis> part;
};
struct DimSharding {
  List axes;
  bool closed = true;
  int64_t priority = 0;
};
struct Sharding {
  AttributeId mesh = kAbsent;  // A mesh or the name of one.
  List dims;
  List replicated;
  List unreduced;
};

struct Factors {
  ir::Ints indexes;
};

struct ShardingRule {
  ir::Ints sizes;
  List operands;  // Each is a list with the Factors of each dimension, as are the results.
  List results;
  ir::Ints reduced;
  ir::Ints whole;
};

// Replica groups, as the devices that differ only along some axes of a mesh.
struct MeshGroups {
  AttributeId mesh = kAbsent;  // A mesh or the name of one.
  List axes;
};

// The error that a function's result may have. It may be within any one of the three.
struct Accuracy {
  Text mode;  // "DEFAULT", "HIGHEST" or "TOLERANCE".
  double absolute = 0;
  double relative = 0;
  int64_t ulps = 0;
};

// A type as an attribute.
struct TypeName {
  TypeId type = kAbsent;
};

using Attribute =
    std::variant<Opaque, Text, Scalar, ir::Literal, List, Dictionary, OutputAlias, FileLine,
                 NamedLocation, Mesh, ir::MeshAxis, SubAxis, Axis, DimSharding, Sharding, Factors,
                 ShardingRule, MeshGroups, Accuracy, TypeName>;

// Refuses sizes and device ids that make no mesh.
Mesh CheckedMesh(ir::Mesh mesh);

struct OpName {
  std::string_view dialect;  // "stablehlo" stands for vhlo and func too.
  std::string_view name;
};

struct Region;

struct Operation {
  uint32_t name = 0;  // An index into Document::names.
  AttributeId location = kAbsent;
  AttributeId dictionary = kAbsent;  // More attributes, beside `fields`.
  ValueId first_result = 0;
  uint32_t value_count = 0;  // Of a function: all that it defines.
  absl::InlinedVector<TypeId, 2> result_types;
  absl::InlinedVector<ValueId, 4> operands;
  absl::InlinedVector<Field, 1> fields;
  std::vector<Region> regions;
};

struct Argument {
  TypeId type = kAbsent;
  AttributeId location = kAbsent;
};

// StableHLO has at most one block in a region.
struct Region {
  ValueId first_argument = 0;
  std::vector<Argument> arguments;
  std::vector<Operation> operations;
};

// References that it returns stay valid as long as it lives.
class Document {
 public:
  Document() = default;
  virtual ~Document() = default;
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  virtual const Attribute& attribute(AttributeId id) = 0;
  virtual const Type& type(TypeId id) = 0;
  // Where a tuple's member at `path` starts among its tensors, and the member's type.
  Type::Member MemberAt(TypeId tuple, ir::IntSpan path);

  // Refuses an attribute that is absent or of another kind, calling it `what`.
  template <typename T>
  const T& Get(AttributeId id, std::string_view what) {
    const T* value = id == kAbsent ? nullptr : std::get_if<T>(&attribute(id));
    if (value == nullptr) RefuseAttribute(id, what);
    return *value;
  }
  // From an integer or a boolean.
  int64_t Int(AttributeId id, std::string_view what);
  // From a tensor of at most `limit` integers or booleans, of any rank.
  ir::Ints Ints(AttributeId id, std::string_view what, int64_t limit = int64_t{2} * ir::kMaxRank);

  // Both give kAbsent if there is none. So does an absent dictionary.
  AttributeId Find(AttributeId dictionary, std::string_view name);
  AttributeId Find(const Operation& op, std::string_view name);

  bool Is(const Operation& op, std::string_view dialect, std::string_view name) const {
    return names[op.name].name == name && names[op.name].dialect == dialect;
  }

  std::vector<OpName> names;
  Operation module;

 private:
  [[noreturn]] static void RefuseAttribute(AttributeId id, std::string_view what);
};

}  // namespace keel::import::syntax
