#include "plugin/engine/hlo_stub.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "abi/element_types.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "plugin/pjrt/shapes.h"
#include "report/plan_text.h"

namespace keel::plugin {
namespace {

using Writer = protozero::pbf_writer;

// Field numbers, from XLA's xla.proto, hlo.proto and xla_data.proto.
// clang-format off
namespace with_config { enum : uint8_t { kModule = 1, kConfig = 2 }; }
namespace config { enum : uint8_t { kEntryLayout = 1, kReplicas = 4, kPartitions = 5 }; }
namespace hlo_module {
enum : uint8_t { kName = 1, kEntryName = 2, kComputations = 3, kProgramShape = 4, kEntryId = 6,
                 kOutputSharding = 12, kParameterShardings = 14 };
}
namespace computation {
enum : uint8_t { kName = 1, kInstructions = 2, kProgramShape = 4, kId = 5, kRootId = 6 };
}
namespace instruction {
enum : uint8_t { kName = 1, kOpcode = 2, kShape = 3, kParameterNumber = 9, kTarget = 28, kId = 35,
                 kOperandIds = 36, kBackendConfig = 43 };
}
namespace program_shape { enum : uint8_t { kParameters = 1, kResult = 2, kParameterNames = 3 }; }
namespace shape {
enum : uint8_t { kElementType = 2, kDimensions = 3, kTupleShapes = 4, kLayout = 5, kIsDynamic = 6 };
}
namespace layout { enum : uint8_t { kMinorToMajor = 1, kTailAlignment = 16 }; }
namespace sharding {
enum : uint8_t { kType = 1, kTiles = 3, kDevices = 4, kTupleShardings = 5, kLastIsReplicated = 6,
                 kLastKinds = 8 };
enum Type : uint8_t { kReplicated = 0, kTuple = 2, kTiled = 3, kUnreduced = 6 };
}
// clang-format on

constexpr int kTupleType = 13;
constexpr int64_t kEntryId = 1;
// Clients fetch and parse the stub several times for each compilation.
constexpr size_t kMostStepsListed = 2000;

void WriteShape(Writer out, const ir::Type& stored, ir::IntSpan order_in_memory) {
  const View view = ViewOf(stored, order_in_memory);
  const ir::Type type = TypeAsSeen(stored, view);
  out.add_enum(shape::kElementType, abi::PrimitiveTypeOf(type.element));
  if (type.element == ir::ElementType::kToken) return;
  out.add_packed_int64(shape::kDimensions, type.dims.begin(), type.dims.end());
  const ir::Ints never(type.dims.size(), 0);
  out.add_packed_int64(shape::kIsDynamic, never.begin(), never.end());
  Writer order(out, shape::kLayout);
  const ir::IntSpan dims = MinorToMajor(type, view);
  order.add_packed_int64(layout::kMinorToMajor, dims.begin(), dims.end());
  order.add_int64(layout::kTailAlignment, 1);
}

void WriteParameterShape(Writer out, const compile::Program& program, size_t i) {
  WriteShape(std::move(out), program.plan->parameters[i].type, program.layouts.parameters[i]);
}

void WriteResultShape(Writer out, const compile::Program& program) {
  out.add_enum(shape::kElementType, kTupleType);
  for (size_t i = 0; i < program.plan->outputs.size(); ++i) {
    WriteShape({out, shape::kTupleShapes}, program.plan->outputs[i], program.layouts.results[i]);
  }
}

std::string ProgramShape(const compile::Program& program) {
  std::string bytes;
  Writer out(bytes);
  for (size_t i = 0; i < program.plan->parameters.size(); ++i) {
    WriteParameterShape({out, program_shape::kParameters}, program, i);
    out.add_string(program_shape::kParameterNames, Cat("p", i));
  }
  WriteResultShape({out, program_shape::kResult}, program);
  return bytes;
}

void WriteSharding(Writer out, const ir::Tiling& tiling) {
  out.add_enum(sharding::kType, tiling.devices.empty() ? sharding::kReplicated : sharding::kTiled);
  if (tiling.devices.empty()) return;
  std::vector<int64_t> tiles = tiling.tiles;
  std::vector<int32_t> last_kinds;
  for (const auto& [count, kind] :
       {std::pair(tiling.copies, sharding::kReplicated), {tiling.terms, sharding::kUnreduced}}) {
    if (count == 1) continue;
    tiles.push_back(count);
    last_kinds.push_back(kind);
  }
  out.add_packed_int64(sharding::kTiles, tiles.begin(), tiles.end());
  out.add_packed_int64(sharding::kDevices, tiling.devices.begin(), tiling.devices.end());
  if (tiling.terms == 1) return out.add_bool(sharding::kLastIsReplicated, tiling.copies > 1);
  out.add_packed_enum(sharding::kLastKinds, last_kinds.begin(), last_kinds.end());
}

void WriteOutputSharding(Writer out, const std::vector<ir::Tiling>& tilings) {
  if (tilings.empty()) return WriteSharding(std::move(out), {});
  out.add_enum(sharding::kType, sharding::kTuple);
  for (const ir::Tiling& tiling : tilings) WriteSharding({out, sharding::kTupleShardings}, tiling);
}

std::string Identifier(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name.empty() || absl::ascii_isdigit(name[0]) ? Cat("_", name) : name;
}

// XLA prints a JSON object as it is, line breaks included.
std::string ListSteps(const runtime::Plan& plan) {
  std::string json = Cat("{\n    \"temporary bytes\": ", plan.arena_bytes);
  const size_t listed = std::min(plan.steps.size(), kMostStepsListed);
  for (size_t i = 0; i < listed; ++i) {
    const runtime::Step& step = plan.steps[i];
    std::string text = report::Describe(step);
    std::ranges::replace_if(
        text, [](char c) { return c == '"' || c == '\\' || !absl::ascii_isprint(c); }, '?');
    absl::StrAppend(&json, ",\n    \"", i, "\": \"", text, "\"");
  }
  if (listed < plan.steps.size()) {
    absl::StrAppend(&json, ",\n    \"more steps\": ", plan.steps.size() - listed);
  }
  return json + "\n  }";
}

void WriteComputation(Writer out, const compile::Program& program, const std::string& signature) {
  const runtime::Plan& plan = *program.plan;
  const int64_t root_id = std::ssize(plan.parameters);
  out.add_string(computation::kName, "main");
  for (int64_t i = 0; i < root_id; ++i) {
    Writer parameter(out, computation::kInstructions);
    parameter.add_string(instruction::kName, Cat("p", i));
    parameter.add_string(instruction::kOpcode, "parameter");
    WriteParameterShape({parameter, instruction::kShape}, program, i);
    parameter.add_int64(instruction::kParameterNumber, i);
    parameter.add_int64(instruction::kId, i);
  }
  {
    Writer root(out, computation::kInstructions);
    root.add_string(instruction::kName, "plan");
    root.add_string(instruction::kOpcode, "custom-call");
    WriteResultShape({root, instruction::kShape}, program);
    root.add_string(instruction::kTarget, "keel");
    root.add_int64(instruction::kId, root_id);
    const ir::Ints operands = ir::Sequence(root_id);
    root.add_packed_int64(instruction::kOperandIds, operands.begin(), operands.end());
    root.add_string(instruction::kBackendConfig, ListSteps(plan));
  }
  out.add_message(computation::kProgramShape, signature);
  out.add_int64(computation::kId, kEntryId);
  out.add_int64(computation::kRootId, root_id);
}

void WriteModule(Writer out, const compile::Program& program, const std::string& signature,
                 bool is_partitioned) {
  out.add_string(hlo_module::kName, Identifier(program.plan->name));
  out.add_string(hlo_module::kEntryName, "main");
  WriteComputation({out, hlo_module::kComputations}, program, signature);
  out.add_message(hlo_module::kProgramShape, signature);
  out.add_int64(hlo_module::kEntryId, kEntryId);
  if (!is_partitioned) return;
  WriteOutputSharding({out, hlo_module::kOutputSharding}, program.output_tilings);
  for (const ir::Tiling& tiling : program.parameter_tilings) {
    WriteSharding({out, hlo_module::kParameterShardings}, tiling);
  }
}

}  // namespace

std::string HloStub(const compile::Program& program, int replicas, int partitions) {
  const std::string signature = ProgramShape(program);
  std::string bytes;
  Writer out(bytes);
  WriteModule({out, with_config::kModule}, program, signature, partitions > 1);
  {
    Writer settings(out, with_config::kConfig);
    settings.add_message(config::kEntryLayout, signature);
    settings.add_int64(config::kReplicas, replicas);
    settings.add_int64(config::kPartitions, partitions);
  }
  return bytes;
}

}  // namespace keel::plugin
