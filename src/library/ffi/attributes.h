// A custom call's configuration and element types in the form that handlers read.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "abi/ffi.h"
#include "absl/status/statusor.h"
#include "base/units.h"
#include "ir/attribute.h"

namespace keel::ffi {

// An array of one repeated value is small in a program, but a handler gets it in full.
inline constexpr int64_t kMaxAttributeBytes = kGiB;

DataType DataTypeOf(ir::ElementType element);

class Attributes {
 public:
  static absl::StatusOr<Attributes> From(const ir::Config& config);

  const Dictionary& dictionary() const { return *dictionary_; }

 private:
  template <typename T>
  T* Keep(T value);
  Text* AddString(const std::string& text);
  absl::StatusOr<void*> AddLiteral(const ir::Literal& literal);
  absl::StatusOr<Dictionary*> AddDictionary(const ir::Config& config);

  std::vector<std::shared_ptr<void>> storage_;  // All that the dictionary points to.
  int64_t literal_bytes_ = 0;
  const Dictionary* dictionary_ = nullptr;
};

}  // namespace keel::ffi
