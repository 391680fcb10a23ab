// Keel as the client of a PJRT plugin of any version. Safe on any thread.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <string>

#include "abi/entry.h"
#include "abi/pjrt.h"
#include "absl/status/statusor.h"

namespace keel::abi {

// A copy of a struct with zeros after it. A plugin refuses a struct that is shorter than its own,
// and a newer plugin's may be longer than any that Keel knows.
template <typename Struct>
class Padded {
 public:
  static constexpr size_t kRoom = 384;
  static_assert(sizeof(Struct) <= kRoom);

  Padded(const Struct* given, bool for_newer_plugin) : size_(std::min(SizeOf(given), kRoom)) {
    std::memset(bytes_, 0, kRoom);
    if (given != nullptr) std::memcpy(bytes_, given, size_);
    get()->struct_size = for_newer_plugin ? kRoom : std::max(size_, sizeof(Struct));
  }

  Struct* get() { return reinterpret_cast<Struct*>(bytes_); }
  Struct* operator->() { return get(); }
  Struct& operator*() { return *get(); }

  void CopyBack(Struct* given) const {
    if (size_ <= sizeof(size_t)) return;
    std::memcpy(reinterpret_cast<char*>(given) + sizeof(size_t), bytes_ + sizeof(size_t),
                size_ - sizeof(size_t));
  }

 private:
  size_t size_;
  alignas(16) char bytes_[kRoom];
};

template <typename Args>
using Function = PJRT_Error* (*)(Args*);

class Plugin {
 public:
  // A library is never unloaded. The error says whether it is missing, no plugin, or incompatible.
  static absl::StatusOr<Plugin> Load(const std::string& path);
  static absl::StatusOr<Plugin> Of(const PJRT_Api* api, const std::string& name);

  // With null in the slots that the plugin is too old for.
  const Api& table() const { return *table_; }
  // As the plugin gave it, which may be shorter or longer.
  const PJRT_Api& own_table() const { return *own_table_; }
  // Than the packaged header, whose structs it may have lengthened.
  bool is_newer() const { return table_->pjrt_api_version.minor_version > PJRT_API_MINOR; }

  template <typename Struct>
  Padded<Struct> Pad(const Struct* given) const {
    return {given, is_newer()};
  }

  // Frees the error, which may also be this library's own.
  absl::Status Take(PJRT_Error* error) const;

  // Destroys the event, which may be null for success. `then` runs once, maybe at once, and is
  // dropped right after.
  void Follow(PJRT_Event* event, std::function<void(const absl::Status&)> then) const;

  // The struct goes to the plugin as it is.
  template <typename Args>
  absl::Status Forward(Function<Args> function, std::type_identity_t<Args>& args) const {
    if (function == nullptr) return Unimplemented("the plugin lacks a function that is needed");
    return Take(function(&args));
  }

  // Sets the size, and returns the struct with its outputs. It may be one that has grown.
  template <typename Base, typename Args>
  absl::StatusOr<Args> Call(Function<Base> function, Args args) const {
    args.struct_size = sizeof(args);
    if (!is_newer()) {
      KEEL_RETURN_IF_ERROR(Forward(function, args));
      return args;
    }
    Padded<Args> padded = Pad(&args);
    KEEL_RETURN_IF_ERROR(Forward(function, *padded));
    padded.CopyBack(&args);
    return args;
  }

 private:
  // They last as the library does, so a plugin is cheap to copy.
  const Api* table_ = nullptr;
  const PJRT_Api* own_table_ = nullptr;
};

}  // namespace keel::abi

// Calls a function of a plugin with the input fields of its struct.
#define KEEL_CALL(plugin, name, ...) \
  (plugin).Call((plugin).table().PJRT_##name, PJRT_##name##_Args{__VA_ARGS__})
