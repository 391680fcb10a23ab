// What stands behind the C API's entry points: the CPU engine, or a vendor's plugin in another
// process. The entry points check the C structs; a backend gets only sound types, strides and
// places. Everything here is safe on any thread.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "abi/extensions.h"
#include "absl/container/inlined_vector.h"
#include "lifecycle/clients.h"
#include "lifecycle/event.h"
#include "plugin/pjrt/devices.h"

namespace keel::abi {
struct Layout {
  std::string text;
};
}  // namespace keel::abi

namespace keel::plugin {

using EventOrSuccess = std::shared_ptr<lifecycle::Event>;  // Null for work that has succeeded.
using UserData = absl::InlinedVector<std::pair<int64_t, void*>, 1>;  // By FFI type id.

struct NewArray {
  Place place;
  ir::Type type;
  std::optional<ir::Ints> minor_to_major;  // None for the device's default.
};

struct HostArray {
  const void* data = nullptr;
  ir::Ints strides;          // In bytes.
  bool may_be_kept = false;  // Otherwise it is read only until the transfer's event.
};

struct Upload {
  PJRT_Buffer* buffer = nullptr;
  EventOrSuccess done_with_host;
};

struct Source {
  static constexpr std::string_view kSerialized = "serialized";

  std::string_view format;  // One of PJRT's, or kSerialized.
  std::string_view code;
  std::string_view options;  // With kSerialized, empty for the stored ones.
};

// No list is null that has an element.
struct Launch {
  size_t devices = 0;
  size_t arguments_each = 0;
  PJRT_Buffer* const* const* argument_lists = nullptr;
  PJRT_Buffer** const* output_lists = nullptr;
  PJRT_Device* only_device = nullptr;
  std::span<const int64_t> never_donate;
  std::shared_ptr<const UserData> user_data;
  abi::ExecuteOptions options = {};  // For the rest.

  std::span<PJRT_Buffer* const> arguments(size_t device) const {
    return {arguments_each > 0 ? argument_lists[device] : nullptr, arguments_each};
  }
};

class Program {
 public:
  virtual ~Program() = default;

  virtual const ProgramFacts& facts() const = 0;
  virtual absl::StatusOr<abi::NamedValues> Costs() = 0;
  virtual absl::StatusOr<abi::CompiledMemoryStatsArgs> MemoryStats() = 0;
  virtual absl::StatusOr<std::string> Serialize() = 0;

  // Fills the output lists, or else changes nothing.
  virtual absl::StatusOr<EventOrSuccess> Execute(const Launch& launch) = 0;
  // A launch has been refused before it came that far.
  virtual void NoteRefusal(const absl::Status& /*why*/, bool /*for_all_devices*/) {}
  // No launch will follow.
  virtual void Unload() {}
};

struct KeyValueStore {
  std::function<absl::Status(const std::string& key, const std::string& value)> put;
  // Without patience it does not wait.
  std::function<absl::StatusOr<std::string>(const std::string& key,
                                            std::optional<std::chrono::milliseconds> patience)>
      get;
};

class Profiler {
 public:
  virtual ~Profiler() = default;
  virtual absl::Status Start() = 0;
  virtual absl::Status Stop() = 0;
  // An XSpace.
  virtual absl::StatusOr<std::string> Collect() = 0;
};

struct Handler {
  enum class Kind : uint8_t { kMayBlock, kNeverBlocks, kPythonCallback };

  std::array<void*, 4> stages = {};  // Instantiate, prepare, initialize, execute.
  Kind kind = Kind::kMayBlock;
  uint32_t traits = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // The result lasts as the library does.
  virtual absl::StatusOr<std::span<const PJRT_NamedValue>> Attributes() = 0;
  // There is a store only in a job of several processes. The client has been listed.
  virtual absl::StatusOr<PJRT_Client*> CreateClient(const abi::NamedValues& options,
                                                    std::optional<KeyValueStore> store) = 0;
  virtual std::unique_ptr<Profiler> CreateProfiler(std::string_view options) = 0;

