#include "import/convert/converter.h"

#include <array>
#include <utility>

#include "import/convert/accuracy.h"
#include "import/convert/attributes.h"
#include "import/convert/lowerings.h"
#include "import/convert/shardings.h"

namespace keel::import {

// One inlined copy of a function.
struct Activation {
  struct Binding {
    ir::Values leaves;
    syntax::TypeId type = syntax::kAbsent;
    int isolation = 0;
  };

  std::vector<Binding> values;
  ir::Location call;
};

namespace {

// Tensors in order, but not the nesting of tuples: that never reaches the IR.
void CheckTypes(ir::ValueSpan values, const Types& declared, const char* what) {
  if (values.size() != declared.size()) {
    Refuse("it has ", values.size(), " ", what, "s where ", declared.size(), " are declared");
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i]->type == declared[i]) continue;
    Refuse(what, " ", i, " is ", values[i]->type.ToString(), " where ", declared[i].ToString(),
           " is declared");
  }
}

Types ArgumentTypes(Context& context, const syntax::Region& region) {
  Types types;
  for (const syntax::Argument& argument : region.arguments) context.Flatten(argument.type, types);
  return types;
}

// An op that the IR has under the same name.
ir::Values LowerByDefinition(Site& site, const ir::OpDef& def) {
  const bool isolated = def.kind != ir::OpKind::kWhile && def.kind != ir::OpKind::kCase;
  ir::Attributes attributes = ReadAttributes(site, def);
  if (const auto required = RequiredType(site, def.kind); required && site.op.regions.empty()) {
    const ir::Type& type = site.types[0];
    for (ir::Value*& operand : site.operands) operand = site.builder.Convert(operand, *required);
    ir::Value* result = site.builder.AddOne(def.kind, std::move(site.operands),
                                            type.WithElement(*required), std::move(attributes));
    return {site.builder.Convert(result, type.element)};
  }
  std::vector<ir::Block> regions;
  regions.reserve(site.op.regions.size());
  for (size_t i = 0; i < site.op.regions.size(); ++i) {
    regions.push_back(site.converter.ConvertRegion(site, i, isolated));
  }
  return site.builder.Add(def.kind, std::move(site.operands), site.types, std::move(attributes),
                          std::move(regions));
}

}  // namespace

void Site::Expect(size_t operand_count, size_t result_count, size_t region_count) const {
  if (operands.size() == operand_count && types.size() == result_count &&
      op.regions.size() == region_count) {
    return;
  }
  Refuse("it has ", operands.size(), " operands, ", types.size(), " results and ",
         op.regions.size(), " regions, and needs ", operand_count, ", ", result_count, " and ",
         region_count);
}

syntax::TypeId DeclaredType(const Site& site, size_t operand) {
  return site.activation.values[site.op.operands[operand]].type;
}

ir::Block Converter::ConvertEntry(const syntax::Operation& function) {
  whole_size_ = MeasureInlined(context_.document, context_.symbols, function);
  try {
    Activation activation{std::vector<Activation::Binding>(function.value_count)};
    return ConvertBlock(function.regions[0], activation);
  } catch (const Refusal& refusal) {
    if (current_op_ == nullptr) throw;
    const syntax::OpName& name = context_.document.names[current_op_->name];
    throw Refusal(Annotate(refusal.status, Cat(Excerpt(name.dialect), ".", Excerpt(name.name),
                                               ir::At(current_location_))));
  }
}

ir::Block Converter::ConvertRegion(Site& site, size_t index, bool isolated) {
  isolation_ += isolated ? 1 : 0;
  ir::Block block = ConvertBlock(site.op.regions[index], site.activation);
  isolation_ -= isolated ? 1 : 0;
  return block;
}

ir::Values Converter::InlineRegion(Site& site, size_t index, ir::ValueSpan arguments) {
  const syntax::Region& region = site.op.regions[index];
  CheckTypes(arguments, ArgumentTypes(context_, region), "argument");
  ir::Values results = ConvertBody(region, arguments, site.activation, site.builder);
  site.builder.set_location(site.location);
  return results;
}

