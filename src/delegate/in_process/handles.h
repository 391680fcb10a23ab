// The side tables: what the delegate knows of the vendor's handles, which it passes on unwrapped so
// that the vendor's extensions keep working. Safe on any thread.
#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "abi/entry.h"
#include "abi/layouts.h"
#include "delegate/in_process/session.h"
#include "ir/arguments.h"

namespace keel::delegate {

enum class Kind : uint8_t {
  // These end with their client.
  kClient,
  kDevice,
  kDescription,
  kMemory,
  kTopology,
  // The framework destroys these.
  kBuffer,
  kLoadedExecutable,
  kExecutable,
  kTransferManager,
};

struct BufferFacts {
  std::optional<ir::Type> type;
  int device = ir::Given::kAnywhere;
};

// Like std::call_once, which makes a system call the first time, and so for each new buffer.
class Once {
 public:
  template <typename Action>
  void Run(const Action& action) {
    if (done_.load(std::memory_order_acquire)) return;
    const std::lock_guard lock(mutex_);
    if (done_.load(std::memory_order_relaxed)) return;
    action();
    done_.store(true, std::memory_order_release);
  }

 private:
  std::mutex mutex_;  // Held while the action runs.
  std::atomic<bool> done_ = false;
};

struct Loaded;

// The vendor's object lives as long as this does, so a call that holds it is safe from a Destroy.
struct Handle {
  Handle(Kind kind, void* pointer, Session& session)
      : kind(kind), pointer(pointer), session(session) {}
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  // Returns whether there was an external reference.
  bool DropReference();
  // Frees what it holds on the device.
  void DeleteAtVendor() const;

  const Kind kind;
  void* const pointer;
  Session& session;

  Deadline producer;               // Of a launch's output, if there is a timeout.
  std::shared_ptr<Loaded> loaded;  // Of a loaded executable.
  Once asked;                      // For `facts`, or for completing `loaded`.
  BufferFacts facts;
  std::atomic<int> references = 0;  // External ones to a buffer, each with a pin on the session.
  // What each getter said before the client was destroyed: its struct, then any array.
  std::vector<std::pair<const void*, std::vector<std::string>>> answers;
  abi::Layout* kept_layout = nullptr;
};

std::shared_ptr<Handle> Register(Kind kind, void* pointer, Session& session);
// Also counts the work that fills the buffer.
std::shared_ptr<Handle> AdoptBuffer(PJRT_Buffer* buffer, Session& session);
// Null for one that is not known.
std::shared_ptr<Handle> Find(Kind kind, const void* pointer);
std::shared_ptr<Handle> FindOfAnyKind(const void* pointer);
// As Find, but adopts a buffer that an extension or a newer entry point has made. That fails once
// its client is gone. Other objects that are not known need no client.
absl::StatusOr<std::shared_ptr<Handle>> Resolve(Kind kind, void* pointer);
// Returns whether it was known. The object is destroyed when the last call lets go of it.
bool Unregister(Kind kind, const void* pointer);

// The objects of a session that the vendor has yet to destroy.
struct Remains {
  std::vector<std::shared_ptr<Handle>> held;
  // Unregistered, but let go of too late to reach the vendor. The caller destroys them.
  std::vector<std::pair<Kind, void*>> abandoned;
};
// For when `Session::Touch` gives no more leases.
Remains CollectRemains(const Session& session);
void DestroyAtVendor(Kind kind, void* pointer);

template <typename Args>
void* SubjectOf(const Args& args) {
  static_assert(sizeof(Args) >= abi::kSubjectOffset + sizeof(void*));
  void* subject = nullptr;
  std::memcpy(&subject, reinterpret_cast<const char*>(&args) + abi::kSubjectOffset,
              sizeof(subject));
  return subject;
}

}  // namespace keel::delegate
