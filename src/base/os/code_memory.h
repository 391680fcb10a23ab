// Pages for generated code. They are never writable and executable at once.
//
// They come from large mappings, because a process may have only some 65,000 of those, and a
// long-lived one compiles more kernels than that. Safe on any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace keel {

class CodeMemory {
 public:
  // Writable at first.
  static absl::StatusOr<std::unique_ptr<CodeMemory>> Allocate(int64_t bytes);
  ~CodeMemory();
  CodeMemory(const CodeMemory&) = delete;
  CodeMemory& operator=(const CodeMemory&) = delete;

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  absl::Status MakeExecutable();

 private:
  CodeMemory(std::byte* data, int64_t size) : data_(data), size_(size) {}

  std::byte* data_;
  int64_t size_;
};

}  // namespace keel
