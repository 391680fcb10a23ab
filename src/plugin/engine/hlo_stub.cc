#include "plugin/engine/hlo_stub.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "abi/element_types.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "plugin/pjrt/shapes.h"
#include "proto/xla.h"
#include "report/plan_text.h"

namespace keel::plugin {
namespace {

using Writer = protozero::pbf_writer;

constexpr int64_t kEntryId = 1;
// Clients fetch and parse the stub several times for each compilation.
constexpr size_t kMostStepsListed = 2000;

void WriteShape(Writer out, const ir::Type& stored, ir::IntSpan order_in_memory) {
  const View view = ViewOf(stored, order_in_memory);
  const ir::Type type = TypeAsSeen(stored, view);
  out.add_enum(proto::shape::kElementType, abi::PrimitiveTypeOf(type.element));
  if (type.element == ir::ElementType::kToken) return;
  out.add_packed_int64(proto::shape::kDimensions, type.dims.begin(), type.dims.end());
  const ir::Ints never(type.dims.size(), 0);
  out.add_packed_int64(proto::shape::kIsDynamic, never.begin(), never.end());
  Writer order(out, proto::shape::kLayout);
  const ir::IntSpan dims = MinorToMajor(type, view);
  order.add_packed_int64(proto::layout::kMinorToMajor, dims.begin(), dims.end());
  order.add_int64(proto::layout::kTailAlignment, 1);
}

void WriteParameterShape(Writer out, const compile::Program& program, size_t i) {
  WriteShape(std::move(out), program.plan->parameters[i].type, program.layouts.parameters[i]);
}

void WriteResultShape(Writer out, const compile::Program& program) {
  out.add_enum(proto::shape::kElementType, proto::shape::kTupleType);
  for (size_t i = 0; i < program.plan->outputs.size(); ++i) {
    WriteShape({out, proto::shape::kTupleShapes}, program.plan->outputs[i],
               program.layouts.results[i]);
  }
}

std::string ProgramShape(const compile::Program& program) {
  std::string bytes;
  Writer out(bytes);
  for (size_t i = 0; i < program.plan->parameters.size(); ++i) {
    WriteParameterShape({out, proto::program_shape::kParameters}, program, i);
    out.add_string(proto::program_shape::kParameterNames, Cat("p", i));
  }
  WriteResultShape({out, proto::program_shape::kResult}, program);
  return bytes;
}

void WriteSharding(Writer out, const ir::Tiling& tiling) {
  out.add_enum(proto::sharding::kType,
               tiling.devices.empty() ? proto::sharding::kReplicated : proto::sharding::kTiled);
  if (tiling.devices.empty()) return;
  std::vector<int64_t> tiles = tiling.tiles;
  std::vector<int32_t> last_kinds;
  for (const auto& [count, kind] : {std::pair(tiling.copies, proto::sharding::kReplicated),
                                    {tiling.terms, proto::sharding::kUnreduced}}) {
    if (count == 1) continue;
    tiles.push_back(count);
    last_kinds.push_back(kind);
  }
  out.add_packed_int64(proto::sharding::kTiles, tiles.begin(), tiles.end());
  out.add_packed_int64(proto::sharding::kDevices, tiling.devices.begin(), tiling.devices.end());
  if (tiling.terms == 1) return out.add_bool(proto::sharding::kLastIsReplicated, tiling.copies > 1);
  out.add_packed_enum(proto::sharding::kLastKinds, last_kinds.begin(), last_kinds.end());
}

void WriteOutputSharding(Writer out, const std::vector<ir::Tiling>& tilings) {
  if (tilings.empty()) return WriteSharding(std::move(out), {});
  out.add_enum(proto::sharding::kType, proto::sharding::kTuple);
  for (const ir::Tiling& tiling : tilings)
    WriteSharding({out, proto::sharding::kTupleShardings}, tiling);
}

std::string Identifier(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name.empty() || absl::ascii_isdigit(name[0]) ? Cat("_", name) : name;
}

// XLA prints a JSON object as it is, line breaks included.
std::string ListSteps(const runtime::Plan& plan) {
  Json::object_t steps = {{"temporary bytes", plan.arena_bytes}};
  const size_t listed = std::min(plan.steps.size(), kMostStepsListed);
  // Appended, as a search for each key would take quadratic time.
  for (size_t i = 0; i < listed; ++i)
    steps.emplace_back(Cat(i), Printable(report::Describe(plan.steps[i])));
  if (listed < plan.steps.size()) steps.emplace_back("more steps", plan.steps.size() - listed);
  return Json(std::move(steps)).dump(4, ' ', true);
}

void WriteComputation(Writer out, const compile::Program& program, const std::string& signature) {
  const runtime::Plan& plan = *program.plan;
  const int64_t root_id = std::ssize(plan.parameters);
  out.add_string(proto::computation::kName, "main");
  for (int64_t i = 0; i < root_id; ++i) {
    Writer parameter(out, proto::computation::kInstructions);
    parameter.add_string(proto::instruction::kName, Cat("p", i));
    parameter.add_string(proto::instruction::kOpcode, "parameter");
    WriteParameterShape({parameter, proto::instruction::kShape}, program, i);
    parameter.add_int64(proto::instruction::kParameterNumber, i);
    parameter.add_int64(proto::instruction::kId, i);
  }
  {
    Writer root(out, proto::computation::kInstructions);
    root.add_string(proto::instruction::kName, "plan");
    root.add_string(proto::instruction::kOpcode, "custom-call");
    WriteResultShape({root, proto::instruction::kShape}, program);
    root.add_string(proto::instruction::kTarget, "keel");
    root.add_int64(proto::instruction::kId, root_id);
    const ir::Ints operands = ir::Sequence(root_id);
    root.add_packed_int64(proto::instruction::kOperandIds, operands.begin(), operands.end());
    root.add_string(proto::instruction::kBackendConfig, ListSteps(plan));
  }
  out.add_message(proto::computation::kProgramShape, signature);
  out.add_int64(proto::computation::kId, kEntryId);
  out.add_int64(proto::computation::kRootId, root_id);
}

void WriteModule(Writer out, const compile::Program& program, const std::string& signature,
                 bool is_partitioned) {
  out.add_string(proto::hlo_module::kName, Identifier(program.plan->name));
  out.add_string(proto::hlo_module::kEntryName, "main");
  WriteComputation({out, proto::hlo_module::kComputations}, program, signature);
  out.add_message(proto::hlo_module::kProgramShape, signature);
  out.add_int64(proto::hlo_module::kEntryId, kEntryId);
  if (!is_partitioned) return;
  WriteOutputSharding({out, proto::hlo_module::kOutputSharding}, program.output_tilings);
  for (const ir::Tiling& tiling : program.parameter_tilings) {
    WriteSharding({out, proto::hlo_module::kParameterShardings}, tiling);
  }
}

}  // namespace

std::string HloStub(const compile::Program& program, int replicas, int partitions) {
  const std::string signature = ProgramShape(program);
  std::string bytes;
  Writer out(bytes);
  WriteModule({out, proto::with_config::kModule}, program, signature, partitions > 1);
  {
    Writer settings(out, proto::with_config::kConfig);
    settings.add_message(proto::config::kEntryLayout, signature);
    settings.add_int64(proto::config::kReplicas, replicas);
    settings.add_int64(proto::config::kPartitions, partitions);
  }
  return bytes;
}

}  // namespace keel::plugin
