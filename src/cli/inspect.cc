// `keel info` and `keel explain`, which ask the CPU engine's library.
#include <dlfcn.h>

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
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
  KEEL_ASSIGN(const std::string setup, TakeText(describe()));
  constexpr std::string_view kError = "error=";
  if (setup.starts_with(kError))
    return InvalidArgument(setup.substr(kError.size(), setup.size() - kError.size() - 1));
  std::vector<std::pair<std::string, std::string>> facts;
  for (const auto row : absl::StrSplit(setup, '\n', absl::SkipEmpty())) {
    facts.emplace_back(absl::StrSplit(row, absl::MaxSplits('=', 1)));
  }
  const auto first_setting =
      std::ranges::find_if(facts, [](const auto& fact) { return fact.first.starts_with("KEEL_"); });
  facts.insert(
      first_setting,
      {{"devices", first_setting->second}, {"plugin", PluginPath()}, {"delegate", DelegatePath()}});
  std::vector<std::string> rows;
  for (const auto& [name, value] : facts) {
    const bool is_number = !value.empty() &&
                           value.find_first_not_of("0123456789") == std::string::npos &&
                           (value == "0" || value[0] != '0');
    rows.push_back(line.json
                       ? Cat(JsonString(name), ":",
                             value.empty() ? "null"
                             : is_number   ? value
                                           : JsonString(value))
                       : absl::StrFormat("%-24s%s\n", name, value.empty() ? "(unset)" : value));
  }
  std::cout << (line.json ? Cat("{", absl::StrJoin(rows, ","), "}\n") : absl::StrJoin(rows, ""));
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
