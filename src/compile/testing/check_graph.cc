#include "compile/testing/check_graph.h"

#include <algorithm>

#include "base/status.h"
#include "base/units.h"
#include "compile/compile.h"
#include "compile/testing/random_graph.h"
#include "compile/testing/reference_ops.h"
#include "ir/printer.h"
#include "ir/strided_copy.h"
#include "ir/verifier.h"
#include "lifecycle/contain.h"
#include "runtime/engine.h"
#include "runtime/launch/execute.h"
#include "runtime/memory/transfer.h"

namespace keel::compile {
namespace {

runtime::Engine& SharedEngine() {
  static auto* const engine = [] {
    auto* made = new runtime::Engine(Settings{.num_threads = 2}, kGiB);
    KEEL_CHECK(made->Start().ok());
    return made;
  }();
  return *engine;
}

absl::Status Holds(const runtime::Buffer& buffer, const Numbers& expected,
                   const std::string& name) {
  std::string bytes(buffer.bytes(), '\0');
  KEEL_ASSIGN(const auto copied, CopyBytesToHost(buffer, 0, buffer.bytes(), bytes.data()));
  if (copied != nullptr) KEEL_RETURN_IF_ERROR(copied->Await());
  const Numbers actual = reference::Decode(buffer.type().element, bytes);
  const auto [got, wanted] = std::ranges::mismatch(actual, expected);
  if (got == actual.end()) return absl::OkStatus();
  return absl::InternalError(
      Cat("element ", got - actual.begin(), " of ", name, " is ", *got, ", not ", *wanted));
}

absl::Status CompileAndCompare(ir::Module module, int64_t budget,
                               const std::vector<Numbers>& inputs,
                               const std::optional<std::vector<Numbers>>& expected) {
  runtime::Engine& engine = SharedEngine();
  std::vector<std::string> warnings;
  KEEL_ASSIGN(const Settings settings, ReadSettings(ProcessEnvironment(), {}, warnings));
  Dump dump(settings.dump_folder, module.name);
  KEEL_ASSIGN(const Program program,
              Compile(std::move(module), {}, {.device_bytes = budget}, dump));
  if (!expected) return absl::OkStatus();

  std::vector<std::unique_ptr<runtime::Buffer>> buffers(inputs.size());
  std::vector<runtime::Buffer*> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Type& type = program.plan->parameters[i].type;
    const std::string bytes = reference::Encode(type.element, inputs[i]);
    KEEL_ASSIGN(buffers[i], CopyFromHost(engine, {0}, type, bytes.data(), DenseByteStrides(type)));
    arguments.push_back(buffers[i].get());
  }
  KEEL_ASSIGN(const auto executable, runtime::Executable::Make(engine, program.plan, {0}));
  const std::span<runtime::Buffer* const> on_device = arguments;
  KEEL_ASSIGN(const runtime::LaunchResult result, Execute(executable, {{&on_device, 1}}));
  if (result.done != nullptr) KEEL_RETURN_IF_ERROR(result.done->Await());
  for (size_t i = 0; i < expected->size(); ++i)
    KEEL_RETURN_IF_ERROR(Holds(*result.outputs[i], (*expected)[i], Cat("result ", i)));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!program.plan->parameters[i].donated_to)
      KEEL_RETURN_IF_ERROR(Holds(*buffers[i], inputs[i], Cat("argument ", i)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> CheckRandomGraph(std::string_view bytes) {
  Choices choose(bytes);
  const auto seed = static_cast<uint32_t>(choose.Between(0, 255));
  // A tight budget makes the compiler work in strips, and hoist less.
  auto budget = choose.Among<int64_t>({kGiB, kGiB, 16 * kKiB, kKiB});
  ir::Module module = DrawModule(choose);
  for (const ir::Values& values : {ArgumentsOf(module.body), module.body.results}) {
    for (const ir::Value* value : values) budget += value->type.bytes();
  }
  const std::string text = Print(module.body);
  bool is_exact = false;
  const absl::Status status = lifecycle::Contain([&] {
    KEEL_RETURN_IF_ERROR(Verify(module));
    std::vector<Numbers> inputs;
    for (const auto& argument : module.body.arguments)
      inputs.push_back(SmallNumbers(argument->type, seed + argument->index));
    const auto expected = Interpret(module.body, inputs);
    is_exact = expected.has_value();
    return CompileAndCompare(std::move(module), budget, inputs, expected);
  });
  if (status.ok()) return is_exact;
  return absl::InternalError(Cat(status.message(), "\n", text));
}

}  // namespace keel::compile
