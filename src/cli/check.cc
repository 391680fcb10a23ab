// `keel check`.
#include <array>
#include <cstdlib>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/checks.h"
#include "cli/command_line.h"
#include "cli/isolation.h"

namespace keel::cli {

absl::StatusOr<int> Check(const CommandLine& line) {
  ClientOptions options = line.client;
  options.plugin = line.subject;
  // Keel's own engine has one device unless it is asked for more.
  setenv("KEEL_NUM_DEVICES", "2", 0);
  KEEL_ASSIGN(const Outcome start, RunIsolated([&] { CheckStart(options); }, line.timeout));
  if (start.verdict != Outcome::Verdict::kPass) return FailedPrecondition(start.detail);

  size_t passed = 0;
  Json items = Json::array();
  for (const PluginCheck& check : PluginChecks()) {
    KEEL_ASSIGN(const Outcome outcome, RunIsolated([&] { check.run(options); }, line.timeout));
    const char* verdict =
        std::array{"pass", "fail", "crash", "hang"}[static_cast<size_t>(outcome.verdict)];
    passed += outcome.verdict == Outcome::Verdict::kPass ? 1 : 0;
    items.push_back({{"name", check.name}, {"result", verdict}, {"detail", outcome.detail}});
    if (line.json) continue;
    const std::string row =
        absl::StrFormat("%-23s%-7s%s", check.name, verdict, Printable(outcome.detail));
    std::cout << absl::StripTrailingAsciiWhitespace(row) << std::endl;
  }
  const bool all_pass = passed == items.size();
  const Json report = {{"plugin", line.subject}, {"passed", all_pass}, {"checks", items}};
  std::cout << (line.json ? ToText(report) : Cat(passed, " of ", items.size(), " pass")) << "\n";
  return all_pass ? kSuccess : kFailure;
}

}  // namespace keel::cli
