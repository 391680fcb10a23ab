// `keel info` and `keel explain`, which ask the CPU engine's library.
#include <dlfcn.h>

#include <iostream>

#include "absl/strings/str_format.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "plugin/engine/inspection_api.h"

namespace keel::cli {
namespace {

template <typename Function>
absl::StatusOr<Function*> EngineFunction(const char* name) {
  void* library = dlopen(PluginPath().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) return FailedPrecondition("Keel is not installed whole: ", dlerror());
  return reinterpret_cast<Function*>(function);
}

absl::StatusOr<std::string> TakeText(char* text) {
  KEEL_ASSIGN(auto* const release, EngineFunction<decltype(KeelFree)>("KeelFree"));
  const std::unique_ptr<char, decltype(release)> owner(text, release);
  return text != nullptr ? text : "";
}

}  // namespace

absl::StatusOr<int> Info(const CommandLine& line) {
  KEEL_ASSIGN(auto* const describe,
              EngineFunction<decltype(KeelDescribeSetup)>("KeelDescribeSetup"));
  KEEL_ASSIGN(const std::string answer, TakeText(describe()));
  const Json setup = Json::parse(answer);
  if (setup.contains("error")) return InvalidArgument(setup["error"].get<std::string>());
  Json facts = setup["facts"];
  facts.update({{"plugin", PluginPath()}, {"delegate", DelegatePath()}});
  facts.update(setup["settings"]);
  if (line.json) {
    std::cout << ToText(facts) << "\n";
    return kSuccess;
  }
  for (const auto& [name, value] : facts.items()) {
    const std::string shown =
        value.is_string() ? Printable(value.get<std::string>()) : ToText(value);
    std::cout << absl::StrFormat("%-24s%s\n", name, value.is_null() ? "(unset)" : shown);
  }
  return kSuccess;
}

absl::StatusOr<int> Explain(const CommandLine& line) {
  KEEL_ASSIGN(const std::string program, ReadFile(line.subject));
  KEEL_ASSIGN(auto* const explain, EngineFunction<decltype(KeelExplain)>("KeelExplain"));
  const KeelExplanation answer = explain(program.data(), program.size(), line.devices, 0);
  KEEL_ASSIGN(const std::string error, TakeText(answer.error));
  KEEL_ASSIGN(const std::string text, TakeText(answer.text));
  KEEL_ASSIGN(const std::string json, TakeText(answer.json));
  KEEL_ASSIGN(const std::string page, TakeText(answer.page));
  if (!error.empty()) return InvalidArgument(line.subject, ": ", error);
  if (!line.page.empty()) KEEL_RETURN_IF_ERROR(WriteFile(line.page, page));
  std::cout << (line.json ? json : text);
  return answer.fits ? kSuccess : kFailure;
}

}  // namespace keel::cli
