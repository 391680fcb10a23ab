#include "runtime/memory/buffer.h"

#include <utility>

#include "base/status.h"
#include "runtime/engine.h"

namespace keel::runtime {
namespace {

absl::Status DeletedError() { return InvalidArgument("Buffer has been deleted or donated."); }

}  // namespace

Buffer::Buffer(Engine& engine, Place place, ir::Type type, std::shared_ptr<Storage> storage,
               std::shared_ptr<Producer> producer)
    : engine_(engine), place_(place), type_(std::move(type)), bytes_(type_.bytes()) {
  contents_.storage = std::move(storage);
  contents_.claim = Claim(producer);
  contents_.producer = std::move(producer);
  engine_.allocator().CountHeld(place_.device, bytes_);
}

Buffer::~Buffer() { TakeContents(); }

Buffer::Contents Buffer::TakeContents() {
  if (contents_.storage) engine_.allocator().CountHeld(place_.device, -bytes_);
  return std::move(contents_);
}

void Buffer::Delete() {
  Contents dropped;
  const auto lock = engine_.LockBuffers();
  dropped = TakeContents();
}

bool Buffer::deleted() const {
  const auto lock = engine_.LockBuffers();
  return contents_.storage == nullptr;
}

std::shared_ptr<lifecycle::Event> Buffer::ReadyEvent() const {
  const auto lock = engine_.LockBuffers();
  ForgetRefusedView();
  if (!contents_.storage) return lifecycle::Event::Finished(DeletedError());
  return DoneEvent(contents_.producer);
}

bool Buffer::OffersView() {
  const auto lock = engine_.LockBuffers();
  Producer* producer = contents_.producer.get();
  if (producer != nullptr &&
      !(producer->done().ready() ? producer->done().succeeded() : producer->ends_soon())) {
    view_refused_to_ = std::this_thread::get_id();
  }
  return view_refused_to_ != std::this_thread::get_id();
}

void Buffer::ForgetRefusedView() const {
  if (view_refused_to_ == std::this_thread::get_id()) view_refused_to_ = {};
}

absl::StatusOr<Buffer::Reading> Buffer::Read() const {
  const auto lock = engine_.LockBuffers();
  ForgetRefusedView();
  if (!contents_.storage) return DeletedError();
  return Reading{ReadHold(contents_.storage), DoneEvent(contents_.producer)};
}

absl::Status Buffer::CheckReadable() const {
  if (!contents_.storage) return DeletedError();
  Producer* producer = contents_.producer.get();
  return producer != nullptr && producer->done().ready() ? producer->done().Await()
                                                         : absl::OkStatus();
}

absl::StatusOr<void*> Buffer::Address() const {
  const auto lock = engine_.LockBuffers();
  // A reference outlives Delete, and so does the address that it was taken for.
  if (externally_referenced()) return external_references_.back().data();
  KEEL_RETURN_IF_ERROR(CheckReadable());
  return contents_.storage->data();
}

absl::Status Buffer::AddExternalReference() {
  const auto lock = engine_.LockBuffers();
  KEEL_RETURN_IF_ERROR(CheckReadable());
  external_references_.emplace_back(contents_.storage);
  return absl::OkStatus();
}

absl::StatusOr<bool> Buffer::DropExternalReference() {
  ReadHold dropped;
  const auto lock = engine_.LockBuffers();
  if (!externally_referenced()) return InvalidArgument("the buffer has no external reference");
  dropped = std::move(external_references_.back());
  external_references_.pop_back();
  return released_ && !externally_referenced();
}

bool Buffer::Release() {
  Contents dropped;
  const auto lock = engine_.LockBuffers();
  dropped = TakeContents();
  released_ = true;
  return !externally_referenced();
}

}  // namespace keel::runtime