ir::Values Converter::InlineCallee(Site& site, ir::Builder& builder, ir::ValueSpan arguments) {
  const syntax::Operation* function = context_.symbols.CalleeOf(site.op);
  if (function == nullptr) Refuse("it names no function");
  const syntax::Region& body = function->regions[0];
  CheckTypes(arguments, ArgumentTypes(context_, body), "argument");
  const auto add_ops = [&] {
    Activation activation{std::vector<Activation::Binding>(function->value_count), site.location};
    const ir::Values results = ConvertBody(
        body, ConstrainBoundary(*function, "arg_attrs", arguments, builder), activation, builder);
    builder.set_location(site.location);
    return ConstrainBoundary(*function, "res_attrs", results, builder);
  };
  if (&calls_->block() != &builder.block()) return add_ops();
  return calls_->Inline(*function, arguments, add_ops);
}

// The shardings on an inlined function's arguments or results live on as constraints.
ir::Values Converter::ConstrainBoundary(const syntax::Operation& function,
                                        std::string_view attributes, ir::ValueSpan values,
                                        ir::Builder& builder) {
  syntax::Document& document = context_.document;
  ir::Values constrained(values.begin(), values.end());
  const syntax::AttributeId id = document.Find(function, attributes);
  if (id == syntax::kAbsent) return constrained;
  const auto& dictionaries = document.Get<syntax::List>(id, attributes);
  context_.Charge(dictionaries.size() * sizeof(ir::Value));
  for (size_t i = 0; i < dictionaries.size(); ++i) {
    const int rank = i < values.size() ? values[i]->type.rank() : 0;
    std::optional<ir::Sharding> sharding = ShardingIn(context_, dictionaries[i], rank);
    if (!sharding) continue;
    if (dictionaries.size() != values.size()) RefuseUnsupported("a tuple cannot have a sharding");
    constrained[i] = Constrain(builder, values[i], *std::move(sharding));
  }
  return constrained;
}

const Converter::Meaning& Converter::MeaningOf(const syntax::Operation& op) {
  Meaning& meaning = meanings_[op.name];
  if (meaning.lower != nullptr || meaning.def != nullptr) return meaning;
  const syntax::OpName& name = context_.document.names[op.name];
  meaning.lower = FindLowering(name);
  meaning.picks_member = name.name == "get_tuple_element";
  if (meaning.lower != nullptr) return meaning;
  if (name.dialect == "stablehlo") meaning.def = ir::FindOpDef(name.name);
  if (meaning.def == nullptr) RefuseUnsupported("Keel does not support this op");
  return meaning;
}

ir::Block Converter::ConvertBlock(const syntax::Region& region, Activation& activation) {
  ir::Block block;
  ir::Values arguments;
  for (ir::Type& type : ArgumentTypes(context_, region)) {
    arguments.push_back(block.AddArgument(std::move(type)));
  }
  block.ops.reserve(region.operations.size());
  ir::Builder builder(block);
  InlinedCalls calls(block);
  InlinedCalls* const outer = std::exchange(calls_, &calls);
  block.results = ConvertBody(region, arguments, activation, builder);
  calls_ = outer;
  return block;
}

ir::Values Converter::ConvertBody(const syntax::Region& region, ir::ValueSpan arguments,
                                  Activation& activation, ir::Builder& builder) {
  for (size_t i = 0; i < region.arguments.size(); ++i) {
    Bind(activation, region.first_argument + i, region.arguments[i].type, arguments);
  }
  const std::span<const syntax::Operation> ops = region.operations;
  Count(region);
  if (ops.empty() || context_.document.names[ops.back().name].name != "return") {
    Refuse("a function or a region does not end with a return");
  }
  for (const syntax::Operation& op : ops.first(ops.size() - 1)) ConvertOp(op, activation, builder);
  return Operands(ops.back(), activation, builder);
}

