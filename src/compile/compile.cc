#include "compile/compile.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/arithmetic.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/status.h"
#include "codegen/target.h"
#include "compile/build_flow.h"
#include "compile/duration.h"
#include "compile/identity.h"
#include "compile/rewrite/rewrite.h"
#include "compile/size_limit.h"
#include "compile/steps.h"
#include "compile/transposed_products.h"
#include "compile/updates.h"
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

// Counts the body of a loop once, as XLA does.
double CountFlops(const ir::Block& block) {
  double flops = 0;
  for (const auto& op : block.ops) {
    const double results = op->results.empty() ? 0 : static_cast<double>(op->type().elements());
    if (DefOf(op->kind).is_elementwise()) {
      flops += results;
    } else if (op->kind == ir::OpKind::kReduce || op->kind == ir::OpKind::kReduceWindow) {
      flops += static_cast<double>(op->operand_type(0).elements());
    } else if (op->kind == ir::OpKind::kDotGeneral) {
      const ir::Ints contracted =
          ir::Pick(op->operand_type(0).dims, op->List("lhs_contracting_dimensions"));
      flops += 2 * results * static_cast<double>(SaturatingProduct(contracted));
    } else if (op->kind == ir::OpKind::kConvolution) {
      const ir::Type& kernel = op->operand_type(1);
      const int64_t products = kernel.elements() / kernel.dims.back();
      flops += 2 * results * static_cast<double>(products);
    } else if (op->kind == ir::OpKind::kWhile || op->kind == ir::OpKind::kCase) {
      for (const ir::Block& region : op->regions) flops += CountFlops(region);
    }
  }
  return flops;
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
                                                    const import::CompileOptions& options) {
  FoldTransposedProducts(module.body);
  KEEL_ASSIGN(partition::Partitioned local, partition::Partition(std::move(module), options));
  ApplyLayouts(layouts, local.module.body);
  return local;
}

absl::StatusOr<ir::Block> Prepare(const ir::Module& module) {
  KEEL_RETURN_IF_ERROR(CheckSizes(module.body));
  ir::Block block = Rewrite(module.body);
  // Padding and wider sums may have made a tensor larger.
  KEEL_RETURN_IF_ERROR(CheckSizes(block));
  ReadBeforeUpdating(block);
  if (LogIsOn("ir")) Log("ir", Cat(module.name, "\n", Print(block)));
  return block;
}

absl::StatusOr<Flow> FlowOf(const ir::Block& block, std::span<const runtime::Parameter> parameters,
                            codegen::Generator& generator) {
  absl::flat_hash_set<const ir::Value*> read_only;
  for (const auto& argument : block.arguments) {
    if (!parameters[argument->index].donated_to) read_only.insert(argument.get());
  }
  return BuildFlow(block, parameters, Fuse(block, read_only), generator);
}

absl::StatusOr<runtime::Plan> MakePlan(const ir::Module& module, const ParallelFor& parallel_for) {
  KEEL_ASSIGN(const ir::Block block, Prepare(module));
  runtime::Plan plan = {
      .name = module.name, .parameters = ParametersOf(module), .outputs = TypesOf(block.results)};
  codegen::Generator generator;
  KEEL_ASSIGN(Flow flow, FlowOf(block, plan.parameters, generator));
  const Storage storage(flow);
  plan.steps = MakeSteps(flow, storage, generator);
  KEEL_RETURN_IF_ERROR(generator.Finish(parallel_for));

  plan.arena_bytes = storage.arena_bytes();
  plan.code_bytes = generator.code_bytes();
  plan.flops = CountFlops(block);
  plan.has_effects =
      std::ranges::any_of(block.ops, [](const auto& op) { return HasSideEffect(*op); });
  NameLargestTensor(flow, plan);
  if (const Duration duration = DurationOf(flow.tasks, flow, storage); duration.is_bounded) {
    plan.nanoseconds = duration.nanoseconds;
  }
  plan.constants = std::move(flow.constants);
  return plan;
}

}  // namespace

absl::StatusOr<Program> Compile(ir::Module module, const import::CompileOptions& options,
                                const ParallelFor& parallel_for, Job job) {
  Program program;
  for (const ir::ParameterInfo& parameter : module.parameters)
    program.parameter_memory_kinds.push_back(parameter.memory_kind);
  for (const ir::ResultInfo& result : module.results)
    program.output_memory_kinds.push_back(result.memory_kind);
  program.layouts = LayoutsOf(module);
  KEEL_ASSIGN(partition::Partitioned local,
              ForOneDevice(std::move(module), program.layouts, options));
  program.parameter_tilings = std::move(local.parameters);
  program.output_tilings = std::move(local.results);
  KEEL_ASSIGN(runtime::Plan plan, MakePlan(local.module, parallel_for));
  plan.replicas = options.replicas;
  plan.partitions = options.partitions;
  if (job == Job::kSeveralProcesses) {
    // Partitions are shares of one computation. Replicas may differ between their collectives, and
    // in PyTorch/XLA they do.
    plan.identity = IdentityOfCollectives(plan) ^
                    (options.partitions > 1 ? IdentityOfProgram(local.module.body) : 0) ^
                    Checksum(ir::ToString(options.device_ids));
  }
  program.plan = std::make_shared<const runtime::Plan>(std::move(plan));
  return program;
}

std::vector<std::pair<const char*, std::string>> DescribeTarget() {
  const codegen::Target& target = codegen::HostTarget();
  std::vector<std::string> features;
  for (const auto feature : absl::StrSplit(target.features, ',')) {
    if (absl::StartsWith(feature, "+")) features.emplace_back(feature.substr(1));
  }
  std::ranges::sort(features);
  return {{"llvm", codegen::LlvmVersion()},
          {"cpu", target.cpu},
          {"cpu_features", absl::StrJoin(features, " ")},
          {"vector_bits", Cat(target.vector_bits)}};
}

absl::StatusOr<Analysis> Analyze(ir::Module module, const import::CompileOptions& options) {
  const Layouts layouts = LayoutsOf(module);
  KEEL_ASSIGN(const partition::Partitioned local,
              ForOneDevice(std::move(module), layouts, options));
  KEEL_ASSIGN(const ir::Block block, Prepare(local.module));
  codegen::Generator never_finished;
  KEEL_ASSIGN(const Flow flow, FlowOf(block, ParametersOf(local.module), never_finished));
  Analysis analysis = Analyze(flow, Storage(flow), block, local.module.parameters);
  analysis.name = local.module.name;
  analysis.devices = options.replicas * options.partitions;
  return analysis;
}

}  // namespace keel::compile
