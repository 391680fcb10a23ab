#include "import/convert/donations.h"

namespace keel::import {
namespace {

// JAX's two forms. What is said of a tuple holds for each of its members.
void ReadArgumentDonations(syntax::Document& document, const syntax::Operation& function,
                           std::span<const size_t> first_leaves, std::vector<Donation>& donations) {
  const syntax::AttributeId list = document.Find(function, "arg_attrs");
  if (list == syntax::kAbsent) return;
  const syntax::List dictionaries = document.Get<syntax::List>(list, "arg_attrs");
  for (size_t i = 0; i < dictionaries.size() && i + 1 < first_leaves.size(); ++i) {
    const auto number = [&](std::string_view name) -> std::optional<int64_t> {
      const syntax::AttributeId id = document.Find(dictionaries[i], name);
      return id == syntax::kAbsent ? std::nullopt : std::optional(document.Int(id, name));
    };
    const std::optional<int64_t> result = number("tf.aliasing_output");
    if (number("jax.buffer_donor").value_or(0) == 0 && !result) continue;
    for (size_t leaf = first_leaves[i]; leaf < first_leaves[i + 1]; ++leaf)
      donations.push_back({leaf, result});
  }
}

// PyTorch/XLA's form, with tuples of arguments and of results as in HLO.
void ReadModuleAliases(Context& context, const syntax::Region& body,
                       std::span<const size_t> first_leaves, std::vector<Donation>& donations) {
  constexpr std::string_view kName = "mhlo.input_output_alias";
  syntax::Document& document = context.document;
  const syntax::AttributeId list = document.Find(document.module, kName);
  if (list == syntax::kAbsent) return;
  for (const syntax::AttributeId entry : document.Get<syntax::List>(list, kName)) {
    const syntax::AttributeId alias = document.Find(entry, "alias");
    const int64_t number = document.Int(document.Find(alias, "parameter_number"), kName);
    if (number < 0 || number >= std::ssize(body.arguments)) {
      Refuse(kName, " names parameter ", number, " of ", body.arguments.size());
    }
    const auto member = document.MemberAt(
        body.arguments[number].type, document.Ints(document.Find(alias, "parameter_index"), kName));
    const ir::Ints result = document.Ints(document.Find(entry, "output_index"), kName);
    if (result.size() > 1 || document.type(member.type).kind != syntax::Type::Kind::kTensor) {
      RefuseUnsupported(kName, " must join a tensor and a result outside any inner tuple");
    }
    donations.push_back({first_leaves[number] + member.first_leaf, result.empty() ? 0 : result[0]});
  }
}

}  // namespace

std::vector<Donation> ReadDonations(Context& context, const syntax::Operation& function,
                                    std::span<const size_t> first_leaves) {
  std::vector<Donation> donations;
  ReadArgumentDonations(context.document, function, first_leaves, donations);
  ReadModuleAliases(context, function.regions[0], first_leaves, donations);
  return donations;
}

}  // namespace keel::import
