#include "plugin/engine/inspection_api.h"

#include <cstdlib>
#include <cstring>

#include "abi/pjrt.h"
#include "absl/time/time.h"
#include "base/code_tier.h"
#include "base/isa.h"
#include "base/log.h"
#include "base/os/machine.h"
#include "base/settings.h"
#include "base/text.h"
#include "compile/compile.h"
#include "import/import.h"
#include "lifecycle/contain.h"
#include "lifecycle/thread_state.h"
#include "report/explanation.h"

namespace keel::plugin {
namespace {

absl::StatusOr<report::Explanation> Explain(std::string_view program, int devices,
                                            int64_t device_bytes) {
  const lifecycle::DefaultFloatMode float_mode;
  report::Explanation explanation = {.machine_limit_bytes = UsableMemoryBytes()};
  if (device_bytes <= 0) {
    std::vector<std::string> warnings;  // A client prints them.
    KEEL_ASSIGN(const Settings settings, ReadSettings(ProcessEnvironment(), {}, warnings));
    device_bytes = settings.device_memory_bytes.value_or(explanation.machine_limit_bytes);
  }
  explanation.device_limit_bytes = device_bytes;

  KEEL_ASSIGN(ir::Module module, import::ReadProgram(program));
  KEEL_ASSIGN(const import::CompileOptions options, import::OptionsFor(module, devices));
  const compile::Analysis nothing = {module.name, options.replicas * options.partitions};
  absl::StatusOr<compile::Analysis> analysis = compile::Analyze(std::move(module), options,
 std::min(device_bytes, explanation.machine_limit_bytes / nothing.devices));
  if (absl::IsResourceExhausted(analysis.status())) {
    explanation.refusal = std::string(analysis.status().message());
    analysis = nothing;
  }
  KEEL_ASSIGN(explanation.analysis, std::move(analysis));
  return explanation;
}

absl::StatusOr<std::string> DescribeSetup() {
  KEEL_ASSIGN(const Settings settings, SettingsWithWarnings({}));
  std::string lines;
  const auto add = [&](const char* name, const auto&... parts) {
    lines += Cat(name, "=", Printable(Cat(parts...)), "\n");
  };
  const auto time = [](std::chrono::nanoseconds span) {
    return absl::FormatDuration(absl::FromChrono(span));
  };
  const auto& version = import::kStableHloVersion;
  add("keel", KEEL_VERSION);
  add("pjrt_api", PJRT_API_MAJOR, ".", abi::kMinorVersion);
  add("stablehlo", version[0], ".", version[1], ".", version[2]);
  for (const auto& [name, value] : compile::DescribeTarget()) add(name, value);
  add("machine_memory_bytes", UsableMemoryBytes());
  add("KEEL_NUM_DEVICES", settings.num_devices);
  add("KEEL_DEVICE_MEMORY", settings.device_memory_bytes.value_or(UsableMemoryBytes()));
  add("KEEL_NUM_THREADS", settings.num_threads);
  add("KEEL_EXECUTION_TIMEOUT",
      settings.execution_timeout ? time(*settings.execution_timeout) : "");
  add("KEEL_MAX_ISA", Name(UsableIsa()));
  add("KEEL_CODE_TIER", Name(ChosenCodeTier()));
  add("KEEL_NETWORK_INTERFACE", settings.network_interface);
  add("KEEL_PEER_TIMEOUT", time(settings.peer_timeout));
  add("KEEL_TRACE", settings.trace_path);
  add("KEEL_DUMP", settings.dump_folder);
  add("KEEL_COMPILE_TIMEOUT", settings.compile_timeout ? time(*settings.compile_timeout) : "");
  add("KEEL_DELEGATE_DRAIN", time(settings.delegate_drain));
  for (const char* name : {"KEEL_DELEGATE", "KEEL_DELEGATE_ISOLATE", "KEEL_LOG"}) {
    const char* value = std::getenv(name);
    add(name, value != nullptr ? value : "");
  }
  return lines;
}

char* Exported(const std::string& text) { return strdup(text.c_str()); }

}  // namespace
}  // namespace keel::plugin

KeelExplanation KeelExplain(const char* program, size_t size, int devices, int64_t device_bytes) {
  using keel::plugin::Exported;
  KeelExplanation result = {};
  const absl::Status status = keel::lifecycle::Contain([&] {
    KEEL_ASSIGN(
        const auto explanation,
        keel::plugin::Explain({program, program != nullptr ? size : 0}, devices, device_bytes));
    const std::array texts = {AsText(explanation), AsJson(explanation), AsPage(explanation)};
    result = {nullptr, Exported(texts[0]), Exported(texts[1]), Exported(texts[2]),
              explanation.fits()};
    return absl::OkStatus();
  });
  if (!status.ok()) result.error = Exported(status.ToString());
  return result;
}

char* KeelDescribeSetup() {
  std::string lines;
  const absl::Status status = keel::lifecycle::Contain([&] {
    KEEL_ASSIGN(lines, keel::plugin::DescribeSetup());
    return absl::OkStatus();
  });
  return keel::plugin::Exported(status.ok() ? lines : keel::Cat("error=", status.message(), "\n"));
}

void KeelFree(char* text) { std::free(text); }
