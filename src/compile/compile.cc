#include "compile/compile.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/status.h"
#include "codegen/target.h"
#include "compile/emit/duration.h"
#include "compile/emit/steps.h"
#include "compile/identity.h"
#include "compile/placement.h"
#include "compile/rewrite/transposed_products.h"
#include "ir/op_def.h"
#include "ir/printer.h"
#include "partition/partition.h"

namespace keel::compile {
namespace {

// A donor with no result named takes the first free one of its type, or else of its size.
std::vector<runtime::Parameter> ParametersOf(const ir::Module& module) {
  const ir::Block& body = module.body;
  std::vector<runtime::Parameter> parameters;
  std::vector<bool> taken(body.results.size());
  for (const auto& argument : body.arguments) {
    const ir::ParameterInfo& info = module.parameters[argument->index];
    parameters.push_back({argument->type, info.name});
    if (info.aliased_result &&
        body.results[*info.aliased_result]->type.bytes() == argument->type.bytes()) {
      parameters.back().donated_to = info.aliased_result;
      taken[*info.aliased_result] = true;
    }
  }
  for (const bool by_size : {false, true}) {
    const auto key = [&](const ir::Type& type) {
      return by_size ? ir::Type{ir::ElementType::kU8, {type.bytes()}} : type;
    };
    absl::flat_hash_map<ir::Type, std::vector<int>> free_results;
    for (int i = static_cast<int>(taken.size()) - 1; i >= 0; --i) {
      if (!taken[i]) free_results[key(body.results[i]->type)].push_back(i);
    }
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!module.parameters[i].donated || parameters[i].donated_to) continue;
      std::vector<int>& free = free_results[key(parameters[i].type)];
      if (free.empty()) continue;
      parameters[i].donated_to = free.back();
      taken[free.back()] = true;
      free.pop_back();
    }
  }
  return parameters;
}

void NameLargestTensor(const Flow& flow, runtime::Plan& plan) {
  const Tensor* largest = nullptr;
  for (const Tensor& tensor : flow.tensors) {
    if (tensor.value != nullptr && (largest == nullptr || tensor.bytes > largest->bytes))
      largest = &tensor;
  }
  if (largest == nullptr) return;
  const ir::Value& value = *largest->value;
  plan.largest_tensor_bytes = largest->bytes;
  plan.largest_tensor =
      Cat(value.type.ToString(), " (",
          value.op != nullptr ? value.op->Describe() : Cat("argument ", value.index), ")");
}

absl::StatusOr<partition::Partitioned> ForOneDevice(ir::Module module, const Layouts& layouts,
                                                    const import::CompileOptions& options,
                                                    const partition::Advisor& advisor, Dump& dump) {
  dump.After("import", module.body);
  FoldTransposedProducts(module.body);
  KEEL_ASSIGN(partition::Partitioned local,
              partition::Partition(std::move(module), options, advisor));
  ApplyLayouts(layouts, local.module.body);
  dump.After("partition", local.module.body);
  return local;
}

absl::StatusOr<runtime::Plan> MakePlan(ir::Module module, const Environment& environment,
                                       codegen::Generator& generator, Dump& dump) {
  runtime::Plan plan = {.name = module.name,
                        .parameters = ParametersOf(module),
                        .outputs = TypesOf(module.body.results)};
  KEEL_ASSIGN(const auto placed,
              PlaceWithin(environment.device_bytes, environment.has_peers, std::move(module.body),
                          plan.parameters, generator, dump));
  auto& [program, hoisted_bytes, flow, memory, strips, flops, spare_bytes] = *placed;
  if (LogIsOn("ir")) Log("ir", Cat(plan.name, "\n", Print(program)));
  plan.steps = MakeSteps(flow, *memory, spare_bytes, generator);
  KEEL_RETURN_IF_ERROR(generator.Finish(environment.parallel_for));

  plan.arena_bytes = memory->arena_bytes();
  plan.code_bytes = generator.code_bytes();
  plan.flops = flops;
  plan.has_effects =
      std::ranges::any_of(program.ops, [](const auto& op) { return HasSideEffect(*op); });
  NameLargestTensor(flow, plan);
  if (const Duration duration = DurationOf(flow.tasks, flow, *memory); duration.is_bounded) {
    plan.nanoseconds = duration.nanoseconds;
  }
  plan.constants = std::move(flow.constants);
  return plan;
}

}  // namespace

absl::StatusOr<Program> Compile(ir::Module module, const import::CompileOptions& options,
                                const Environment& environment, Dump& dump) {
  Program program;
  for (const ir::ParameterInfo& parameter : module.parameters)
    program.parameter_memory_kinds.push_back(parameter.memory_kind);
  for (const ir::ResultInfo& result : module.results)
    program.output_memory_kinds.push_back(result.memory_kind);
  program.layouts = LayoutsOf(module);
  KEEL_ASSIGN(partition::Partitioned local,
              ForOneDevice(std::move(module), program.layouts, options, environment.advisor, dump));
  program.parameter_tilings = std::move(local.parameters);
  program.output_tilings = std::move(local.results);
  // Partitions are shares of one computation. Replicas may differ between their collectives, and
  // in PyTorch/XLA they do.
  const uint64_t shared =
      environment.has_peers && options.partitions > 1 ? IdentityOfProgram(local.module.body) : 0;
  codegen::Generator generator(environment.stored_code.empty() ? nullptr
                                                               : &environment.stored_code);
  KEEL_ASSIGN(runtime::Plan plan, MakePlan(std::move(local.module), environment, generator, dump));
  program.code = generator.AllCode();
  plan.replicas = options.replicas;
  plan.partitions = options.partitions;
  if (environment.has_peers)
    plan.identity =
        IdentityOfCollectives(plan) ^ shared ^ Checksum(ir::ToString(options.device_ids));
  program.plan = std::make_shared<const runtime::Plan>(std::move(plan));
  return program;
}

TargetFacts DescribeTarget() {
  const codegen::Target& target = codegen::HostTarget();
  std::vector<std::string> features;
  for (const auto feature : absl::StrSplit(target.features, ',')) {
    if (absl::StartsWith(feature, "+")) features.emplace_back(feature.substr(1));
  }
  std::ranges::sort(features);
  return {codegen::LlvmVersion(), target.cpu, absl::StrJoin(features, " "), target.vector_bits};
}

absl::StatusOr<Analysis> Analyze(ir::Module module, const import::CompileOptions& options,
                                 int64_t device_bytes, const partition::Advisor& advisor) {
  const std::string name = module.name;
  const Layouts layouts = LayoutsOf(module);
  Dump nowhere("", name);
  KEEL_ASSIGN(partition::Partitioned local,
              ForOneDevice(std::move(module), layouts, options, advisor, nowhere));
  const std::vector<runtime::Parameter> parameters = ParametersOf(local.module);
  const std::vector<ir::ParameterInfo> infos = local.module.parameters;
  codegen::Generator never_finished;
  KEEL_ASSIGN(const auto placed,
              PlaceWithin(device_bytes, /*has_peers=*/false, std::move(local.module.body),
                          parameters, never_finished, nowhere));
  Analysis analysis = Analyze(placed->flow, *placed->memory, placed->program, infos);
  analysis.name = name;
  analysis.strips = placed->strips;
  analysis.devices = options.replicas * options.partitions;
  return analysis;
}

}  // namespace keel::compile
