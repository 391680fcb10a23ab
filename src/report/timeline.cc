#include "report/timeline.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "absl/strings/str_format.h"
#include "base/cores.h"
#include "base/json.h"
#include "base/os/binaries.h"
#include "base/status.h"
#include "base/text.h"
#include "proto/xplane.h"

namespace keel::report {
namespace {

struct Label {
  std::string name;
  std::vector<std::pair<const char*, std::string>> details;
};

struct Bar {
  size_t label = 0;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t launch = 0;
};

// What both formats are written from.
class Timeline {
 public:
  explicit Timeline(const runtime::Trace& trace) {
    for (const runtime::Track& track : trace.tracks) {
      for (const runtime::Span& span : track.spans) {
        for (const bool waits : {true, false}) {
          const int64_t begin = waits ? span.begin : span.work;
          const int64_t end = waits ? span.work : span.end;
          if (waits && begin == end) continue;
          Add(track.device,
              {LabelFor(*track.legend, span.instruction, waits), begin, end, track.run_id});
        }
      }
    }
    for (auto& [device, bars] : all_) SpreadOverRows(device, bars);
  }

  std::vector<Label> labels;
  // Launches that are independent can overlap on one device, which then has further rows.
  std::map<std::pair<int, size_t>, std::vector<Bar>> rows;

 private:
  void Add(int device, const Bar& bar) { all_[device].push_back(bar); }

  void SpreadOverRows(int device, std::vector<Bar>& bars) {
    std::ranges::sort(bars, {}, [](const Bar& bar) { return std::pair(bar.begin, bar.end); });
    for (const Bar& bar : bars) {
      size_t lane = 0;
      while (!rows[{device, lane}].empty() && rows[{device, lane}].back().end > bar.begin) ++lane;
      rows[{device, lane}].push_back(bar);
    }
  }

  size_t LabelFor(const runtime::Legend& legend, int32_t instruction, bool waits) {
    const runtime::Legend::Entry& entry = legend.instructions[instruction];
    const auto [known, is_new] = numbers_.try_emplace({&entry, waits}, labels.size());
    if (!is_new) return known->second;
    Label label = {Cat(waits ? "waiting for " : "", entry.name), {{"program", legend.program}}};
    if (const ir::Location& at = entry.location) {
      if (!at->file.empty()) {
        label.name += Cat(" (", at->file.substr(at->file.rfind('/') + 1), ":", at->line, ")");
        label.details.emplace_back("source", Cat(at->file, ":", at->line));
      }
      if (!at->scope.empty()) label.details.emplace_back("operation", at->scope);
    }
    if (entry.bytes > 0) label.details.emplace_back("bytes", Cat(entry.bytes));
    if (SimulatedCores()) {
      label.details.emplace_back("step", Cat(instruction));
      label.details.emplace_back("may pass", Cat(entry.may_pass));
      label.details.emplace_back("chunks", entry.is_ordered ? "in order" : "in any order");
    }
    labels.push_back(std::move(label));
    return known->second;
  }

