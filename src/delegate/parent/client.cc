#include "delegate/parent/client.h"

#include "delegate/parent/buffer.h"
#include "delegate/parent/host_copy.h"
#include "delegate/parent/program.h"
#include "lifecycle/injection.h"
#include "plugin/pjrt/shapes.h"

namespace keel::remote {
namespace {

// For when the vendor cannot be asked.
std::string RowMajorLayout(const ir::Type& type) {
  return plugin::LayoutText(plugin::RowMajorOrder(type.rank()));
}

}  // namespace

bool RemoteClient::Close(lifecycle::Occasion /*occasion*/) {
  const bool has_ended = supervisor_->Close();
  lifecycle::MarkClosed(*this);
  return has_ended;
}

absl::StatusOr<PJRT_Buffer*> RemoteClient::Make(const std::shared_ptr<Link>& link,
                                                const NewArray& array,
                                                const plugin::HostArray* host) {
  Upload request = {link->NewIds(), array.place.memory->position, array.type, array.minor_to_major};
  Baggage baggage;
  if (host != nullptr) {
    KEEL_ASSIGN(baggage.block, link->arena().Allocate(array.type.bytes()));
    CopyOnHost(array.type, static_cast<const std::byte*>(host->data), host->strides,
               baggage.block.get(), ir::DenseByteStrides(array.type));
    request.offset = link->arena().OffsetOf(baggage.block);
  }
  const auto work = std::make_shared<Work>(Work::Kind::kTransfer);
  RemoteBuffer::Owned buffer(
      new RemoteBuffer(array.place, {link, request.buffer, work}, array.type,
                       array.minor_to_major ? plugin::LayoutText(*array.minor_to_major) : ""));
  KEEL_RETURN_IF_ERROR(link->Submit(std::move(request), Order::kQueued, work, std::move(baggage)));
  return buffer.release();
}

absl::StatusOr<PJRT_Buffer*> RemoteClient::ConnectAndMake(const NewArray& array,
                                                          const plugin::HostArray* host) {
  KEEL_ASSIGN(const lifecycle::Lease lease, supervisor_->gate().Enter());
  KEEL_RETURN_IF_ERROR(PassFault(lifecycle::FaultRules::InForce(), lifecycle::FaultSite::kAllocate,
                                 array.place.device->id()));
  KEEL_ASSIGN(const std::shared_ptr<Link> link, supervisor_->ConnectForWork());
  link->AwaitRoom(Work::Kind::kTransfer);
  return Make(link, array, host);
}

absl::StatusOr<plugin::Upload> RemoteClient::CopyFromHost(const NewArray& array,
                                                          const plugin::HostArray& host) {
  KEEL_ASSIGN(PJRT_Buffer * buffer, ConnectAndMake(array, &host));
  return plugin::Upload{buffer};
}

absl::StatusOr<PJRT_Buffer*> RemoteClient::Allocate(const NewArray& array) {
  return ConnectAndMake(array, nullptr);
}

absl::StatusOr<PJRT_Buffer*> RemoteClient::View(const NewArray& /*array*/, void* /*data*/,
                                                std::function<void()> /*release*/) {
  return NoPointersCross();
}

std::string RemoteClient::DefaultLayout(Link& link, const ir::Type& type) {
  constexpr size_t kMostKept = 4096;
  // A forked child could find the lock held.
  if (supervisor_->gate().inherited()) return RowMajorLayout(type);
  std::unique_lock lock(mutex_);
  if (const auto known = layouts_.find(type); known != layouts_.end()) return known->second;
  lock.unlock();
  const absl::StatusOr<std::string> layout = link.Ask(AskLayout{type});
  if (!layout.ok()) return RowMajorLayout(type);
  lock.lock();
  if (layouts_.size() == kMostKept) layouts_.clear();
  return layouts_[type] = *layout;
}

std::string RemoteClient::DefaultLayout(const ir::Type& type) {
  const absl::StatusOr<lifecycle::Lease> lease = supervisor_->gate().Enter();
  const auto link = lease.ok() ? supervisor_->Connect() : lease.status();
  return link.ok() ? DefaultLayout(**link, type) : RowMajorLayout(type);
}

absl::StatusOr<std::shared_ptr<plugin::Program>> RemoteClient::Load(const plugin::Source& source) {
  return LoadProgram(*this, source);
}

absl::StatusOr<abi::MemoryStatsArgs> RemoteClient::AskStats(AskMemoryStats question) {
  KEEL_ASSIGN(const lifecycle::Lease lease, supervisor_->gate().Enter());
  KEEL_ASSIGN(const std::shared_ptr<Link> link, supervisor_->Connect());
  // After what has been freed, but not behind a launch that may never end.
  KEEL_ASSIGN(const auto stats,
              link->Ask(question, link->HasLaunches() ? Order::kNone : Order::kQueued));
  return stats.value;
}

absl::StatusOr<abi::MemoryStatsArgs> RemoteClient::MemoryStats(const PJRT_Device& device) {
  return AskStats({device.id()});
}

absl::Status RemoteClient::ClearMemoryStats(const PJRT_Device& device) {
  return AskStats({device.id(), true}).status();
}

}  // namespace keel::remote
