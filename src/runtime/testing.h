// Hand-made plans, and an engine to run them on, for the runtime's tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/units.h"
#include "runtime/engine.h"
#include "runtime/launch/execute.h"

namespace keel::runtime {

using Numbers = std::vector<int32_t>;
using Body = std::function<absl::Status(const KernelCall&, int64_t chunk)>;

inline constexpr Slot kIn{Slot::Space::kParameter};
inline constexpr Slot kOut{Slot::Space::kOutput};
inline constexpr Slot kTemporary{Slot::Space::kArena};
inline constexpr Slot kIndex{Slot::Space::kDeviceIndex};

inline int32_t* Ints(const KernelCall& call, int buffer) {
  return static_cast<int32_t*>(call.buffers[buffer]);
}

Step KernelOf(Body body, std::vector<Slot> buffers = {}, Kernel::Traits traits = {});
Step HostCallOf(std::function<absl::Status()> body);
// out[0] = in[0] + 1
Step AddOne(Slot in, Slot out);
Step CollectiveOf(Collective collective, std::vector<Numbers> groups, int64_t elements = 1);
// From i32[inputs] to i32[outputs], with no bound on its time, so that it runs on the pool.
Plan PlanOf(std::vector<Step> steps, int64_t inputs = 1, int64_t outputs = 1);
Plan EndlessPlan();

struct Launched {
  absl::Status refusal;
  LaunchResult result;

  absl::Status Await() const;
  Buffer* output(size_t index = 0) const { return result.outputs[index].get(); }
};

class TestEngine : public Engine {
 public:
  explicit TestEngine(const Settings& settings, int64_t machine_bytes = kGiB);

  Buffer* Put(int device, const Numbers& values);
  // For the first `devices` devices; 0 means all.
  std::shared_ptr<Executable> Load(Plan plan, int devices = 0);
  // One argument for each device.
  static Launched Run(const std::shared_ptr<Executable>& executable,
                      const std::vector<Buffer*>& arguments, std::optional<int> only_device = {});
  // Device d gets {d + 1}.
  Launched Run(Plan plan);
  int64_t BytesInUse(int device = 0) { return allocator().Stats(device).bytes_in_use; }

 private:
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

// Waits for the buffer. Empty if it has failed.
Numbers Read(const Buffer* buffer);

// Matches a status whose code or message has the text.
testing::Matcher<absl::Status> Says(const std::string& text);

}  // namespace keel::runtime
