#include "report/explanation.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace keel::report {
namespace {

using compile::Analysis;

constexpr size_t kMostRowsInText = 12;

const char* NameOf(Analysis::Step::Kind kind) {
  return std::array{"generated", "library", "copy", "collective"}[static_cast<size_t>(kind)];
}

bool IsCollective(const Analysis::Step& step) {
  return step.kind == Analysis::Step::Kind::kCollective;
}

// Keeps the rows with the most bytes, in their order.
void Shorten(Table& table, const std::vector<int64_t>& bytes, size_t most_rows) {
  if (table.rows.size() <= most_rows) return;
  ir::Ints order = ir::Sequence(std::ssize(bytes));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-bytes[i], i); });
  order.resize(most_rows);
  std::ranges::sort(order);
  table.title += Cat(": the largest ", most_rows, " of ", table.rows.size());
  const auto all = std::exchange(table.rows, {});
  for (const int64_t i : order) table.rows.push_back(all[i]);
}

Table TableOfTensors(const Analysis& analysis, size_t most_rows) {
  Table table = {"Live at the peak", {"size", "type", "from", "source"}};
  std::vector<int64_t> bytes;
  for (const Analysis::Tensor& tensor : analysis.live_at_peak) {
    table.rows.push_back(
        {ShortBytes(tensor.bytes), tensor.type, tensor.source, Where(tensor.location)});
    bytes.push_back(tensor.bytes);
  }
  Shorten(table, bytes, most_rows);
  return table;
}

Table TableOfSteps(const Analysis& analysis, bool collectives, size_t most_rows) {
  Table table = {collectives ? "Collectives" : "Kernels",
                 {collectives ? "sends" : "writes", "step", "name", "kind", "source"}};
  std::vector<int64_t> bytes;
  for (size_t i = 0; i < analysis.steps.size(); ++i) {
    const Analysis::Step& step = analysis.steps[i];
    if (IsCollective(step) != collectives) continue;
    table.rows.push_back({ShortBytes(step.bytes), Cat(i), step.name,
                          Cat(NameOf(step.kind), step.loops > 0 ? ", in a loop" : ""),
                          Where(step.location)});
    bytes.push_back(step.bytes);
  }
  Shorten(table, bytes, most_rows);
  return table;
}

