#include "import/convert/attributes.h"

#include <algorithm>
#include <array>

#include "import/convert/shardings.h"

namespace keel::import {
namespace {

using syntax::kAbsent;

// Lists with entries for each dimension of a window. Absent or empty, they get their full length.
struct WindowDefault {
  std::string_view name;
  int64_t value;
  size_t per_dimension = 1;
};
constexpr auto kWindowDefaults = std::to_array<WindowDefault>({
    {"base_dilations", 1},
    {"lhs_dilation", 1},
    {"padding", 0, 2},
    {"rhs_dilation", 1},
    {"window_dilations", 1},
    {"window_dimensions", 1},
    {"window_reversal", 0},
    {"window_strides", 1},
});

struct IntDefault {
  std::string_view name;
  int64_t value;
};
constexpr auto kIntDefaults = std::to_array<IntDefault>({
    {"channel_id", 0},
    {"unique_indices", 0},
    {"use_global_device_ids", 0},
});

int FirstOperandRank(const Site& site) {
  return site.operands.empty() ? 0 : site.operands[0]->type.rank();
}

int64_t ReadInt(const Site& site, const ir::OpDef& def, std::string_view name) {
  const syntax::AttributeId id = site.Find(name);
  if (def.kind == ir::OpKind::kSort && name == "dimension") {
    const int64_t dimension = id == kAbsent ? -1 : site.document.Int(id, name);
    return dimension < 0 ? dimension + FirstOperandRank(site) : dimension;
  }
  if (id == kAbsent) {
    const auto* fallback = std::ranges::find(kIntDefaults, name, &IntDefault::name);
    if (fallback != kIntDefaults.end()) return fallback->value;
  }
  return site.document.Int(id, name);
}

// Older versions of an op lack some lists, such as the batching dimensions of gather.
ir::Ints ReadList(const Site& site, const ir::OpDef& def, std::string_view name) {
  const syntax::AttributeId id = site.Find(name);
  ir::Ints list = id == kAbsent ? ir::Ints() : ReadInts(site, id, name);
  if (!list.empty()) return list;
  const auto* fallback = std::ranges::find(kWindowDefaults, name, &WindowDefault::name);
  if (fallback == kWindowDefaults.end()) return list;
  const int others = def.kind == ir::OpKind::kConvolution ? 2 : 0;
  list.resize(std::max(FirstOperandRank(site) - others, 0) * fallback->per_dimension,
              fallback->value);
  return list;
}

// From a mesh, or from a matrix, in which groups of unequal size are padded with -1.
ir::IntRows ReadRows(const Site& site, std::string_view name) {
  const syntax::AttributeId id = site.Find(name);
  if (id != kAbsent && name == "replica_groups") {
    const auto* groups = std::get_if<syntax::MeshGroups>(&site.document.attribute(id));
    if (groups != nullptr) return ReadMeshGroups(site.context, *groups);
  }
  const ir::Ints flat = site.document.Ints(id, name, 2 * kMaxProgramDevices);
  if (flat.empty()) return {};
  const ir::Type& type = site.Get<ir::Literal>(name).type();
  if (type.rank() != 2) Refuse(name, " is ", type.ToString(), ", and must be a matrix");
  site.context.Charge((flat.size() * sizeof(int64_t)) + (type.dims[0] * sizeof(ir::Ints)));
  ir::IntRows rows(type.dims[0]);
  for (size_t i = 0; i < flat.size(); ++i) {
    if (flat[i] != -1 || name != "replica_groups") rows[i / type.dims[1]].push_back(flat[i]);
  }
  return rows;
}

template <typename Enum>
Enum ReadEnum(const Site& site, std::string_view name) {
  constexpr auto kNames = NamesOf(Enum{});
  const auto text = site.Get<syntax::Text>(name);
  const auto found = std::find(kNames.begin(), kNames.end(), text);
  if (found == kNames.end()) Refuse(name, " is ", Excerpt(text), ", which is unknown");
  return static_cast<Enum>(found - kNames.begin());
}

// The other values only repeat what the operands' type says.
ir::FloatOrder ReadFloatOrder(const Site& site, std::string_view name) {
  const bool is_total = site.Find(name) != kAbsent && site.Get<syntax::Text>(name) == "TOTALORDER";
  return is_total ? ir::FloatOrder::kTotal : ir::FloatOrder::kPartial;
}

template <typename T>
ir::NamedAttribute Named(std::string_view name, T value) {
  return {ir::Key<T>{name}, std::move(value)};
}

ir::NamedAttribute Read(const Site& site, const ir::OpDef& def, const ir::AttributeSpec& spec) {
  const std::string_view name = spec.name;
  switch (spec.kind) {
    case ir::KindOf<int64_t>():
      return Named(name, ReadInt(site, def, name));
    case ir::KindOf<ir::Ints>():
      return Named(name, ReadList(site, def, name));
    case ir::KindOf<ir::IntRows>():
      return Named(name, ReadRows(site, name));
    case ir::KindOf<ir::Literal>():
      return Named(name, site.Get<ir::Literal>(name));
    case ir::KindOf<ir::Direction>():
      return Named(name, ReadEnum<ir::Direction>(site, name));
    case ir::KindOf<ir::FloatOrder>():
      return Named(name, ReadFloatOrder(site, name));
    case ir::KindOf<ir::FftType>():
      return Named(name, ReadEnum<ir::FftType>(site, name));
    default:  // The ops that have other kinds have lowerings of their own.
      RefuseUnsupported("Keel cannot read the attribute ", name);
  }
}

}  // namespace

ir::Attributes ReadAttributes(const Site& site, const ir::OpDef& def) {
  site.context.Charge(def.attributes.size() * sizeof(ir::NamedAttribute));
  ir::Attributes attributes;
  attributes.reserve(def.attributes.size());
  for (const ir::AttributeSpec& spec : def.attributes) attributes.push_back(Read(site, def, spec));
  return attributes;
}

ir::Ints ReadInts(const Site& site, syntax::AttributeId id, std::string_view name) {
  ir::Ints list = site.document.Ints(id, name);
  site.context.Charge(sizeof list + (list.size() * sizeof(int64_t)));
  return list;
}

}  // namespace keel::import
