// The side tables: what the delegate knows of the vendor's handles, which it passes on unwrapped so
// that the vendor's extensions keep working. Safe on any thread.
#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "abi/pjrt.h"
#include "delegate/session.h"
#include "ir/type.h"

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
  PJRT_Buffer_Type type = PJRT_Buffer_Type_INVALID;
  ir::Ints dims;
  PJRT_Device* device = nullptr;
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

struct Signature;

// The vendor's object lives as long as this does, so a call that holds it is safe from a Destroy.
struct Handle {
  Handle(Kind kind, void* pointer, Session& session)
      : kind(kind), pointer(pointer), session(session) {}
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  // Frees what it holds on the device.
  void DeleteAtVendor() const;

  const Kind kind;
  void* const pointer;
  Session& session;

  Deadline producer;                     // Of a launch's output, if there is a timeout.
  std::shared_ptr<Signature> signature;  // Of a loaded executable.
  Once asked;                            // For `facts`, or for completing `signature`.
  BufferFacts facts;
  // What each getter said before the client was destroyed: its struct, then any array.
  std::vector<std::pair<const void*, std::vector<std::string>>> answers;
};

std::shared_ptr<Handle> Register(Kind kind, void* pointer, Session& session);
// Null for a handle that an extension made, or that needs no client.
std::shared_ptr<Handle> Find(Kind kind, const void* pointer);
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

// The object that a call is about, which every struct has after its size and its extensions.
inline constexpr size_t kSubjectOffset = sizeof(size_t) + sizeof(void*);
template <typename Args>
void* SubjectOf(const Args& args) {
  static_assert(sizeof(Args) >= kSubjectOffset + sizeof(void*));
  void* subject = nullptr;
  std::memcpy(&subject, reinterpret_cast<const char*>(&args) + kSubjectOffset, sizeof(subject));
  return subject;
}

}  // namespace keel::delegate
