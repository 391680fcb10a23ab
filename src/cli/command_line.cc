#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "absl/strings/numbers.h"
#include "base/settings.h"
#include "base/status.h"
#include "base/units.h"
#include "import/limits.h"

namespace keel::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view subject;
  std::string_view help;
};

constexpr auto kCommands = std::to_array<Command>({
    {"info", "", R"(keel info
    Shows the versions, the processor, the devices and the settings in force.
)"},
    {"run", "PROGRAM",
     R"(keel run PROGRAM [--input FILE.npy]... [--devices N] [--output DIR]
    Runs StableHLO text or bytecode, with one --input for each argument. Writes result0.npy and
    so on to DIR, or else only lists the results. A program for one device is replicated on N; an
    input may then have a leading dimension of N, and the results do.
    --plugin PATH         another PJRT plugin than Keel's
    --option NAME=VALUE   a create option of the plugin
)"},
    {"explain", "PROGRAM",
     R"(keel explain PROGRAM [--devices N] [--html FILE]
    Says whether the program fits KEEL_DEVICE_MEMORY and where its memory goes, without running
    it. Exits with 1 if it does not fit.
)"},
    {"check", "PLUGIN",
     R"(keel check PLUGIN [--option NAME=VALUE]... [--timeout TIME]
    Tests whether a PJRT plugin fails safely. Each check has a process of its own, and 20s unless
    TIME says otherwise. Exits with 1 unless all pass.
)"},
});

const Command* FindCommand(std::string_view name) {
  const auto* found = std::ranges::find(kCommands, name, &Command::name);
  return found == kCommands.end() ? nullptr : found;
}

absl::Status AddCreateOption(const std::string& text, ClientOptions& client) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    return InvalidArgument("--option takes NAME=VALUE, not \"", text, "\"");
  }
  const std::string value = text.substr(equals + 1);
  auto& option = client.options[text.substr(0, equals)] = value;
  int64_t whole = 0;
  float real = 0;
  if (value == "true" || value == "false") {
    option = value == "true";
  } else if (absl::SimpleAtoi(value, &whole)) {
    option = whole;
  } else if (value.find('.') != std::string::npos && absl::SimpleAtof(value, &real)) {
    option = real;
  }
  return absl::OkStatus();
}

// The values that need more than the parser's conversion.
struct Texts {
  std::vector<std::string> options;
  std::optional<std::string> timeout;
};

void Declare(CLI::App& app, CommandLine& line, Texts& texts) {
  app.allow_extras()->require_subcommand(0, 1)->set_help_flag();
  app.option_defaults()->take_last();
  for (const Command& each : kCommands) {
    CLI::App* command = app.add_subcommand(std::string(each.name));
    if (!each.subject.empty()) command->add_option(std::string(each.subject), line.subject);
  }
  std::vector<CLI::App*> all = app.get_subcommands({});
  all.push_back(&app);
  for (CLI::App* each : all) {
    each->add_flag("-h,--help", line.help);
    each->add_flag("--version", line.version);
    each->add_flag("--json", line.json);
  }
  const auto add = [&](const char* command, const char* name, auto& value) {
    return app.get_subcommand(command)->add_option(name, value)->allow_extra_args(false);
  };
  add("run", "--input", line.inputs)->take_all();
  add("run", "--output", line.output);
  add("run", "--plugin", line.client.plugin);
  add("explain", "--html", line.page);
  add("check", "--timeout", texts.timeout);
  for (const char* command : {"run", "check"}) add(command, "--option", texts.options)->take_all();
  const auto is_count = [](const std::string& text) {
    int count = 0;
    return absl::SimpleAtoi(text, &count) && count >= 1 && count <= kMaxDevices
               ? ""
               : Cat("it takes a number from 1 to ", kMaxDevices, ", not \"", text, "\"");
  };
  for (const char* command : {"run", "explain"})
    add(command, "--devices", line.devices)->check(is_count);
}

absl::Status Convert(const Texts& texts, CommandLine& line) {
  for (const std::string& option : texts.options)
    KEEL_RETURN_IF_ERROR(AddCreateOption(option, line.client));
  if (!texts.timeout) return absl::OkStatus();
  line.timeout = ParseDuration(*texts.timeout).value_or(std::chrono::nanoseconds(0));
  if (line.timeout.count() > 0 && line.timeout <= kMaxTimeout) return absl::OkStatus();
  return InvalidArgument("--timeout takes a time such as 500ms, 20s or 5m, not \"", *texts.timeout,
                         "\"");
}

absl::Status Unexpected(const std::string& word, const std::string& command) {
  if (word.starts_with('-'))
    return InvalidArgument("there is no option ", word.substr(0, word.find('=')),
                           command.empty() ? "" : " for ", command);
  return command.empty() ? InvalidArgument("there is no command \"", word, "\"")
                         : InvalidArgument("\"", word, "\" is one argument too many");
}

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

absl::Status FileError(const char* verb, const std::string& path) {
  return absl::ErrnoToStatus(errno, Cat("cannot ", verb, " ", path));
}

}  // namespace

absl::StatusOr<CommandLine> Parse(std::span<const std::string> words) {
  CommandLine line;
  Texts texts;
  CLI::App app;
  Declare(app, line, texts);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ArgumentMismatch& error) {
    return InvalidArgument("an option needs a value (", error.what(), ")");
  } catch (const CLI::ParseError& error) {
    return InvalidArgument(error.what());
  }
  for (const CLI::App* chosen : app.get_subcommands()) line.command = chosen->get_name();
  for (const std::string& word : app.remaining(true)) {
    if (word != "--") return Unexpected(word, line.command);
  }
  KEEL_RETURN_IF_ERROR(Convert(texts, line));
  if (line.help || line.version) return line;
  if (line.command.empty()) return InvalidArgument("a command is needed");
  const std::string_view subject = FindCommand(line.command)->subject;
  if (!subject.empty() && line.subject.empty())
    return InvalidArgument(line.command, " needs a ", subject);
  return line;
}

std::string Usage(const std::string& command) {
  std::string text = "usage: keel COMMAND [--json] | --help | --version\n";
  for (const Command& each : kCommands) {
    if (command.empty() || command == each.name) text += Cat("\n", each.help);
  }
  return text + "\nExit codes: 0 for success, 1 for a failure, 2 for a wrong command line.\n";
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const File file(std::fopen(path == "-" ? "/dev/stdin" : path.c_str(), "rb"), std::fclose);
  if (!file) return FileError("read", path);
  std::string bytes;
  std::array<char, 64 * kKiB> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), count);
    if (std::ssize(bytes) > import::kMaxProgramBytes) {
      return ResourceExhausted(path, " is longer than the limit of ",
                               FormatBytes(import::kMaxProgramBytes));
    }
  }
  if (std::ferror(file.get()) != 0) return FileError("read", path);
  return bytes;
}

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  const File file(std::fopen(path.c_str(), "wb"), std::fclose);
  const bool is_written = file &&
                          std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                          std::fflush(file.get()) == 0;
  return is_written ? absl::OkStatus() : FileError("write", path);
}

}  // namespace keel::cli
