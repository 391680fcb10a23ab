// Bytes that a client gets together with a handle and a function that frees it.
#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace keel::plugin {

template <typename Handle>
absl::Status HandOver(std::string bytes, const char*& data, size_t& size, Handle*& handle,
                      void (*&deleter)(Handle*)) {
  auto* owned = new std::string(std::move(bytes));
  data = owned->data();
  size = owned->size();
  handle = reinterpret_cast<Handle*>(owned);
  deleter = [](Handle* given) { delete reinterpret_cast<std::string*>(given); };
  return absl::OkStatus();
}

}  // namespace keel::plugin
