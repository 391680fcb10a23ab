#include "import/syntax.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "import/limits.h"
#include "import/refusal.h"

namespace keel::import::syntax {
namespace {

bool IsWhole(ir::ElementType element) {
  return element == ir::ElementType::kBool || ir::IsInteger(element);
}

}  // namespace

void RefuseDynamicShape() {
  RefuseUnsupported(
      "dynamic shapes are not supported. Give every dimension a fixed size; JAX does so when it "
      "calls an exported function");
}

void RefuseQuantizedType() {
  RefuseUnsupported("quantized types are not supported. Use integers with an explicit scale");
}

Type Type::Tensor(ir::Ints dims, const Type& element) {
  if (element.kind != Kind::kElement) Refuse("the elements of a tensor must be numbers");
  CheckLimit(dims.size(), ir::kMaxRank, "dimensions in one tensor");
  if (std::ranges::any_of(dims, [](int64_t size) { return size < 0; })) RefuseDynamicShape();
  return {Kind::kTensor, {element.tensor.element, std::move(dims)}};
}

Type Type::Complex(const Type& part) {
  if (part.kind == Kind::kElement) {
    if (part.tensor.element == ir::ElementType::kF32) return Element(ir::ElementType::kC64);
    if (part.tensor.element == ir::ElementType::kF64) return Element(ir::ElementType::kC128);
  }
  Refuse("the parts of a complex number must be f32 or f64");
}

Type Type::Named(std::string_view name) {
  if (name == "!stablehlo.token") return {Kind::kTensor, {ir::ElementType::kToken, {}}};
  if (name == "index") return Element(ir::ElementType::kI64);
  if (name.starts_with("!quant.")) RefuseQuantizedType();
  const auto element = ir::ElementTypeNamed(name.starts_with("si") ? name.substr(1) : name);
  if (!element || element == ir::ElementType::kToken) {
    RefuseUnsupported("the type ", Excerpt(name), " is not supported");
  }
  return Element(*element);
}

void Type::AddMember(TypeId id, const Type& member) {
  members.push_back({id, leaves});
  leaves += member.leaves;
  descendants += 1 + member.descendants;
  depth = std::max(depth, member.depth + 1);
  CheckLimit(descendants, kMaxTupleMembers, "members in one tuple");
  CheckLimit(depth, kMaxStructureDepth, "levels of tuples within tuples");
}

Mesh CheckedMesh(ir::Mesh mesh) {
  CheckLimit(mesh.axes.size(), kMaxMeshAxes, "axes in one mesh");
  int64_t devices = 1;
  for (const ir::MeshAxis& axis : mesh.axes) {
    CheckLimit(axis.name.size(), kMaxAxisNameBytes, "bytes in the name of a mesh axis");
    if (axis.size < 1) Refuse("the mesh axis ", Excerpt(axis.name), " has size ", axis.size);
    if (std::ranges::count(mesh.axes, axis.name, &ir::MeshAxis::name) > 1) {
      Refuse("a mesh has two axes named ", Excerpt(axis.name));
    }
    devices = SaturatingMul(devices, axis.size);
  }
  CheckLimit(devices, kMaxProgramDevices, "devices in one mesh");
  if (!mesh.device_ids.empty()) {
    std::vector<int64_t> ids = mesh.device_ids;
    std::ranges::sort(ids);
    const int64_t end = mesh.axes.empty() ? kMaxProgramDevices : devices;
    if (std::ssize(ids) != devices || ids.front() < 0 || ids.back() >= end ||
        std::ranges::adjacent_find(ids) != ids.end()) {
      Refuse("a mesh of ", devices, " devices must list each of them once");
    }
  }
  return std::make_shared<const ir::Mesh>(std::move(mesh));
}

Type::Member Document::MemberAt(TypeId tuple, ir::IntSpan path) {
  Type::Member found{tuple, 0};
  for (const int64_t index : path) {
    const auto& members = type(found.type).members;
    if (index < 0 || index >= std::ssize(members)) {
      Refuse("there is no member ", index, " in a tuple of ", members.size());
    }
    found = {members[index].type, found.first_leaf + members[index].first_leaf};
  }
  return found;
}

int64_t Document::Int(AttributeId id, std::string_view what) {
  const auto& scalar = Get<Scalar>(id, what);
  if (!IsWhole(scalar.element)) RefuseAttribute(id, what);
  const int unused = 64 - ir::BitWidth(scalar.element);
  const uint64_t top = scalar.bits << unused;
  return ir::IsSigned(scalar.element) ? static_cast<int64_t>(top) >> unused
                                      : static_cast<int64_t>(top >> unused);
}

ir::Ints Document::Ints(AttributeId id, std::string_view what, int64_t limit) {
  const auto& literal = Get<ir::Literal>(id, what);
  if (!IsWhole(literal.type().element)) RefuseAttribute(id, what);
  const int64_t count = literal.type().elements();
  if (count > limit) Refuse(what, " has ", count, " entries, and the limit is ", limit);
  ir::Ints values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = literal.Int(i);
  return values;
}

AttributeId Document::Find(AttributeId dictionary, std::string_view name) {
  if (dictionary == kAbsent) return kAbsent;
  const auto& fields = Get<Dictionary>(dictionary, "dictionary");
  // MLIR keeps dictionaries sorted, and so do both readers.
  const auto found = std::ranges::lower_bound(fields, name, {}, &Field::name);
  return found != fields.end() && found->name == name ? found->value : kAbsent;
}

AttributeId Document::Find(const Operation& op, std::string_view name) {
  const auto* found = std::ranges::find(op.fields, name, &Field::name);
  return found != op.fields.end() ? found->value : Find(op.dictionary, name);
}

void Document::RefuseAttribute(AttributeId id, std::string_view what) {
  Refuse("the attribute ", Excerpt(what), id == kAbsent ? " is missing" : " is of the wrong kind");
}

}  // namespace keel::import::syntax