  std::map<std::pair<const runtime::Legend::Entry*, bool>, size_t> numbers_;
  std::map<int, std::vector<Bar>> all_;
};

std::string RowName(std::pair<int, size_t> row) {
  return Cat("Keel device ", row.first, row.second == 0 ? "" : Cat(" (", row.second + 1, ")"));
}

template <typename AddMore>
void WriteKind(protozero::pbf_writer entry, int64_t id, const std::string& name,
               const AddMore& add_more) {
  entry.add_int64(proto::map_entry::kKey, id);
  protozero::pbf_writer kind(entry, proto::map_entry::kValue);
  kind.add_int64(proto::xkind::kId, id);
  kind.add_string(proto::xkind::kName, Printable(name));
  add_more(kind);
}

// Viewers show custom planes only if there is none of a GPU. Wherever JAX's CUDA plugin is
// installed, its profiler adds one for each card, even if no program uses them.
void WriteName(protozero::pbf_writer& plane) {
  constexpr int64_t kLastDevice = 499;  // That viewers have room for.
  const bool is_beside_gpus = HasLibrary("libcupti.so");
  if (is_beside_gpus) plane.add_int64(proto::xplane::kId, kLastDevice);
  plane.add_string(proto::xplane::kName,
                   is_beside_gpus ? "/device:GPU:none, Keel on the CPU" : "/device:CUSTOM:Keel");
}

void WritePlane(protozero::pbf_writer plane, const runtime::Trace& trace) {
  const Timeline timeline(trace);
  std::map<std::string, int64_t> stats;
  const auto write_stat = [&](protozero::pbf_writer& stat, const char* name) {
    stat.add_int64(proto::xstat::kKind,
                   stats.try_emplace(name, std::ssize(stats) + 1).first->second);
  };
  WriteName(plane);
  int64_t row_id = 0;
  for (const auto& [row, bars] : timeline.rows) {
    protozero::pbf_writer line(plane, proto::xplane::kLines);
    line.add_int64(proto::xline::kId, ++row_id);
    line.add_string(proto::xline::kName, RowName(row));
    line.add_int64(proto::xline::kStartNanoseconds, trace.unix_nanoseconds);
    for (const Bar& bar : bars) {
      protozero::pbf_writer event(line, proto::xline::kEvents);
      event.add_uint64(proto::xevent::kKind, bar.label + 1);
      event.add_int64(proto::xevent::kOffsetPicoseconds, bar.begin * 1000);
      event.add_int64(proto::xevent::kPicoseconds, (bar.end - bar.begin) * 1000);
      protozero::pbf_writer stat(event, proto::xevent::kStats);
      write_stat(stat, "launch");
      stat.add_int64(proto::xstat::kNumber, bar.launch);
    }
  }
  for (int64_t i = 0; i < std::ssize(timeline.labels); ++i) {
    WriteKind({plane, proto::xplane::kEventKinds}, i + 1, timeline.labels[i].name, [&](auto& kind) {
      for (const auto& [name, text] : timeline.labels[i].details) {
        protozero::pbf_writer stat(kind, proto::xkind::kStats);
        write_stat(stat, name);
        stat.add_string(proto::xstat::kText, Printable(text));
      }
    });
  }
  for (const auto& [name, id] : stats)
    WriteKind({plane, proto::xplane::kStatKinds}, id, name, [](auto&) {});
}

}  // namespace

// Written as it goes: a tree of a million events would take gigabytes.
std::string AsChromeTrace(const runtime::Trace& trace) {
  const Timeline timeline(trace);
  std::vector<std::string> heads;
  for (const Label& label : timeline.labels) {
    std::string& head =
        heads.emplace_back(Cat(R"({"name":)", ToText(Printable(label.name)), R"(,"args":{)"));
    for (const auto& [name, text] : label.details) {
      head += Cat(ToText(name), ":", ToText(Printable(text)), ",");
    }
  }
  const int pid = getpid();
  std::string json =
      absl::StrFormat(R"({"displayTimeUnit":"ns","traceEvents":[)"
                      "\n"
                      R"({"ph":"M","name":"process_name","pid":%d,"args":{"name":"Keel"}})",
                      pid);
  int row_id = 0;
  for (const auto& [row, bars] : timeline.rows) {
    absl::StrAppendFormat(
        &json,
        ",\n"
        R"({"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":"%s"}})",
        pid, ++row_id, RowName(row));
    for (const Bar& bar : bars) {
      const int64_t length = bar.end - bar.begin;
      absl::StrAppendFormat(
          &json,
          ",\n"
          R"(%s"launch":%d},"ph":"X","pid":%d,"tid":%d,"ts":%d.%03d,"dur":%d.%03d})",
          heads[bar.label], bar.launch, pid, row_id, bar.begin / 1000, bar.begin % 1000,
          length / 1000, length % 1000);
    }
  }
  return json + "\n]}\n";
}

std::string AsXSpace(const runtime::Trace& trace) {
  std::string bytes;
  protozero::pbf_writer space(bytes);
  if (!trace.tracks.empty()) WritePlane({space, proto::xspace::kPlanes}, trace);
  return bytes;
}

}  // namespace keel::report
