#include "import/hlo/module.h"

#include "import/hlo/computation.h"
#include "import/hlo/shardings.h"
#include "import/hlo/tensors.h"

namespace keel::import::hlo {
namespace {

TypeId TypeOfInstruction(Translation& hlo, const Reader& instruction) {
  return ReadShape(hlo, wire::MessageIn(instruction, proto::instruction::kShape));
}

// The entry's arguments and results are single tensors, so that each can have attributes.
class Entry {
 public:
  Entry(Translation& hlo, const Reader& computation) : hlo_(hlo), body_(hlo) {
    std::vector<ValueId> parameters;
    for (const Reader& parameter : ParametersOf(computation)) {
      parameters_.push_back({TypeOfInstruction(hlo, parameter), std::ssize(arguments_)});
      AddLeaves(parameters_.back().type);
      AddPorts(parameter, parameters_.back().type, arguments_);
    }
    ValueId next = 0;
    for (const auto& parameter : parameters_) parameters.push_back(Assemble(parameter.type, next));
    result_ = body_.AddInstructions(computation, parameters);
    AddPorts(RootOf(computation), result_, results_);
  }

  syntax::Operation Finish(const Reader& module) && {
    wire::ForEachIn(wire::MessageIn(module, proto::hlo_module::kDonors), proto::donation::kEntries,
                    [&](const Reader& entry) {
                      ArgumentAt(entry, proto::donor::kNumber, proto::donor::kPath)
                          .push_back({"jax.buffer_donor", hlo_.Int(1)});
                    });
    wire::ForEachIn(
        wire::MessageIn(module, proto::hlo_module::kAliases), proto::donation::kEntries,
        [&](const Reader& entry) {
          using namespace proto::input_alias;
          const int64_t result = LeafAt({result_, 0}, wire::ListIn(entry, kResultPath));
          ArgumentAt(entry, kNumber, kPath).push_back({"tf.aliasing_output", hlo_.Int(result)});
        });
    return std::move(body_).Finish({{"arg_attrs", ListOf(arguments_)},
                                    {"res_attrs", ListOf(results_)},
                                    {"sym_name", hlo_.Text("main")}});
  }

 private:
  using Ports = std::vector<syntax::Dictionary>;

  bool IsTuple(TypeId id) { return hlo_.document.type(id).kind == syntax::Type::Kind::kTuple; }

  void AddLeaves(TypeId type) {
    if (!IsTuple(type)) body_.AddArgument(type);
    for (const auto& member : hlo_.document.type(type).members) AddLeaves(member.type);
  }

  ValueId Assemble(TypeId type, ValueId& next) {
    if (!IsTuple(type)) return next++;
    Body::Values members;
    for (const auto& member : hlo_.document.type(type).members)
      members.push_back(Assemble(member.type, next));
    return body_.Add("tuple", std::move(members), type);
  }

  void AddPorts(const Reader& instruction, TypeId type, Ports& ports) {
    const size_t first = ports.size();
    const size_t count = hlo_.document.type(type).leaves;
    ports.resize(first + count);
    std::vector<std::string> shardings = ShardingsOf(hlo_, instruction);
    if (shardings.size() > 1 && shardings.size() != count)
      Refuse("there are ", shardings.size(), " shardings for ", count, " tensors");
    syntax::Field field;
    for (size_t i = 0; i < count && !shardings.empty(); ++i) {
      if (i < shardings.size()) field = ShardingField(hlo_, std::move(shardings[i]));
      ports[first + i].push_back(field);
    }
  }

  int64_t LeafAt(syntax::Type::Member within, const std::vector<int64_t>& path) {
    const syntax::Type::Member leaf = hlo_.document.MemberAt(within.type, path);
    if (IsTuple(leaf.type)) Refuse("a donation names a tuple, and must name a tensor");
    return within.first_leaf + leaf.first_leaf;
  }

  syntax::Dictionary& ArgumentAt(const Reader& entry, uint32_t number_tag, uint32_t path_tag) {
    const uint64_t number = wire::NumberIn(entry, number_tag);
    if (number >= parameters_.size())
      Refuse("a donation names parameter ", number, " of ", parameters_.size());
    return arguments_[LeafAt(parameters_[number], wire::ListIn(entry, path_tag))];
  }

  AttributeId ListOf(Ports& ports) {
    syntax::List list;
    for (syntax::Dictionary& port : ports) list.push_back(hlo_.Dictionary(std::move(port)));
    return hlo_.document.Add(std::move(list));
  }

  Translation& hlo_;
  Body body_;
  std::vector<syntax::Type::Member> parameters_;
  TypeId result_ = syntax::kAbsent;
  Ports arguments_;
  Ports results_;
};

syntax::Operation ReadCallee(Translation& hlo, const Reader& computation, int64_t id) {
  Body body(hlo);
  std::vector<ValueId> parameters;
  for (const Reader& parameter : ParametersOf(computation))
    parameters.push_back(body.AddArgument(TypeOfInstruction(hlo, parameter)));
  const TypeId result = body.AddInstructions(computation, parameters);
  const AttributeId name = hlo.Text(hlo.document.Keep(Cat("computation ", id)));
  hlo.functions[id] = {name, body.arguments(), result};
  return std::move(body).Finish({{"sym_name", name}});
}

}  // namespace

void Translate(const Reader& module, int least_partitions, text::Document& document) {
  Translation hlo(document);
  hlo.partitions = least_partitions;
  for (Reader field = module; field.next(proto::hlo_module::kPayloads);) {
    CheckLimit(hlo.payloads.size() + 1, kMaxTableEntries, "strings");
    hlo.payloads.push_back(wire::Text(field));
  }
  document.module.name = hlo.NameOf("module", "builtin");
  std::vector<syntax::Operation>& functions = document.module.regions.emplace_back().operations;
  const int64_t entry_id = wire::NumberIn(module, proto::hlo_module::kEntryId);
  int entries = 0;
  wire::ForEachIn(module, proto::hlo_module::kComputations, [&](const Reader& computation) {
    const int64_t id = wire::NumberIn(computation, proto::computation::kId);
    if (id == entry_id && ++entries > 1) Refuse("the HLO module has two entry computations");
    functions.push_back(id == entry_id ? Entry(hlo, computation).Finish(module)
                                       : ReadCallee(hlo, computation, id));
  });
  if (entries == 0) Refuse("the HLO module has no entry computation");
  document.module.dictionary =
      hlo.Dictionary({{"mhlo.num_partitions", hlo.Int(hlo.partitions)},
                      {"sym_name", hlo.Text(wire::TextIn(module, proto::hlo_module::kName))}});
}

}  // namespace keel::import::hlo
