#include <algorithm>

#include "abi/entry.h"
#include "base/arithmetic.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/handles.h"
#include "plugin/pjrt/owned_bytes.h"

namespace keel::plugin {
namespace {

absl::Status ExecutableDestroy(PJRT_Executable_Destroy_Args& args) {
  delete args.executable;
  return absl::OkStatus();
}

absl::Status ExecutableName(PJRT_Executable_Name_Args& args) {
  KEEL_NOT_NULL(args.executable);
  return abi::Expose(args.executable->shared->facts.name, args.executable_name,
                     args.executable_name_size);
}

absl::Status ExecutableNumReplicas(PJRT_Executable_NumReplicas_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.num_replicas = args.executable->shared->facts.replicas;
  return absl::OkStatus();
}

absl::Status ExecutableNumPartitions(PJRT_Executable_NumPartitions_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.num_partitions = args.executable->shared->facts.partitions;
  return absl::OkStatus();
}

absl::Status ExecutableNumOutputs(PJRT_Executable_NumOutputs_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.num_outputs = args.executable->shared->facts.outputs.size();
  return absl::OkStatus();
}

absl::Status ExecutableCodeSize(PJRT_Executable_SizeOfGeneratedCodeInBytes_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.size_in_bytes = args.executable->shared->facts.code_bytes;
  return absl::OkStatus();
}

absl::Status ExecutableFingerprint(PJRT_Executable_Fingerprint_Args& args) {
  KEEL_NOT_NULL(args.executable);
  if (args.executable->shared->facts.fingerprint.empty())
    return Unimplemented("the plugin gives no fingerprint");
  return abi::Expose(args.executable->shared->facts.fingerprint, args.executable_fingerprint,
                     args.executable_fingerprint_size);
}

absl::Status ExecutableCostAnalysis(PJRT_Executable_GetCostAnalysis_Args& args) {
  KEEL_NOT_NULL(args.executable);
  Executable& executable = *args.executable->shared;
  const std::lock_guard lock(executable.mutex);
  if (!executable.costs) {
    KEEL_ASSIGN(executable.costs, executable.program->Costs());
    executable.cost_list = abi::ViewOf(*executable.costs);
  }
  return abi::Expose(executable.cost_list, args.properties, args.num_properties);
}

absl::Status ExecutableMemoryStats(abi::CompiledMemoryStatsArgs& args) {
  KEEL_NOT_NULL(args.executable);
  KEEL_ASSIGN(const auto stats, args.executable->shared->program->MemoryStats());
  abi::SetOutputs(args, stats);
  return absl::OkStatus();
}

absl::Status ExecutableOutputTypes(PJRT_Executable_OutputElementTypes_Args& args) {
  KEEL_NOT_NULL(args.executable);
  const std::vector<PJRT_Buffer_Type>& types = args.executable->shared->output_types;
  args.output_types = const_cast<PJRT_Buffer_Type*>(types.data());
  args.num_output_types = types.size();
  return absl::OkStatus();
}

absl::Status ExecutableOutputDimensions(PJRT_Executable_OutputDimensions_Args& args) {
  KEEL_NOT_NULL(args.executable);
  args.dims = args.executable->shared->output_dims.data();
  return abi::Expose(args.executable->shared->output_ranks, args.dim_sizes, args.num_outputs);
}

absl::Status ExecutableOutputMemoryKinds(PJRT_Executable_OutputMemoryKinds_Args& args) {
  KEEL_NOT_NULL(args.executable);
  const TextList& kinds = args.executable->shared->output_kinds;
  args.memory_kind_sizes = kinds.sizes.data();
  return abi::Expose(kinds.starts, args.memory_kinds, args.num_outputs);
}

absl::Status ExecutableParameterMemoryKinds(PJRT_Executable_ParameterMemoryKinds_Args& args) {
  KEEL_NOT_NULL(args.executable);
  if (!args.executable->shared->facts.parameter_memory_kinds)
    return Unimplemented("the memory kinds of the parameters are not known");
  const TextList& kinds = args.executable->shared->parameter_kinds;
  args.memory_kind_sizes = kinds.sizes.data();
  return abi::Expose(kinds.starts, args.memory_kinds, args.num_parameters);
}

absl::Status ExecutableCompileOptions(PJRT_Executable_GetCompileOptions_Args& args) {
  KEEL_NOT_NULL(args.executable);
  return HandOver(args.executable->shared->facts.compile_options, args.serialized_bytes,
                  args.serialized_bytes_size, args.serialized_compile_options,
                  args.serialized_compile_options_deleter);
}

absl::Status ExecutableOptimizedProgram(PJRT_Executable_OptimizedProgram_Args& args) {
  KEEL_NOT_NULL(args.executable);
  KEEL_NOT_NULL(args.program);
  const std::string& format = args.executable->shared->facts.optimized_format;
  const std::string& hlo = args.executable->shared->facts.optimized;
  if (format.empty()) return Unimplemented("the plugin does not give its optimized program");
  PJRT_Program program = abi::Widened(args.program);
  if (program.code != nullptr) {
    if (program.code_size < hlo.size()) {
      return InvalidArgument("the optimized program has ", hlo.size(), " bytes, but code_size is ",
                             program.code_size);
    }
    std::ranges::copy(hlo, program.code);
  }
  program.code_size = hlo.size();
  program.format = format.data();
  program.format_size = format.size();
  abi::CopyBack(program, args.program);
  return absl::OkStatus();
}

absl::Status ExecutableSerialize(PJRT_Executable_Serialize_Args& args) {
  KEEL_NOT_NULL(args.executable);
  KEEL_ASSIGN(std::string bytes, args.executable->shared->program->Serialize());
  return HandOver(std::move(bytes), args.serialized_bytes, args.serialized_bytes_size,
                  args.serialized_executable, args.serialized_executable_deleter);
}

}  // namespace

void ServeExecutables(abi::Api& api) {
  api.PJRT_Executable_Destroy = abi::Entry<ExecutableDestroy>;
  api.PJRT_Executable_Name = abi::Entry<ExecutableName>;
  api.PJRT_Executable_NumReplicas = abi::Entry<ExecutableNumReplicas>;
  api.PJRT_Executable_NumPartitions = abi::Entry<ExecutableNumPartitions>;
  api.PJRT_Executable_NumOutputs = abi::Entry<ExecutableNumOutputs>;
  api.PJRT_Executable_SizeOfGeneratedCodeInBytes = abi::Entry<ExecutableCodeSize>;
  api.PJRT_Executable_Fingerprint = abi::Entry<ExecutableFingerprint>;
  api.PJRT_Executable_GetCostAnalysis = abi::Entry<ExecutableCostAnalysis>;
  api.PJRT_Executable_GetCompiledMemoryStats =
      abi::GrownEntry<ExecutableMemoryStats, abi::CompiledMemoryStatsArgs>;
  api.PJRT_Executable_OutputElementTypes = abi::Entry<ExecutableOutputTypes>;
  api.PJRT_Executable_OutputDimensions = abi::Entry<ExecutableOutputDimensions>;
  api.PJRT_Executable_OutputMemoryKinds = abi::Entry<ExecutableOutputMemoryKinds>;
  api.PJRT_Executable_OptimizedProgram = abi::Entry<ExecutableOptimizedProgram>;
  api.PJRT_Executable_ParameterMemoryKinds = abi::Entry<ExecutableParameterMemoryKinds>;
  api.PJRT_Executable_GetCompileOptions = abi::Entry<ExecutableCompileOptions>;
  api.PJRT_Executable_Serialize = abi::Entry<ExecutableSerialize>;
}

}  // namespace keel::plugin
