// A client whose vendor runs in a child process.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "delegate/parent/supervisor.h"

namespace keel::remote {

class RemoteClient final : public PJRT_Client {
 public:
  RemoteClient(plugin::Platform platform, std::unique_ptr<Supervisor> supervisor)
      : PJRT_Client(std::move(platform)), supervisor_(std::move(supervisor)) {}

  Supervisor& supervisor() { return *supervisor_; }
  // The caller has a lease. Without `host` the buffer is uninitialized.
  absl::StatusOr<PJRT_Buffer*> Make(const std::shared_ptr<Link>& link, const NewArray& array,
                                    const plugin::HostArray* host);
  // Row-major if the child cannot tell, because clients abort without an answer.
  std::string DefaultLayout(Link& link, const ir::Type& type);

  bool Close(lifecycle::Occasion occasion) override;

  absl::StatusOr<plugin::Upload> CopyFromHost(const NewArray& array,
                                              const plugin::HostArray& host) override;
  absl::StatusOr<PJRT_Buffer*> Allocate(const NewArray& array) override;
  absl::StatusOr<PJRT_Buffer*> View(const NewArray& array, void* data,
                                    std::function<void()> release) override;
  std::string DefaultLayout(const ir::Type& type) override;
  absl::StatusOr<std::shared_ptr<plugin::Program>> Load(const plugin::Source& source) override;
  absl::StatusOr<abi::MemoryStatsArgs> MemoryStats(const PJRT_Device& device) override;
  absl::Status ClearMemoryStats(const PJRT_Device& device) override;

  int CancelAll(const absl::Status& why) override { return supervisor_->CancelAll(why); }
  Review ReviewInterrupts() override { return supervisor_->ReviewInterrupts(); }
  void CancelInterrupted() override { supervisor_->DisownInterrupted(); }
  bool HasPendingEffects() override { return supervisor_->HasPendingEffects(); }
  bool DrainHostCalls(std::chrono::nanoseconds grace) override {
    return supervisor_->DrainHostCalls(grace);
  }

 private:
  absl::StatusOr<PJRT_Buffer*> ConnectAndMake(const NewArray& array, const plugin::HostArray* host);
  absl::StatusOr<abi::MemoryStatsArgs> AskStats(AskMemoryStats question);

  const std::unique_ptr<Supervisor> supervisor_;
  std::mutex mutex_;  // Guards `layouts_`.
  absl::flat_hash_map<ir::Type, std::string> layouts_;
};

}  // namespace keel::remote