  // For custom calls on the host.
  virtual absl::Status RegisterHandler(std::string_view name, const Handler& handler) = 0;
  // Assigns an id in place of 0.
  virtual absl::Status RegisterType(std::string_view name, int64_t& id, void (*deleter)(void*)) = 0;
  // The Python callback on this thread is done with its launch's user data.
  virtual void NoteCallbackEntered() = 0;
};

// Each plugin library defines this.
Backend& TheBackend();

}  // namespace keel::plugin

struct PJRT_Buffer {
  using EventOrSuccess = keel::plugin::EventOrSuccess;

  explicit PJRT_Buffer(keel::plugin::Place where) : place(where) {}

  // Frees this object, unless an external reference is left to do so.
  virtual void Destroy() = 0;
  virtual void Delete() = 0;
  virtual bool IsDeleted() const = 0;
  virtual EventOrSuccess ReadyEvent() = 0;

  virtual keel::ir::ElementType element() const = 0;
  // Both last as the buffer does.
  virtual keel::ir::IntSpan dims() const = 0;
  virtual keel::ir::IntSpan MinorToMajor() = 0;
  virtual std::string LayoutText() = 0;
  virtual absl::StatusOr<int64_t> BytesOnDevice() = 0;

  // None of these waits for the buffer. Strides are in bytes, and not negative.
  virtual absl::StatusOr<PJRT_Buffer*> CopyTo(keel::plugin::Place target) = 0;
  virtual absl::StatusOr<EventOrSuccess> CopyToHost(void* target, keel::ir::Ints strides) = 0;
  virtual absl::StatusOr<EventOrSuccess> CopyBytesToHost(int64_t offset, int64_t bytes,
                                                         void* target) = 0;

  // Whether the host can read it in place, without a long wait.
  virtual bool OffersView() = 0;
  virtual absl::StatusOr<void*> Address() const = 0;
  virtual absl::Status AddReference() = 0;
  virtual absl::Status DropReference() = 0;

  const keel::plugin::Place place;

 protected:
  ~PJRT_Buffer() = default;
};

struct PJRT_Client : keel::lifecycle::Client {
  using NewArray = keel::plugin::NewArray;

  explicit PJRT_Client(keel::plugin::Platform platform) : devices(*this, std::move(platform)) {}

  virtual absl::StatusOr<keel::plugin::Upload> CopyFromHost(
      const NewArray& array, const keel::plugin::HostArray& host) = 0;
  virtual absl::StatusOr<PJRT_Buffer*> Allocate(const NewArray& array) = 0;
  // If this succeeds, `release` is called when the memory is no longer read.
  virtual absl::StatusOr<PJRT_Buffer*> View(const NewArray& array, void* data,
                                            std::function<void()> release) = 0;
  virtual std::string DefaultLayout(const keel::ir::Type& type) = 0;
  virtual absl::StatusOr<std::shared_ptr<keel::plugin::Program>> Load(
      const keel::plugin::Source& source) = 0;
  virtual absl::StatusOr<keel::abi::MemoryStatsArgs> MemoryStats(const PJRT_Device& device) = 0;
  virtual absl::Status ClearMemoryStats(const PJRT_Device& device) = 0;

  // What the coordinator of the job says of a process.
  virtual void NoteProcess(int /*process*/, bool /*is_dead*/) {}

  // For control/api.h, which says what they do.
  struct Review {
    bool is_busy = false;
    bool has_survivors = false;  // Work that goes on after Ctrl-C.
  };
  virtual int CancelAll(const absl::Status& why) = 0;
  virtual Review ReviewInterrupts() = 0;
  virtual void CancelInterrupted() = 0;
  virtual bool HasPendingEffects() = 0;
  virtual bool DrainHostCalls(std::chrono::nanoseconds grace) = 0;

  keel::plugin::Devices devices;
};
