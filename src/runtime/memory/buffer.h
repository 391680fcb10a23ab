// The user's handle on a tensor on one device. Safe on any thread, also after shutdown and in a
// forked child. What can change is guarded by the engine's buffer lock.
#pragma once

#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/type.h"
#include "runtime/memory/storage.h"

namespace keel::runtime {

class Engine;

// All three are the same memory and count against the device's budget.
enum class MemoryKind : uint8_t { kDevice, kPinnedHost, kUnpinnedHost };

struct Place {
  int device = 0;
  MemoryKind kind = MemoryKind::kDevice;
};

class Buffer {
 public:
  struct Contents {
    std::shared_ptr<Storage> storage;    // Null once deleted or donated.
    std::shared_ptr<Producer> producer;  // Null if the bytes were there from the start.
    Claim claim;
  };
  struct Reading {
    ReadHold hold;
    std::shared_ptr<lifecycle::Event> ready;  // May be null.
  };

  // How clients see a tensor that is stored as its transpose.
  struct View {
    ir::Ints dims;
    ir::Ints minor_to_major;
  };

  Buffer(Engine& engine, Place place, ir::Type type, std::shared_ptr<Storage> storage,
         std::shared_ptr<Producer> producer = nullptr);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  Engine& engine() const { return engine_; }
  Place place() const { return place_; }
  const ir::Type& type() const { return type_; }
  int64_t bytes() const { return bytes_; }
  // Null for a row-major tensor. It is set before anyone else has seen the buffer.
  const std::shared_ptr<const View>& view() const { return view_; }
  void set_view(std::shared_ptr<const View> view) { view_ = std::move(view); }

  // Launches, transfers and external references keep the storage until they end.
  void Delete();
  bool deleted() const;
  // Null stands for success.
  std::shared_ptr<lifecycle::Event> ReadyEvent() const;
  // Whether the bytes are there, or sure to be within a moment. A no stands for that thread until
  // it reads the buffer or asks for its event.
  bool OffersView();
  absl::StatusOr<Reading> Read() const;
  absl::StatusOr<void*> Address() const;

  absl::Status AddExternalReference();
  // These two return true when the handle is to be destroyed: it has been released and the last
  // external reference is gone, in either order.
  absl::StatusOr<bool> DropExternalReference();
  bool Release();

  // For a launch, with the buffer lock held.
  const Contents& contents() const { return contents_; }
  bool externally_referenced() const { return !external_references_.empty(); }
  // The result must outlive the lock, because freeing storage can call the host.
  Contents TakeContents();
  // For a launch that ran on the caller, before anyone else has seen the buffer.
  void Fail(std::shared_ptr<Producer> producer) { contents_.producer = std::move(producer); }

 private:
  absl::Status CheckReadable() const;
  void ForgetRefusedView() const;

  Engine& engine_;
  const Place place_;
  const ir::Type type_;
  const int64_t bytes_;
  std::shared_ptr<const View> view_;
  Contents contents_;
  std::vector<ReadHold> external_references_;
  bool released_ = false;
  mutable std::thread::id view_refused_to_;
};

}  // namespace keel::runtime
