// Getting tensors onto a device, off it, and from one to another. Safe on any thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/memory/buffer.h"

namespace keel::runtime {

using NewBuffer = absl::StatusOr<std::unique_ptr<Buffer>>;

// Strides are in bytes, one for each dimension. The copy is complete on return.
NewBuffer CopyFromHost(Engine& engine, Place place, const ir::Type& type, const void* data,
                       ir::IntSpan strides);
NewBuffer MakeZeros(Engine& engine, Place place, const ir::Type& type);

// Whether using the host's memory in place is both safe and a gain.
bool IsWorthAdopting(const ir::Type& type, const void* data, ir::IntSpan strides);
// `data` is dense. If this succeeds, `release` is called when Keel no longer reads it.
NewBuffer Adopt(Engine& engine, Place place, const ir::Type& type, void* data,
                std::function<void()> release);

// These do not wait for the source. A null event stands for success.
NewBuffer CopyToPlace(Buffer& source, Place place);
absl::StatusOr<std::shared_ptr<lifecycle::Event>> CopyToHost(const Buffer& source, void* target,
                                                             ir::Ints strides);
absl::StatusOr<std::shared_ptr<lifecycle::Event>> CopyBytesToHost(const Buffer& source,
                                                                  int64_t offset, int64_t bytes,
                                                                  void* target);

}  // namespace keel::runtime