// A program that is too large with every call inlined may be small once equal calls are shared.
void Converter::Count(const syntax::Region& region) {
  for (const syntax::Operation& op : region.operations)
    converted_values_ += 1 + std::ssize(op.operands) + std::ssize(op.result_types);
  if (converted_values_ <= kMaxValuesOnceShared) return;
  CheckLimit(whole_size_.ops, kMaxOps, "ops once its calls are inlined");
  CheckLimit(whole_size_.values, kMaxValues, "values once its calls are inlined");
}

void Converter::ConvertOp(const syntax::Operation& op, Activation& activation,
                          ir::Builder& builder) {
  Site site{*this, context_, context_.document, activation, op, builder};
  site.location = context_.Locate(op.location, activation.call);
  const syntax::Operation* outer_op = std::exchange(current_op_, &op);
  ir::Location outer_location = std::exchange(current_location_, site.location);
  builder.set_location(site.location);

  const Meaning& meaning = MeaningOf(op);
  site.operands = meaning.picks_member ? PickedMember(site) : Operands(op, activation, builder);
  for (const syntax::TypeId type : op.result_types) context_.Flatten(type, site.types);
  const size_t ops_before = builder.block().ops.size();
  ir::Values results =
      meaning.lower != nullptr ? meaning.lower(site) : LowerByDefinition(site, *meaning.def);
  CheckTypes(results, site.types, "result");
  if (op.dictionary != syntax::kAbsent) ApplyShardings(site, ops_before, results);
  ir::ValueSpan unbound = results;
  for (size_t i = 0; i < op.result_types.size(); ++i) {
    Bind(activation, op.first_result + i, op.result_types[i], unbound);
  }

  current_op_ = outer_op;
  current_location_ = std::move(outer_location);
}

ir::Values Converter::Operands(const syntax::Operation& op, const Activation& activation,
                               ir::Builder& builder) {
  ir::Values operands;
  for (const syntax::ValueId id : op.operands) {
    const Activation::Binding& binding = activation.values.at(id);
    Use(binding.leaves, binding.isolation, builder, operands);
  }
  return operands;
}

// Copying the whole tuple for each of its members would take quadratic time.
ir::Values Converter::PickedMember(const Site& site) {
  if (site.op.operands.size() != 1) Refuse("it needs one operand");
  const Activation::Binding& tuple = site.activation.values.at(site.op.operands[0]);
  const auto member = context_.document.MemberAt(tuple.type, std::array{site.Int("index")});
  const int64_t count = context_.document.type(member.type).leaves;
  ir::Values operands;
  Use(ir::ValueSpan(tuple.leaves).subspan(member.first_leaf, count), tuple.isolation, site.builder,
      operands);
  return operands;
}

void Converter::Use(ir::ValueSpan leaves, int isolation, ir::Builder& builder,
                    ir::Values& operands) {
  context_.Charge(leaves.size_bytes());
  for (ir::Value* leaf : leaves) {
    // MLIR's rewrites hoist constants out of regions.
    const ir::Literal* hoisted = isolation != isolation_ ? ir::AsConstant(leaf) : nullptr;
    if (hoisted != nullptr) context_.Charge(sizeof(ir::Op) + sizeof(ir::NamedAttribute));
    operands.push_back(hoisted != nullptr ? builder.Constant(*hoisted) : leaf);
  }
}

// Takes as many of `values` as the type has tensors.
void Converter::Bind(Activation& activation, syntax::ValueId id, syntax::TypeId type,
                     ir::ValueSpan& values) {
  const ir::ValueSpan leaves = values.first(context_.document.type(type).leaves);
  values = values.subspan(leaves.size());
  activation.values.at(id) = {{leaves.begin(), leaves.end()}, type, isolation_};
}

}  // namespace keel::import
