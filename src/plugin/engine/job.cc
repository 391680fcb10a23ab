#include "plugin/engine/job.h"

#include "abi/error.h"
#include "absl/strings/numbers.h"
#include "base/status.h"

namespace keel::plugin {

absl::StatusOr<net::Job> JobOf(const NamedTexts& options,
                               const std::optional<KeyValueStore>& store) {
  net::Job job;
  for (const auto& [name, value] : options) {
    if (name == "coordinator") job.coordinator = value;
    if (name == "first_ends_last") job.first_ends_last = value == "1";
    if (name != "num_nodes" && name != "node_id") continue;
    if (!absl::SimpleAtoi(value, name == "node_id" ? &job.process : &job.processes)) {
      return InvalidArgument("the create option ", name, " must be a whole number");
    }
  }
  if (job.processes == 1) return job;
  if (job.processes > kMaxDevices || job.process < 0 || job.process >= job.processes) {
    return InvalidArgument("node_id is ", job.process, " and num_nodes is ", job.processes,
                           ", but 0 <= node_id < num_nodes <= ", kMaxDevices, " must hold");
  }
  if (!store) {
    return InvalidArgument("a job of ", job.processes, " processes needs the key-value callbacks");
  }
  job.put = store->put;
  job.get = store->get;
  return job;
}

}  // namespace keel::plugin
