// The programs and shared libraries that this process has loaded.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace keel {

struct LoadedLibrary {
  std::filesystem::path path;
  uintptr_t start = 0;
};

// None for the main program, and for code that was made at run time.
std::optional<LoadedLibrary> LibraryAt(const void* address);
// Whether the name of any library's file starts so.
bool HasLibrary(std::string_view prefix);
// It stays loaded, and its symbols stay out of the global scope.
absl::StatusOr<LoadedLibrary> LoadLibrary(const std::string& path);

// Of the binary that this code is in, without links.
std::filesystem::path OwnPath();
// The linker's hash of that binary, as hexadecimal digits. Empty without one.
std::string OwnBuildId();

}  // namespace keel
