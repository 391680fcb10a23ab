// Turns a function from an argument struct to a status into a C entry point.
//
// An older client's struct is shorter than ours. The function always sees a whole one, with zeros
// in the fields that the client does not know, and nothing is written past the client's size.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "abi/error.h"
#include "abi/pjrt.h"
#include "base/status.h"
#include "lifecycle/contain.h"

namespace keel::abi {

template <typename Struct>
size_t SizeOf(const Struct* given) {
  size_t size = 0;
  if (given != nullptr) std::memcpy(&size, static_cast<const void*>(given), sizeof(size));
  return size;
}

// All zeros for null.
template <typename Struct>
Struct Widened(const Struct* given) {
  Struct whole;
  std::memset(&whole, 0, sizeof(whole));
  if (given != nullptr) std::memcpy(&whole, given, std::min(SizeOf(given), sizeof(whole)));
  return whole;
}

template <typename Struct>
void CopyBack(const Struct& whole, Struct* given) {
  if (given != nullptr) std::memcpy(given, &whole, std::min(SizeOf(given), sizeof(whole)));
}

// Most structs have the object that the call is about after their size and their extensions.
inline constexpr size_t kSubjectOffset = sizeof(size_t) + sizeof(void*);

// For a struct that has only outputs after its subject. A newer client's further ones are zeroed.
template <typename Struct>
void SetOutputs(Struct& args, const Struct& outputs) {
  constexpr size_t kStart = kSubjectOffset + sizeof(void*);
  char* bytes = reinterpret_cast<char*>(&args);
  std::memcpy(bytes + kStart, reinterpret_cast<const char*>(&outputs) + kStart,
              sizeof(Struct) - kStart);
  if (args.struct_size > sizeof(Struct))
    std::memset(bytes + sizeof(Struct), 0, args.struct_size - sizeof(Struct));
}

template <auto function, typename Args>
PJRT_Error* Entry(Args* args) {
  const absl::Status outcome = lifecycle::Contain([args] {
    if (args == nullptr) return InvalidArgument("the argument struct is null");
    if (SizeOf(args) >= sizeof(Args)) return function(*args);
    Args whole = Widened(args);
    absl::Status status = function(whole);
    CopyBack(whole, args);
    return status;
  });
  return outcome.ok() ? nullptr : MakeError(outcome);
}

// For a slot whose struct has grown since the packaged header.
template <auto function, typename Args, typename Base>
PJRT_Error* GrownEntry(Base* args) {
  return Entry<function>(static_cast<Args*>(args));
}

// A C client can put any number in an enum field, which C++ may not then read as the enum.
template <typename Enum>
int NumberOf(const Enum& field) {
  static_assert(sizeof(Enum) == sizeof(int));
  int number = 0;
  std::memcpy(&number, &field, sizeof(number));
  return number;
}

// An array or a string that a client passed as a pointer and a length.
template <typename T>
absl::StatusOr<std::span<T>> ArrayOf(T* data, size_t size, std::string_view name) {
  if (data == nullptr && size > 0) return InvalidArgument(name, " is null but has length ", size);
  return std::span<T>(data, size);
}

inline absl::StatusOr<std::string_view> TextOf(const char* data, size_t size,
                                               std::string_view name) {
  KEEL_RETURN_IF_ERROR(ArrayOf(data, size, name).status());
  return std::string_view(data, size);
}

// Points a pair of output fields at a string or an array that outlives the call.
template <typename Range, typename Pointer>
absl::Status Expose(const Range& range, Pointer& data, size_t& size) {
  data = range.data();
  size = range.size();
  return absl::OkStatus();
}

}  // namespace keel::abi

// Returns an error that names a pointer field if it is null.
#define KEEL_NOT_NULL(pointer) \
  if ((pointer) == nullptr) return ::keel::InvalidArgument(__func__, ": " #pointer " is null")
