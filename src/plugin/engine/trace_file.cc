#include "plugin/engine/trace_file.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "base/log.h"
#include "base/status.h"
#include "lifecycle/fork.h"
#include "report/timeline.h"

namespace keel::plugin {
namespace {

struct TraceFile {
  std::filesystem::path path;
  lifecycle::Birth birth;
  runtime::Recording recording;
};

std::mutex trace_file_mutex;  // Guards the next.
TraceFile* trace_file = nullptr;

absl::Status WriteTrace(const std::filesystem::path& path, const runtime::Trace& trace) {
  std::ofstream file(path, std::ios::binary);
  file << report::AsChromeTrace(trace) << std::flush;
  if (file) return absl::OkStatus();
  return InvalidArgument("KEEL_TRACE names ", path.string(),
                         ", which cannot be written: ", std::strerror(errno));
}

}  // namespace

absl::Status StartTraceFile(const std::string& path, int process) {
  const std::lock_guard lock(trace_file_mutex);
  if (trace_file != nullptr) return absl::OkStatus();
  // The program may change its directory before it ends.
  std::filesystem::path whole = std::filesystem::absolute(path);
  if (process >= 0) whole.replace_extension(Cat(process, whole.extension().string()));
  KEEL_RETURN_IF_ERROR(WriteTrace(whole, {}));
  trace_file = new TraceFile{std::move(whole)};
  return absl::OkStatus();
}

void WriteTraceFile() {
  const std::lock_guard lock(trace_file_mutex);
  if (trace_file == nullptr || trace_file->birth.inherited()) return;
  const runtime::Trace trace = trace_file->recording.Read();
  if (trace.is_full) Warn(Cat("the trace ends after its limit of ", runtime::kMaxSpans, " steps"));
  if (const absl::Status status = WriteTrace(trace_file->path, trace); !status.ok()) {
    Warn(Cat(status.message()));
  }
}

}  // namespace keel::plugin