std::string AsText(const Table& table) {
  std::vector<std::vector<std::string>> rows = {table.heads};
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  std::vector<size_t> widths(table.heads.size());
  for (auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text = Cat("\n", table.title, "\n");
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      line += i == 0 ? Cat("  ", gap, row[i]) : Cat("  ", row[i], gap);
    }
    text += Cat(absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

Table TableOfStrips(const Analysis& analysis, size_t most_rows) {
  Table table = {"Computed in strips, and never whole",
                 {"size", "type", "strips", "added traffic", "source"}};
  for (const auto& each :
       std::span(analysis.strips).first(std::min(most_rows, analysis.strips.size())))
    table.rows.push_back({ShortBytes(each.bytes), each.type, Cat(each.count),
                          ShortBytes(each.added_bytes), Where(each.location)});
  return table;
}

Json JsonOfStrips(const Analysis& analysis) {
  Json items = Json::array();
  for (const Analysis::Strips& each : analysis.strips)
    items.push_back({{"type", each.type},
                     {"bytes", each.bytes},
                     {"count", each.count},
                     {"added_bytes", each.added_bytes},
                     {"source", Where(each.location)}});
  return items;
}

Json JsonOfSteps(const Analysis& analysis, bool collectives) {
  Json items = Json::array();
  for (size_t i = 0; i < analysis.steps.size(); ++i) {
    const Analysis::Step& step = analysis.steps[i];
    if (IsCollective(step) != collectives) continue;
    items.push_back({{"step", i},
                     {"name", step.name},
                     {"kind", NameOf(step.kind)},
                     {"bytes", step.bytes},
                     {"loops", step.loops},
                     {"source", Where(step.location)}});
  }
  return items;
}

}  // namespace

int64_t Explanation::peak_bytes() const {
  if (!refusal.empty()) return kSaturated;
  return SaturatingAdd(SaturatingAdd(analysis.argument_bytes, analysis.output_bytes),
                       analysis.temporary_bytes);
}

bool Explanation::fits() const {
  return refusal.empty() && peak_bytes() <= device_limit_bytes &&
         SaturatingMul(peak_bytes(), analysis.devices) <= machine_limit_bytes;
}

std::string ShortBytes(int64_t bytes) {
  const std::string text = FormatBytes(bytes);
  return text.substr(0, text.find(" ("));
}

std::string Where(const ir::Location& location) {
  return location && !location->file.empty() ? Cat(location->file, ":", location->line) : "";
}

std::string Verdict(const Explanation& explanation) {
  const Analysis& analysis = explanation.analysis;
  const std::string verdict = Cat(analysis.name, explanation.fits() ? " fits" : " does not fit");
  if (!explanation.refusal.empty()) return Cat(verdict, ". ", explanation.refusal);
  const int64_t total = SaturatingMul(explanation.peak_bytes(), analysis.devices);
  const bool machine_decides =
      explanation.peak_bytes() <= explanation.device_limit_bytes && !explanation.fits();
  return Cat(
      verdict, ": it needs ", ShortBytes(explanation.peak_bytes()),
      analysis.devices == 1 ? " on one device" : Cat(" on each of ", analysis.devices, " devices"),
      machine_decides ? Cat(", which is ", ShortBytes(total), " of the machine's ",
                            ShortBytes(explanation.machine_limit_bytes))
                      : Cat(", of ", ShortBytes(explanation.device_limit_bytes), " allowed"),
      ".");
}

std::vector<Table> TablesOf(const Explanation& explanation, size_t most_rows) {
  if (!explanation.refusal.empty()) return {};
  const Analysis& analysis = explanation.analysis;
  std::vector<Table> tables = {{"Reserved on each device",
                                {"size", "for"},
                                {{ShortBytes(analysis.argument_bytes), "arguments"},
                                 {ShortBytes(analysis.output_bytes), "results"},
                                 {ShortBytes(analysis.temporary_bytes), "temporaries"}}},
                               TableOfTensors(analysis, most_rows),
                               TableOfStrips(analysis, most_rows),
                               TableOfSteps(analysis, true, most_rows),
                               TableOfSteps(analysis, false, most_rows)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

std::string AsText(const Explanation& explanation) {
  std::string text = Printable(Verdict(explanation)) + "\n";
  for (const Table& table : TablesOf(explanation, kMostRowsInText)) text += AsText(table);
  return text;
}

std::string AsJson(const Explanation& explanation) {
  const Analysis& analysis = explanation.analysis;
  Json tensors = Json::array();
  for (const Analysis::Tensor& tensor : analysis.live_at_peak)
    tensors.push_back({{"type", tensor.type},
                       {"origin", tensor.source},
                       {"bytes", tensor.bytes},
                       {"source", Where(tensor.location)}});
  const Json facts = {
      {"name", analysis.name},
      {"fits", explanation.fits()},
      {"verdict", Verdict(explanation)},
      {"peak_bytes", std::vector<int64_t>(analysis.devices, explanation.peak_bytes())},
      {"limit_bytes", explanation.device_limit_bytes},
      {"argument_bytes", analysis.argument_bytes},
      {"result_bytes", analysis.output_bytes},
      {"temporary_bytes", analysis.temporary_bytes},
      {"live_at_peak", tensors},
      {"strips", JsonOfStrips(analysis)},
      {"kernels", JsonOfSteps(analysis, false)},
      {"collectives", JsonOfSteps(analysis, true)}};
  return ToText(facts) + "\n";
}

}  // namespace keel::report
