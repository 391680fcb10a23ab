// Custom calls: the few targets that stand for an op or an annotation, and all others as they are.

#include <algorithm>

#include "import/convert/attributes.h"
#include "import/convert/lowerings.h"
#include "import/convert/manual_edges.h"
#include "import/convert/shardings.h"
#include "import/expand/expansions.h"

namespace keel::import {
namespace {

using ir::attr::kTypedFfiApi;
using syntax::kAbsent;

constexpr int64_t kOriginalApi = 1;

// JAX puts a dictionary beside the op's own attribute, which it leaves empty.
syntax::AttributeId FindConfig(const Site& site) {
  const syntax::AttributeId beside = site.Find("mhlo.backend_config");
  return beside != kAbsent ? beside : site.Find("backend_config");
}

// A target reads every element of an array, so a splat is written out.
ir::Literal WrittenOut(Context& context, const ir::Literal& literal) {
  if (!literal.is_splat()) return literal;
  context.Charge(literal.type().bytes());
  std::string bytes;
  bytes.reserve(literal.type().bytes());
  for (int64_t i = literal.type().elements(); i > 0; --i) bytes += literal.bytes();
  return {literal.type(), std::move(bytes)};
}

ir::Config ReadDictionary(Context& context, const syntax::Dictionary& fields, int depth) {
  CheckLimit(depth, kMaxStructureDepth, "levels of dictionaries within dictionaries");
  context.Charge(fields.size() * (sizeof(ir::ConfigEntry) + sizeof(ir::Literal)));
  ir::Config config;
  config.reserve(fields.size());
  for (const auto& [name, id] : fields) {
    auto& value = config.emplace_back(ir::ConfigEntry{context.Copy(name)}).value;
    const syntax::Attribute& attribute = context.document.attribute(id);
    if (const auto* text = std::get_if<syntax::Text>(&attribute)) {
      value = context.Copy(*text);
    } else if (const auto* scalar = std::get_if<syntax::Scalar>(&attribute)) {
      const uint64_t mask = ~uint64_t{0} >> (64 - ir::BitWidth(scalar->element));
      value = ir::Literal::OfBits({scalar->element, {}}, scalar->bits & mask);
    } else if (const auto* literal = std::get_if<ir::Literal>(&attribute)) {
      value = WrittenOut(context, *literal);
    } else if (const auto* inner = std::get_if<syntax::Dictionary>(&attribute)) {
      value = ReadDictionary(context, *inner, depth + 1);
    } else {
      RefuseUnsupported("the attribute ", Excerpt(name),
                        " must be a string, a number, an array of numbers or a dictionary");
    }
  }
  return config;
}

const syntax::List& ListOrNone(const Site& site, std::string_view name, const syntax::List& none) {
  return site.Find(name) == kAbsent ? none : site.Get<syntax::List>(name);
}

ir::IntRows ReadLayouts(const Site& site, std::string_view name) {
  const syntax::List none;
  ir::IntRows rows;
  for (const syntax::AttributeId id : ListOrNone(site, name, none)) {
    rows.push_back(ReadInts(site, id, name));
  }
  return rows;
}

// The member at `path` of the one at `index` among `count` values of these types.
template <typename TypeAt>
syntax::Type::Member FindMember(const Site& site, size_t count, const TypeAt& type_at,
                                int64_t index, ir::IntSpan path) {
  if (index < 0 || static_cast<size_t>(index) >= count) {
    Refuse("an alias names value ", index, " of ", count);
  }
  site.context.Charge(index + path.size());
  syntax::Type::Member member = site.context.document.MemberAt(type_at(index), path);
  for (int64_t i = 0; i < index; ++i) member.first_leaf += site.document.type(type_at(i)).leaves;
  return member;
}

ir::IntRows ReadAliases(const Site& site) {
  const auto operand_type = [&](int64_t i) { return DeclaredType(site, i); };
  const auto result_type = [&](int64_t i) { return site.op.result_types[i]; };
  const size_t results = site.op.result_types.size();
  const syntax::List none;
  ir::IntRows rows;
  for (const syntax::AttributeId id : ListOrNone(site, "output_operand_aliases", none)) {
    const auto& alias = site.document.Get<syntax::OutputAlias>(id, "output_operand_aliases");
    // Several results count as one tuple.
    const ir::IntSpan path = alias.result_path;
    const auto result = results == 1 || path.empty()
                            ? FindMember(site, results, result_type, 0, path)
                            : FindMember(site, results, result_type, path[0], path.subspan(1));
    const auto operand =
        FindMember(site, site.op.operands.size(), operand_type, alias.operand, alias.operand_path);
    const int64_t leaves = site.document.type(result.type).leaves;
    site.context.Charge((leaves + 1) * sizeof(ir::Ints));
    for (int64_t i = 0; i < leaves; ++i) {
      rows.push_back({result.first_leaf + i, operand.first_leaf + i});
    }
  }
  return rows;
}

ir::Values KeepAsCustomCall(Site& site, std::string_view target) {
  if (site.context.symbols.CalleeOf(site.op) != nullptr) {
    RefuseUnsupported("the target ", Excerpt(target), " takes a function, which Keel cannot pass");
  }
  int64_t api = site.Find("api_version") == kAbsent ? kOriginalApi : site.Int("api_version");
  ir::Config config;
  if (const syntax::AttributeId id = FindConfig(site); id != kAbsent) {
    if (const auto* fields = std::get_if<syntax::Dictionary>(&site.document.attribute(id))) {
      config = ReadDictionary(site.context, *fields, 1);
      // JAX leaves the default in place when it means the typed interface.
      if (api == kOriginalApi) api = kTypedFfiApi;
    } else if (const auto text = site.document.Get<syntax::Text>(id, "backend_config");
               text != "") {
      config.push_back({"", site.context.Copy(text)});
    }
  }
  const bool has_effect =
      site.Find("has_side_effect") != kAbsent && site.Int("has_side_effect") != 0;
  ir::Attributes attributes;
  attributes.push_back({ir::attr::kApiVersion, api});
  attributes.push_back({ir::attr::kBackendConfig, std::move(config)});
  attributes.push_back({ir::attr::kCallTargetName, site.context.Copy(target)});
  attributes.push_back({ir::attr::kHasSideEffect, int64_t{has_effect ? 1 : 0}});
  attributes.push_back({ir::attr::kOperandLayouts, ReadLayouts(site, "operand_layouts")});
  attributes.push_back({ir::attr::kOutputOperandAliases, ReadAliases(site)});
  attributes.push_back({ir::attr::kResultLayouts, ReadLayouts(site, "result_layouts")});
  if (const syntax::AttributeId rule = site.Find("sdy.sharding_rule"); rule != kAbsent)
    attributes.push_back({ir::attr::kShardingRule, ReadShardingRule(site, rule)});
  site.context.Charge(attributes.size() * sizeof(ir::NamedAttribute));
  return site.builder.Add(ir::OpKind::kCustomCall, std::move(site.operands), site.types,
                          std::move(attributes));
}

// The exact answer meets every target for recall. The operands are the inputs, then initial values.
ir::Values LowerApproxTopK(Site& site) {
  const size_t count = site.types.size();
  site.Expect(2 * count, count);
  const int64_t dimension =
      site.document.Int(site.document.Find(FindConfig(site), "reduction_dim"), "reduction_dim");
  site.operands.resize(count);
  std::vector<ir::Block> regions(1);
  ir::Block& comparator = regions[0];
  for (const ir::Value* input : site.operands) {
    for (int side = 0; side < 2; ++side) comparator.AddArgument({input->type.element, {}});
  }
  ir::Builder inner(comparator);
  comparator.results = site.converter.InlineCallee(site, inner, ir::ArgumentsOf(comparator));
  ir::Values results =
      site.builder.Add(ir::OpKind::kSort, site.operands, ir::TypesOf(site.operands),
                       {{ir::attr::kDimension, dimension}}, std::move(regions));
  for (size_t i = 0; i < count; ++i) {
    const ir::Ints& dims = site.types[i].dims;
    results[i] = site.builder.AddOne(ir::OpKind::kSlice, {results[i]}, site.types[i],
                                     {{ir::attr::kLimitIndices, dims},
                                      {ir::attr::kStartIndices, ir::Ints(dims.size(), 0)},
                                      {ir::attr::kStrides, ir::Ints(dims.size(), 1)}});
  }
  return results;
}

ir::Values LowerMhloTopK(Site& site) {
  const syntax::AttributeId largest = site.document.Find(site.Find("mhlo.attributes"), "largest");
  if (largest != kAbsent && site.document.Int(largest, "largest") == 0) {
    RefuseUnsupported("mhlo.topk is supported for the largest elements only");
  }
  return LowerTopK(site);
}

}  // namespace

ir::Values LowerCustomCall(Site& site) {
  const auto target = site.Get<syntax::Text>("call_target_name");
  if (target == "mhlo.erf") return LowerErf(site);
  if (target == "mhlo.tan") return site.builder.Add(ir::OpKind::kTan, site.operands, site.types);
  if (target == "mhlo.topk") return LowerMhloTopK(site);
  if (target == "ApproxTopK") return LowerApproxTopK(site);
  if (target == "Qr") return expand::Qr(site);
  if (target == "ProductOfElementaryHouseholderReflectors") return expand::HouseholderProduct(site);
  if (target == "Eigh") return expand::Eigh(site);
  // All memory is the host's and all layouts are Keel's to choose. What `Sharding` asks for is in
  // its attribute, which is checked like that of any op.
  if (target == "annotate_device_placement" || target == "LayoutConstraint" ||
      target == "Sharding") {
    return LowerIdentity(site);
  }
  if (target == kManualEntry || target == kManualExit) return LowerManualEdge(site, target);
  // It only asks for an order, on which no result depends.
  if (target == "control_dep") return {};
  if (target.starts_with("xla.sdy."))
    RefuseUnsupported(
        "Shardy's ops have been turned into custom calls for XLA. Send them as they were");
  if (target.starts_with("stablehlo.dynamic_")) syntax::RefuseDynamicShape();
  return KeepAsCustomCall(site, target);
}

}  // namespace keel::import
