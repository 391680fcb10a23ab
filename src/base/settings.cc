#include "base/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "base/code_tier.h"
#include "base/cores.h"
#include "base/isa.h"
#include "base/log.h"
#include "base/status.h"
#include "base/units.h"

namespace keel {
namespace {

constexpr std::string_view kPrefix = "KEEL_";
// Of a name or a value, for messages and for finding the nearest name.
constexpr size_t kMaxShownLength = 80;
// An option without the prefix counts as a misspelling when it is this near to one of ours.
constexpr size_t kMaxTypos = 2;

struct Setting {
  std::string_view name;
  const char* forms;
  // Returns whether the text has one of the forms.
  bool (*read)(const std::string& text, Settings& settings);
  bool is_option = true;
};

bool ReadCount(const std::string& text, int limit, int& count) {
  return absl::SimpleAtoi(text, &count) && count >= 1 && count <= limit;
}

constexpr char kTimeoutForms[] =
    "a time above zero and up to a year, in us, ms, s, m or h (500ms, 2s, 5m)";

template <auto kTimeout>
bool ReadTimeout(const std::string& text, Settings& settings) {
  const auto timeout = settings.*kTimeout = ParseDuration(text);
  return timeout && timeout->count() > 0 && *timeout <= kMaxTimeout;
}

template <auto kName>
bool ReadName(const std::string& text, Settings& settings) {
  settings.*kName = std::string(absl::StripAsciiWhitespace(text));
  return true;
}

template <auto kSwitch>
bool ReadSwitch(const std::string& text, Settings& settings) {
  return absl::SimpleAtob(absl::StripAsciiWhitespace(text), &(settings.*kSwitch));
}

constexpr auto kSettings = std::to_array<Setting>({
    {"KEEL_NUM_DEVICES", "a whole number from 1 to 1024",
     [](const std::string& text, Settings& settings) {
       return ReadCount(text, kMaxDevices, settings.num_devices);
     }},
    {"KEEL_DEVICE_MEMORY",
     "a size above zero: plain bytes (268435456), binary units KiB to TiB (256MiB) or decimal "
     "units KB to TB (1.5 GB)",
     [](const std::string& text, Settings& settings) {
       settings.device_memory_bytes = ParseBytes(text);
       return settings.device_memory_bytes.value_or(0) > 0;
     }},
    {"KEEL_NUM_THREADS", "a whole number from 1 to 4096",
     [](const std::string& text, Settings& settings) {
       return ReadCount(text, kMaxThreads, settings.num_threads);
     }},
    {"KEEL_EXECUTION_TIMEOUT", kTimeoutForms, ReadTimeout<&Settings::execution_timeout>},
    {"KEEL_COMPILE_TIMEOUT", kTimeoutForms, ReadTimeout<&Settings::compile_timeout>},
    {"KEEL_DELEGATE", "the path of a PJRT plugin",
     [](const std::string&, Settings&) { return true; }, false},
    {"KEEL_DELEGATE_ISOLATE", "1 or 0", ReadSwitch<&Settings::delegate_isolate>, false},
    {"KEEL_DELEGATE_DRAIN", "a time up to a year, in us, ms, s, m or h (500ms, 2s, 5m)",
     [](const std::string& text, Settings& settings) {
       const auto patience = ParseDuration(text);
       if (patience) settings.delegate_drain = *patience;
       return patience && *patience <= kMaxTimeout;
     }},
    {"KEEL_NETWORK_INTERFACE", "the name of a network interface",
     ReadName<&Settings::network_interface>},
    {"KEEL_NETWORK_TLS", "1 or 0", ReadSwitch<&Settings::network_tls>},
    {"KEEL_SHARED_MEMORY", "1 or 0", ReadSwitch<&Settings::shared_memory>},
    {"KEEL_PEER_TIMEOUT", "a time from 100ms to a year, in us, ms, s, m or h (500ms, 2s, 5m)",
     [](const std::string& text, Settings& settings) {
       const auto timeout = ParseDuration(text);
       if (timeout) settings.peer_timeout = *timeout;
       return timeout && *timeout >= std::chrono::milliseconds(100) && *timeout <= kMaxTimeout;
     }},
    {"KEEL_TRACE", "the path of a file to write", ReadName<&Settings::trace_path>},
    {"KEEL_DUMP", "the path of a folder to write to", ReadName<&Settings::dump_folder>},
    {"KEEL_MAX_ISA", "one of baseline, avx2 and avx512",
     [](const std::string& text, Settings&) { return IsaNamed(text).has_value(); }, false},
    {"KEEL_CODE_TIER", "one of auto, quick and optimized",
     [](const std::string& text, Settings&) { return CodeTierNamed(text).has_value(); }, false},
    {"KEEL_SIMULATED_CORES", "a whole number from 1 to 4096",
     [](const std::string& text, Settings&) {
       int cores = 0;
       return ReadCount(text, kMaxThreads, cores);
     },
     false},
    {"KEEL_LOG", "any of ir, llvm, partition and plan, with commas between them",
     [](const std::string& text, Settings&) { return ParseLogTopics(text).has_value(); }, false},
});

std::string Canonical(const std::string& name) {
  return absl::AsciiStrToUpper(absl::StripAsciiWhitespace(name));
}

std::string VariableOfOption(const std::string& option) {
  const std::string name = Canonical(option);
  return name.starts_with(kPrefix) ? name : Cat(kPrefix, name);
}

std::string Shown(const std::string& text) {
  return Cat(absl::Utf8SafeCEscape(text.substr(0, kMaxShownLength)),
             text.size() > kMaxShownLength ? "..." : "");
}

bool IsSet(const std::string& value) { return !absl::StripAsciiWhitespace(value).empty(); }

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

const Setting& Nearest(std::string_view name) {
  name = name.substr(0, kMaxShownLength);
  // Letters that are merely left out count half, so that KEEL_MEMORY finds its long name.
  return *std::ranges::min_element(kSettings, {}, [&](const Setting& setting) {
    const size_t missing = setting.name.size() - std::min(name.size(), setting.name.size());
    return (2 * EditDistance(name, setting.name)) - missing;
  });
}

void WarnOfUnknownVariables(const NamedTexts& environment, std::vector<std::string>& warnings) {
  for (const auto& [name, value] : environment) {
    const std::string upper = Canonical(name);
    if (!upper.starts_with(kPrefix) || !IsSet(value)) continue;
    const Setting& nearest = Nearest(upper);
    if (nearest.name == name) continue;
    warnings.push_back(Cat("the environment variable ", Shown(name),
                           " is not a setting and is ignored. Did you mean ", nearest.name, "?"));
  }
}

void WarnOfUnknownOptions(const NamedTexts& options, std::vector<std::string>& warnings) {
  for (const auto& [name, value] : options) {
    const std::string variable = VariableOfOption(name).substr(0, kMaxShownLength);
    const Setting& nearest = Nearest(variable);
    const size_t typos = EditDistance(variable, nearest.name);
    if (typos == 0 && nearest.is_option) continue;
    if (typos > kMaxTypos && !Canonical(name).starts_with(kPrefix)) continue;
    warnings.push_back(Cat("the create option ", Shown(name), " is unknown and is ignored. ",
                           "Did you mean ", nearest.is_option ? "" : "the environment variable ",
                           nearest.name, "?"));
  }
}

absl::Status Read(const Setting& setting, const NamedTexts& environment, const NamedTexts& options,
                  Settings& settings) {
  const std::string* text = nullptr;
  std::string source(setting.name);
  for (const auto& [name, value] : environment) {
    if (name == setting.name && IsSet(value)) text = &value;
  }
  for (const auto& [name, value] : options) {
    if (!setting.is_option || VariableOfOption(name) != setting.name || !IsSet(value)) continue;
    text = &value;
    source = Cat("the create option ", Shown(name), " (", setting.name, ")");
  }
  if (text == nullptr || setting.read(*text, settings)) return absl::OkStatus();
  return InvalidArgument(source, " is \"", Shown(*text), "\", but must be ", setting.forms);
}

}  // namespace

absl::StatusOr<Settings> ReadSettings(const NamedTexts& environment, const NamedTexts& options,
                                      std::vector<std::string>& warnings) {
  WarnOfUnknownVariables(environment, warnings);
  WarnOfUnknownOptions(options, warnings);
  Settings settings{.num_threads = 0};
  for (const Setting& setting : kSettings) {
    KEEL_RETURN_IF_ERROR(Read(setting, environment, options, settings));
  }
  if (settings.num_threads == 0) settings.num_threads = std::min(CountCpus(), kMaxThreads);
  return settings;
}

absl::StatusOr<Settings> SettingsWithWarnings(const NamedTexts& options) {
  std::vector<std::string> warnings;
  absl::StatusOr<Settings> settings = ReadSettings(ProcessEnvironment(), options, warnings);
  for (const std::string& warning : warnings) Warn(warning);
  return settings;
}

NamedTexts ProcessEnvironment() {
  NamedTexts variables;
  // The delegate's child replaces the list while other threads run.
  char** const list = std::atomic_ref(environ).load(std::memory_order_acquire);
  for (char** entry = list; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    variables.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

}  // namespace keel
