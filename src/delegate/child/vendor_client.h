// The vendor's client, doing what the parent asks. Safe on any thread.
#pragma once

#include <span>

#include "delegate/child/describe.h"
#include "delegate/child/handlers.h"
#include "delegate/child/objects.h"
#include "delegate/child/profiling.h"
#include "delegate/child/reporter.h"

namespace keel::remote {

using SharedCall = std::shared_ptr<Call>;

class VendorClient {
 public:
  VendorClient(abi::Plugin vendor, PJRT_Client* client, DescribedClient described,
               Reporter& reporter, std::span<std::byte> arrays, PrepareLibrary prepare);

  bool is_gpu() const { return is_gpu_; }
  // Frees every object, and then the client. Nothing may be asked afterwards.
  void Destroy();
  void Free(Id object) { objects_.Free(object); }

  // Work. Each keeps the call until the vendor has ended it.
  absl::Status Start(const Upload& request, const SharedCall& call);
  absl::Status Start(const Download& request, const SharedCall& call);
  absl::Status Start(const Copy& request, const SharedCall& call);
  absl::Status Start(const Execute& request, const SharedCall& call);

  absl::StatusOr<Load::Answer> Answer(const Load& request);
  absl::StatusOr<AskLayout::Answer> Answer(const AskLayout& request);
  absl::StatusOr<AskBytes::Answer> Answer(const AskBytes& request);
  absl::StatusOr<AskMemoryStats::Answer> Answer(const AskMemoryStats& request);
  absl::StatusOr<AskCosts::Answer> Answer(const AskCosts& request);
  absl::StatusOr<AskProgramStats::Answer> Answer(const AskProgramStats& request);
  absl::StatusOr<AskSerialized::Answer> Answer(const AskSerialized& request);
  absl::StatusOr<Profile::Answer> Answer(const Profile& request);

 private:
  SharedBuffer Own(PJRT_Buffer* buffer) const;
  void Follow(PJRT_Event* event, const SharedCall& call) const;
  // Defines the number either way, and keeps the call until the buffer is ready.
  absl::Status Define(Id id, const absl::StatusOr<PJRT_Buffer*>& made, const SharedCall& call);
  absl::StatusOr<PJRT_Buffer*> Make(const Upload& request, const SharedCall& call);
  absl::StatusOr<PJRT_LoadedExecutable*> Compile(const Load& request);
  absl::StatusOr<std::shared_ptr<LoadedProgram>> LoadAndDescribe(const Load& request,
                                                                 plugin::ProgramFacts& facts);

  // In launch.cc.
  absl::StatusOr<std::vector<SharedBuffer>> Launch(const Execute& request, const SharedCall& call);
  absl::Status CheckOutputs(LoadedProgram& program, std::span<const SharedBuffer> outputs) const;
  std::vector<Id> ConsumedOf(const std::vector<Id>& donors);

  const abi::Plugin vendor_;
  PJRT_Client* const client_;
  const DescribedClient described_;
  const bool is_gpu_;
  Reporter& reporter_;
  const std::span<std::byte> arrays_;
  Objects objects_;
  Handlers handlers_;
  Profiling profiling_;
};

}  // namespace keel::remote
