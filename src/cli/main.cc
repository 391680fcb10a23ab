#include <iostream>

#include "base/json.h"
#include "base/status.h"
#include "cli/command_line.h"
#include "lifecycle/contain.h"

namespace keel::cli {
namespace {

absl::StatusOr<int> Dispatch(const CommandLine& line) {
  if (line.help) {
    std::cout << Usage(line.command);
  } else if (line.version) {
    std::cout << (line.json ? R"({"keel":")" KEEL_VERSION "\"}\n" : "keel " KEEL_VERSION "\n");
  } else if (line.command == "info") {
    return Info(line);
  } else if (line.command == "run") {
    return Run(line);
  } else {
    return line.command == "explain" ? Explain(line) : Check(line);
  }
  return kSuccess;
}

int Main(const std::vector<std::string>& words) {
  const absl::StatusOr<CommandLine> line = Parse(words);
  if (!line.ok()) {
    std::cerr << "keel: " << line.status().message() << "\nTry keel --help.\n";
    return kMisuse;
  }
  int code = kFailure;
  const absl::Status status = lifecycle::Contain([&] {
    try {
      KEEL_ASSIGN(code, Dispatch(*line));
      return std::cout.flush() ? absl::OkStatus() : Internal("cannot write to standard output");
    } catch (const Failure& failure) {
      return Error(static_cast<absl::StatusCode>(failure.code()), failure.what());
    }
  });
  if (status.ok()) return code;
  std::cerr << "keel: " << status.message() << "\n";
  if (line->json) std::cout << ToText({{"error", Cat(status.message())}}) << "\n";
  return kFailure;
}

}  // namespace
}  // namespace keel::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only for want of memory to hold the arguments.
int main(int count, char** words) { return keel::cli::Main({words + 1, words + count}); }
